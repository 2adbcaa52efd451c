"""What targets and scorers are handed: the setting of a run, and one trial of one case."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from trueloop.core.backoff import RateLimiter
from trueloop.core.results import Usage
from trueloop.evals.spec.suite import Case, Suite
from trueloop.evals.trace import Step, StepKind

T = TypeVar("T")

TOOLS_UNSEEN = "tool calls may have gone unseen"
"""The error of a step which says that a trace is not whole."""

Confine = Callable[[Sequence[str], Mapping[str, str]], Sequence[str]]
"""From a command line of the system under test, and its variables, to the one that is run."""


def unconfined(argv: Sequence[str], env: Mapping[str, str]) -> Sequence[str]:
    return argv


@dataclass
class Setting:
    suite: Suite
    folder: Path
    """Where the system under test is. Its paths start here, and its commands run here."""
    suite_folder: Path
    """Where the scorers' code and files are. It differs from `folder` when the system is a snapshot."""
    env: Mapping[str, str]
    stack: AsyncExitStack
    """Closed when the run ends, however it ends."""
    port: int | None = None
    """Where the suite's `dev` block has started the system."""
    secrets: list[str] = field(default_factory=list)
    """Values that are masked in everything stored. Add any that you come by."""
    confine: Confine = unconfined
    """Applied to every process of the system under test, and to none of a scorer."""
    unseen_vars: frozenset[str] = frozenset()
    """Those of a case's `vars` that scorers get, and the system's own code does not."""
    pace: RateLimiter | None = None
    """Given when other machines send requests under the same limit."""
    _shared: dict[Hashable, Any] = field(default_factory=dict)
    _opening: dict[Hashable, asyncio.Lock] = field(default_factory=dict)

    async def shared(self, key: Hashable, opener: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        """Something that is opened once for the whole run, such as a client or a pool of workers."""
        if key not in self._shared:
            async with self._opening.setdefault(key, asyncio.Lock()):
                if key not in self._shared:
                    self._shared[key] = await self.stack.enter_async_context(opener())
        value: T = self._shared[key]
        return value


@dataclass(frozen=True, slots=True)
class File:
    name: str
    media_type: str
    content: bytes


@dataclass(slots=True)
class Trial:
    """Record things here as they happen, so that a trial which fails or runs out of time keeps its evidence."""

    case: Case
    number: int
    """From 0."""
    trace_id: str
    """32 hexadecimal digits, as in W3C Trace Context."""
    usage: Usage = field(default_factory=Usage)
    """The target's own: `trial.usage += Usage(...)`. A judge's goes on its mark."""
    steps: list[Step] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    seconds: float = 0.0
    """How long the target took. The runner sets it before scoring."""
    waited: float = 0.0
    limit: asyncio.Timeout | None = None

    @property
    def traceparent(self) -> str:
        return f"00-{self.trace_id}-{self.trace_id[16:]}-01"

    @property
    def variables(self) -> dict[str, str]:
        """For the environment of a process that carries out this trial."""
        return {"TRACEPARENT": self.traceparent, "TRUELOOP_TRACE_ID": self.trace_id, "TRUELOOP_TRIAL": str(self.number)}

    @property
    def values(self) -> dict[str, Any]:
        """What `{{name}}` may stand for."""
        case = self.case
        own = {"input": case.input, "expected": case.expected, "id": case.id, "vars": case.vars}
        return {**case.vars, **own, "trial": self.number, "trace_id": self.trace_id}

    def step(
        self,
        kind: StepKind,
        name: str = "",
        *,
        input: Any = None,
        output: Any = None,
        error: str = "",
        seconds: float | None = None,
    ) -> None:
        """`input` and `output` are JSON values."""
        self.steps.append(Step(len(self.steps) + 1, kind, name, input, output, error, seconds))

    def attach(self, name: str, media_type: str, content: bytes) -> None:
        self.files.append(File(name, media_type, content))

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        """Stops the trial's clock, for a wait that is not the target's doing: a start-up, a queue, a rate limit."""
        limit, began = self.limit, time.monotonic()
        deadline = limit.when() if limit and not limit.expired() else None
        if limit and deadline is not None:
            limit.reschedule(None)
        try:
            yield
        finally:
            waited = time.monotonic() - began
            self.waited += waited
            if limit and deadline is not None:
                limit.reschedule(deadline + waited)

"""One trial of one case, as targets and scorers are handed it."""

import asyncio
import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from trueloop.core.results import Usage
from trueloop.evals.spec.suite import Case
from trueloop.evals.trace import Step, StepKind

TOOLS_UNSEEN = "tool calls may have gone unseen"
"""The error of a step which says that a trace is not whole."""
MADE_INPUT = "made input"
"""The name of the step that has the input which `target.input` made."""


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
    """The target's own: `trial.usage += Usage(...)`. A judge's goes on its grade."""
    steps: list[Step] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    seconds: float = 0.0
    """How long the target took. The runner sets it before scoring."""
    output: Any = None
    """All that the target gave. The runner sets it before scoring."""
    waited: float = 0.0
    """Seconds spent in `waiting`."""
    limit: asyncio.Timeout | None = None
    """The time limit of the target or the scorer that is running now."""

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
        values = {**case.vars, **own, "trial": self.number, "trace_id": self.trace_id}
        if self.output is None:
            return values
        return {"output": self.output, "tool_results": [s.output for s in self.steps if s.kind == "tool"], **values}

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

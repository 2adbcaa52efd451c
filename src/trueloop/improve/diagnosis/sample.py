"""What a diagnosis reads, and what it makes of one bad trial."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from trueloop.core import stored
from trueloop.core.results import Result
from trueloop.core.text import clip, plain
from trueloop.core.values import as_text
from trueloop.evals.spec.improve import Layer
from trueloop.evals.trace import Step, Trace

_PARTICULAR = re.compile(r"""(?<!\w)(?:"[^"]*"|'[^']*')|“[^”]*”|https?://\S+|(?<!HTTP )\b[A-Za-z_]*\d[\w.:-]*""")


@dataclass(frozen=True)
class CaseTrial:
    """One trial, with its case as it may be shown."""

    result: Result
    case: Mapping[str, Any]

    @cached_property
    def trace(self) -> Trace:
        return stored.load(Trace, self.result.trace or {})

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """The target's own steps, without the scorers'."""
        return self.trace.steps[: self.trace.scoring_from - 1] if self.trace.scoring_from else self.trace.steps

    @cached_property
    def calls(self) -> list[Step]:
        return [step for step in self.steps if step.kind == "tool"]


@dataclass(frozen=True)
class Cause:
    final: str
    """What made the case fail in the end."""
    behaviour: str
    """What the system did that led there."""
    mechanism: str
    """What in the system allows that behaviour. Without a model this is the usual one, and a guess."""
    layer: Layer
    by: str = "rules"


@dataclass(frozen=True)
class Explanation:
    """Why one trial fell short."""

    cause: Cause
    steps: tuple[int, ...] = ()
    """The steps of the trace that show it."""
    note: str = ""


def general(message: str) -> str:
    """A message without the values that differ from case to case."""
    return excerpt(_PARTICULAR.sub("…", message[:1000]), 100)


def excerpt(value: Any, limit: int) -> str:
    return clip(" ".join(plain(clip(as_text(value), 4 * limit)).split()), limit)


def step_line(step: Step, limit: int = 200) -> str:
    given = f"({excerpt(step.input, limit)})" if step.input is not None else ""
    outcome = f"error: {excerpt(step.error, limit)}" if step.error else excerpt(step.output, limit)
    took = f" [{step.seconds:.1f} s]" if step.seconds and step.seconds >= 0.1 else ""
    return f"{step.number}. {step.kind} {excerpt(step.name, 60)}{given}{f' → {outcome}' if outcome else ''}{took}"

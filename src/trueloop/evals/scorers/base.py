"""What every scorer is: a function from a trial and its output to a grade."""

from collections.abc import Awaitable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from trueloop.core.results import Usage
from trueloop.evals.trial import Trial

_NOTHING = Usage()


@dataclass(frozen=True, slots=True)
class Grade:
    """What one scorer makes of one output."""

    score: float
    """From 0 to 1. It passes at the spec's `pass_at`."""
    message: str = ""
    """Why, in one line."""
    detail: str = ""
    metrics: Mapping[str, float] = field(default_factory=dict)
    """Further figures, such as a rubric's dimensions, or tp, fp and fn."""
    usage: Usage = _NOTHING
    """What the judging consumed."""


class ScorerFailure(Exception):
    """The scorer could not judge. That says nothing of the output, so the trial is an error and not a low score."""

    def __init__(self, message: str, detail: str = "", *, usage: Usage = _NOTHING) -> None:
        super().__init__(message)
        self.message, self.detail, self.usage = message, detail, usage


class Scorer(Protocol):
    def __call__(self, trial: Trial, output: Any, /) -> Grade | Awaitable[Grade]:
        """`trial` has the case, and the target's steps, files, usage and time. A judge may add steps to it.

        An awaitable is cancelled at the spec's `timeout`, or else the suite's.
        """

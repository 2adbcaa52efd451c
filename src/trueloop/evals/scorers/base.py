"""What every scorer is.

A scorer's module has `async def make_scorer(spec, setting) -> Scorer`, `spec` being the whole `ScorerSpec`. It is
called once for each distinct spec in a run, and every case may have its own, so keep clients and pools in
`setting.shared`. A wrong spec raises `InputError` there.
"""

from collections.abc import Awaitable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from trueloop.core.results import Usage
from trueloop.evals.trial import Setting, Trial

__all__ = ["Mark", "Scorer", "ScorerFailure", "Setting", "Trial"]

_NOTHING = Usage()


@dataclass(frozen=True, slots=True)
class Mark:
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
    def __call__(self, trial: Trial, output: Any, /) -> Mark | Awaitable[Mark]:
        """`trial` has the case, and the target's steps, files, usage and time. A judge may add steps to it.

        An awaitable is cancelled at the spec's `timeout`, or else the suite's.
        """

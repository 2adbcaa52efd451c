"""What every target is: a function from a trial to an output."""

from collections.abc import Awaitable
from typing import Any, Literal, Protocol

from trueloop.evals.trial import Trial

MAX_OUTPUT_BYTES = 10_000_000

FailureKind = Literal["error", "timeout", "crash", "unreachable", "too_large", "bad_output"]


class TargetFailure(Exception):
    """The target gave no output for this trial. The trial is an error, and the run goes on."""

    def __init__(self, message: str, detail: str = "", *, kind: FailureKind = "error") -> None:
        super().__init__(message)
        self.message, self.detail, self.kind = message, detail, kind


class Target(Protocol):
    def __call__(self, trial: Trial, /) -> Awaitable[Any]:
        """The output, as a JSON value. Usage, tool calls, logs, reasoning and files are recorded on `trial`.

        Up to the suite's `concurrency` calls run at once. At the suite's `timeout` the call is cancelled.
        """

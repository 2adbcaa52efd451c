"""What one trial of one case came to. A test in a check's report and a case of a suite are the same thing here."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class Status(StrEnum):
    PASSED = "passed"
    PARTIAL = "partial"
    FAILED = "failed"
    ERROR = "error"
    SKIPPED = "skipped"
    MISSING = "missing"


@dataclass(frozen=True, slots=True)
class Usage:
    """What a model or an agent consumed. `usd` is None when nobody reported a price, which is not the same as free."""

    input_tokens: int = 0
    output_tokens: int = 0
    usd: float | None = None

    def __add__(self, other: "Usage") -> "Usage":
        usd = None if self.usd is None and other.usd is None else (self.usd or 0) + (other.usd or 0)
        return Usage(self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens, usd)


@dataclass(frozen=True, slots=True)
class Evidence:
    """One reason to believe a result: who says so, in one line, and the detail behind it."""

    source: str
    message: str
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Result:
    case: str
    status: Status
    score: float = 0.0
    evidence: tuple[Evidence, ...] = ()
    family: str = ""
    split: str = ""
    weight: float = 1.0
    trial: int = 0
    seconds: float = 0.0
    usage: Usage = Usage()
    output: Any = None
    trace: Any = None

    @property
    def passed(self) -> bool:
        return self.status is Status.PASSED

    @property
    def red(self) -> bool:
        """It was tried and fell short, as opposed to passed or not tried."""
        return self.status in (Status.PARTIAL, Status.FAILED, Status.ERROR)

    @property
    def message(self) -> str:
        return self.evidence[0].message if self.evidence else ""

    @property
    def detail(self) -> str:
        return self.evidence[0].detail if self.evidence else ""


# A test's id is `CONTAINER::name`, the container being its file, package or class. A container that could not be
# loaded stands in for the tests inside it, which nobody has seen yet, as `CONTAINER::*`.
SEPARATOR = "::"
_UNLOADED = SEPARATOR + "*"
# Of the subtests of unittest and pytest, only the skipped ones are results of their own, as `TEST (subtest LABEL)`.
SUBTEST = " (subtest "
# The message of a Go test that is red and has said nothing itself. Its subtests are `TEST/NAME`.
RED_BY_SUBTEST = "failed, or a subtest did"


def unloaded_id(container: str) -> str:
    return container + _UNLOADED


def is_unloaded(case: str) -> bool:
    return case.endswith(_UNLOADED)


def without_subtest(case: str) -> str:
    return case.partition(SUBTEST)[0]


def container_of(case: str) -> str:
    return case.partition(SEPARATOR)[0]

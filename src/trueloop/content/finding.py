"""What a check of one page comes to."""

from dataclasses import dataclass
from typing import Any, Literal

from trueloop.core import stored
from trueloop.core.results import Usage

Severity = Literal["high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = ("high", "medium", "low")
Judged = Literal["numbers", "terms", "contradiction", "omission", "unsupported", "conditions", "misleading"]
Dimension = Judged | Literal["form"]
Verdict = Literal["clean", "risky", "unverified"]


@dataclass(frozen=True, slots=True)
class Finding:
    start: int | None
    """In characters of the page as it was given. None for what has no place, such as a fact that is left out."""
    end: int | None
    text: str
    kind: str
    message: str
    severity: Severity = "medium"
    dimension: Dimension = "unsupported"
    fact: str = ""
    """What the source says instead."""
    field: str = ""
    """Where it says so, in a source that has fields."""
    by: tuple[str, ...] = ()
    """What found it: `rule:KIND`, `judge:NAME` or `support`. Several, once findings are merged."""
    confidence: float = 1.0

    def overlaps(self, start: int | None, end: int | None) -> bool:
        if self.start is None or self.end is None or start is None or end is None:
            return False
        return self.start < end and start < self.end


@dataclass(frozen=True, slots=True)
class Filtered:
    finding: Finding
    filter: str
    why: str


@dataclass(frozen=True, slots=True)
class Consultation:
    """One answer from a model."""

    judge: str
    reasoning: str
    usage: Usage


@dataclass(frozen=True, slots=True)
class Verification:
    findings: tuple[Finding, ...] = ()
    filtered: tuple[Filtered, ...] = ()
    """What was taken for a false alarm, and why."""
    failures: tuple[str, ...] = ()
    """Judges that gave no usable answer."""
    trace: tuple[Consultation, ...] = ()

    @property
    def verdict(self) -> Verdict:
        """`unverified` if a judge failed, whatever the others found."""
        return "unverified" if self.failures else "risky" if self.findings else "clean"

    @property
    def usage(self) -> Usage:
        return sum((each.usage for each in self.trace), Usage())

    def to_json(self) -> dict[str, Any]:
        return {"verdict": self.verdict, **stored.dump(self)}

"""Findings, and the result of checking one page."""

from dataclasses import dataclass
from typing import Any, Literal

from trueloop.core import stored
from trueloop.core.results import Usage

Severity = Literal["high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = ("high", "medium", "low")
Judged = Literal["numbers", "terms", "contradiction", "omission", "unsupported", "conditions", "misleading"]
Dimension = Judged | Literal["form"]
Verdict = Literal["clean", "risky", "unverified"]
HOW_TO_TIE = (
    "Give the page's words for each field in a profile, as in `fields: {KEY: {names: [WORDS]}}`, "
    "and for a row under `aliases`; or give the profile a `judge`."
)
MEANING_UNCHECKED = (
    "Meaning was not checked: a changed negation, direction, condition or subject can pass. "
    "Add --local-model, or `local_model: true` in the profile."
)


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
    untied: tuple[Finding, ...] = ()
    """Values that the source has, but that could not be tied to a field. They are not known to be wrong."""
    not_checked: tuple[str, ...] = ()
    """Checks that were not switched on, and how to do that. They do not change the verdict."""

    @property
    def verdict(self) -> Verdict:
        """What was found stands, whatever else could not be checked."""
        return "risky" if self.findings else "unverified" if self.failures or self.untied else "clean"

    @property
    def gaps(self) -> list[str]:
        """What was not checked, in words for a person."""
        return [*self.failures, *([f"{self.untied[0].message} {HOW_TO_TIE}"] if self.untied else [])]

    @property
    def usage(self) -> Usage:
        return sum((each.usage for each in self.trace), Usage())

    def to_json(self) -> Any:
        """Its `VerificationReport`, as plain JSON values."""
        return stored.dump(VerificationReport.of(self))


@dataclass(frozen=True, kw_only=True)
class VerificationReport:
    """What the check of one page found, as JSON gives it."""

    verdict: Verdict
    findings: tuple[Finding, ...]
    filtered: tuple[Filtered, ...]
    """Findings that were set aside as false alarms, each with the reason."""
    failures: tuple[str, ...]
    """Judges that gave no usable answer."""
    trace: tuple[Consultation, ...]
    """The reasoning and the cost of each judge."""
    untied: tuple[Finding, ...]
    """Values that the source has, but that could not be tied to a field. They are not known to be wrong."""
    gaps: list[str]
    """What was not checked, in words for a person."""
    not_checked: tuple[str, ...]
    """Checks that were not switched on, and how to do that. They do not change the verdict."""

    @staticmethod
    def of(verification: Verification) -> "VerificationReport":
        return VerificationReport(
            verdict=verification.verdict,
            findings=verification.findings,
            filtered=verification.filtered,
            failures=verification.failures,
            trace=verification.trace,
            untied=verification.untied,
            gaps=verification.gaps,
            not_checked=verification.not_checked,
        )

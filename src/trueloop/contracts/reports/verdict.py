"""A verdict as `--json` prints it. The terminal, Markdown, HTML and JUnit are rendered from these records."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from trueloop.contracts.edits import EditedTest
from trueloop.contracts.gate import Judgement
from trueloop.contracts.gate.judgement import AttachedFile
from trueloop.contracts.gate.proof import ChangeProof
from trueloop.contracts.gate.records import CHECK, CHECKED_CHANGE, Freeze
from trueloop.contracts.reports.changes import diff_between
from trueloop.core.results import Result, Status
from trueloop.core.verdict import Reason, Verdict
from trueloop.ledger import Entry, Home
from trueloop.ledger.header import Header, header_of
from trueloop.workcopy.sandbox.spec import Isolation

_FAILURES_IN_FULL = 50


@dataclass(frozen=True)
class ReasonReport:
    """Why the work is not simply done."""

    code: str
    message: str
    """Begins with the file and line, if there is one."""
    path: str | None
    line: int | None
    doubt: bool
    """True if it asks a person to look, and false if it refuses the work."""
    id: str
    """What `trueloop waive` takes."""


@dataclass(frozen=True)
class FailureReport:
    """A test, or a check with only an exit code, that stands in the way."""

    id: str
    status: Status
    message: str
    detail: str


@dataclass(frozen=True)
class ProofReport:
    """What the tests show of one criterion."""

    text: str
    state: Literal["met", "unmet", "unproved"]
    tests: tuple[str, ...]
    """The tests that passed for it; or, if it is unmet, those that did not."""
    hidden: int
    """How many hidden tests passed for it."""
    held: bool
    """It is met by tests that passed before the work too, and so say nothing of what was done."""
    chosen_by_agent: bool
    """The agent wrote or named its tests."""


@dataclass(frozen=True)
class HiddenCounts:
    """Hidden tests are counted and never named."""

    total: int
    failed: int


@dataclass(frozen=True)
class CheckTiming:
    """How one of the contract's checks went."""

    name: str
    passed: bool
    seconds: float


@dataclass(frozen=True, kw_only=True)
class VerdictReport:
    """A verdict and the evidence for it."""

    verdict: Verdict
    reasons: tuple[ReasonReport, ...]
    waived: tuple[ReasonReport, ...]
    """Doubts that a person has overruled."""
    notes: tuple[str, ...]
    """What a reader should know, though it decides nothing."""
    passing: int
    total: int
    """Frozen tests, and checks that have only an exit code."""
    failing: tuple[str, ...]
    fixed: tuple[str, ...]
    """Red at the freeze, and green now. In a round, since the round before."""
    broken: tuple[str, ...]
    """Green at the freeze, and failing now. In a round, since the round before."""
    new_tests: tuple[str, ...]
    """The work's own tests that pass. They are not among the `total`."""
    known_failing: tuple[str, ...]
    """Red, and excused by the contract, or by being red on a base that has none."""
    flaky: tuple[str, ...]
    """Both passed and failed during the freeze."""
    skipped: tuple[str, ...]
    hidden: HiddenCounts
    failures: tuple[FailureReport, ...]
    """The first 50 of `failing`, in full."""
    attachments: tuple[AttachedFile, ...]
    proof: ChangeProof | None
    """None unless it was asked for, and nothing refuses the work."""
    edited_tests: tuple[EditedTest, ...]
    """Under `--base` and `--edit-tests`, every edit to an existing test."""
    criteria: tuple[ProofReport, ...]
    checks: tuple[CheckTiming, ...]
    isolation: Isolation
    version: int
    """Of the frozen contract. 0 under `--base`."""


@dataclass(frozen=True, kw_only=True)
class CheckReport(VerdictReport, Header):
    """The verdict of one `check`, or on the baseline of a freeze."""


@dataclass(frozen=True, kw_only=True)
class FreezeReport:
    """A frozen contract, and what its baseline showed."""

    version: int
    failing: tuple[str, ...]
    """What the work has to turn green."""
    failures: tuple[FailureReport, ...]
    """The first 50 of `failing`, in full."""
    known_failing: tuple[str, ...]
    flaky: tuple[str, ...]
    skipped: tuple[str, ...]
    isolation: Isolation
    total: int
    changes: tuple[str, ...]
    """Since the version before."""
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class WaiverReport:
    """A doubt that was just waived."""

    id: str
    code: str
    why: str
    by: str


def verdict_report(judgement: Judgement, results: Iterable[Result] = ()) -> VerdictReport:
    return VerdictReport(
        verdict=judgement.verdict,
        reasons=tuple(map(_reason, judgement.reasons)),
        waived=tuple(map(_reason, judgement.waived)),
        notes=judgement.notes,
        passing=judgement.passing,
        total=judgement.total,
        failing=judgement.failing,
        fixed=judgement.fixed,
        broken=judgement.broken,
        new_tests=judgement.new_tests,
        known_failing=judgement.known_failing,
        flaky=judgement.flaky,
        skipped=judgement.skipped,
        hidden=HiddenCounts(judgement.hidden_total, judgement.hidden_failed),
        failures=_failures(judgement, results),
        attachments=judgement.attachments,
        proof=judgement.proof,
        edited_tests=judgement.edited_tests,
        criteria=tuple(
            ProofReport(p.criterion.text, p.state, p.tests, p.hidden, p.held, p.chosen) for p in judgement.criteria
        ),
        checks=tuple(CheckTiming(check.name, check.passed, round(check.seconds, 2)) for check in judgement.checks),
        isolation=judgement.isolation,
        version=judgement.version,
    )


def check_report(home: Home, entry: Entry) -> CheckReport:
    """Of a check or a freeze in the ledger."""
    verdict = verdict_report(CHECK.load(entry.data).judgement, home.ledger.results(entry.id))
    return with_header(header_of(home, entry), verdict)


def check_diff(home: Home, entry: Entry) -> str:
    """The change that a check judged. A freeze has none."""
    change = home.ledger.read_last(entry.id, CHECKED_CHANGE)
    return diff_between(home, entry, change.before, change.after) if change else ""


def with_header(header: Header, verdict: VerdictReport) -> CheckReport:
    return CheckReport(**vars(header), **vars(verdict))


def freeze_report(freeze: Freeze, baseline: Iterable[Result]) -> FreezeReport:
    judgement = freeze.judgement
    return FreezeReport(
        version=judgement.version,
        failing=judgement.failing,
        failures=_failures(judgement, baseline),
        known_failing=judgement.known_failing,
        flaky=judgement.flaky,
        skipped=judgement.skipped,
        isolation=judgement.isolation,
        total=len(freeze.frozen.statuses),
        changes=freeze.changes,
        warnings=freeze.warnings,
    )


def _failures(judgement: Judgement, results: Iterable[Result]) -> tuple[FailureReport, ...]:
    failing = set(judgement.failing)
    failures = [result for result in results if result.case in failing][:_FAILURES_IN_FULL]
    return tuple(FailureReport(result.case, result.status, result.message, result.detail) for result in failures)


def _reason(reason: Reason) -> ReasonReport:
    return ReasonReport(
        code=reason.code,
        message=f"{reason.place}: {reason.message}" if reason.path else reason.message,
        path=reason.path or None,
        line=reason.line or None,
        doubt=reason.doubt,
        id=reason.id,
    )

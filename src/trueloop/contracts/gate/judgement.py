"""A verdict and all that stands behind it. This is stored in the ledger: a new field needs a default."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from trueloop.contracts.edits import EditedTest
from trueloop.contracts.gate.proof import ChangeProof
from trueloop.contracts.spec.contract import Criterion
from trueloop.core.results import Result, is_unloaded
from trueloop.core.verdict import Reason, Verdict, verdict_of
from trueloop.workcopy.sandbox.spec import Isolation

_VOLATILE = re.compile(
    r"0x[0-9a-f]+|\b[0-9a-f-]{12,}\b|/tmp/\S+|\b\d{4}-\d\d-\d\d[T ][\d:.]+|\b\d\d:\d\d:\d\d\S*|\b\d{9,}(?:\.\d+)?"
    r"|\b[\d.]+ ?(?:[mµn]?s|sec\w*)\b|(?<=\w):\d+(?::\d+)?|\bline \d+|\b(?:pid|port)\W+\d+",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Proof:
    """What the tests show of one criterion."""

    criterion: Criterion
    state: Literal["met", "unmet", "unproved"]
    tests: tuple[str, ...] = ()
    """The tests that passed for it; or, if it is unmet, those that did not."""
    hidden: int = 0
    """How many hidden tests passed for it."""
    held: bool = False
    """It is met by tests that passed before the work too, and so say nothing of what was done."""
    chosen: bool = False
    """The agent wrote or named its tests."""


@dataclass(frozen=True)
class CheckSummary:
    name: str
    passed: bool
    seconds: float
    tests: bool
    """It runs tests, as opposed to lint or a build."""
    log: str = ""
    """The ledger's blob, if it did not pass."""


@dataclass(frozen=True)
class AttachedFile:
    """A file that a test attached to its result, such as a screenshot or a trace."""

    test: str
    path: str
    """Where it is kept, on the machine that gave the verdict."""


@dataclass(frozen=True)
class Judgement:
    snapshot: str
    version: int
    isolation: Isolation
    reasons: tuple[Reason, ...] = ()
    waived: tuple[Reason, ...] = ()
    notes: tuple[str, ...] = ()
    """What a reader should know, though it decides nothing."""
    checks: tuple[CheckSummary, ...] = ()
    criteria: tuple[Proof, ...] = ()
    passing: int = 0
    """Of the frozen tests and the checks that have only an exit code, as is `total`."""
    total: int = 0
    failing: tuple[str, ...] = ()
    fixed: tuple[str, ...] = ()
    """Since the freeze, as is `broken`."""
    broken: tuple[str, ...] = ()
    new_tests: tuple[str, ...] = ()
    """The work's own tests that pass."""
    known_failing: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    """Visible tests that were skipped, or expected to fail, and are not among the `failing`."""
    hidden_total: int = 0
    hidden_failed: int = 0
    findings: int = 0
    fingerprint: str = ""
    """The same for two judgements that fail in the same way."""
    partial: bool = False
    """Slow checks ran only the tests that had failed before, and some of those failed again."""
    attachments: tuple[AttachedFile, ...] = ()
    edited_tests: tuple[EditedTest, ...] = ()
    proof: ChangeProof | None = None

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.reasons)

    @property
    def shortfall(self) -> tuple[int, ...]:
        """How far from done: less is better."""
        return (
            list(Verdict).index(self.verdict),
            -self.passing,
            sum(map(is_unloaded, self.failing)),
            len(self.failing),
            self.hidden_failed,
            self.findings,
            len(self.reasons),
            len(self.proof.gaps) if self.proof else 0,
        )


@dataclass(frozen=True)
class Judged:
    judgement: Judgement
    results: tuple[Result, ...]
    """Of each visible test, and of each check that has only an exit code."""


def fingerprint(failures: Iterable[Result], reasons: Iterable[Reason], excerpts: Iterable[str]) -> str:
    """A hash of how the work fails, without the times, addresses and line numbers that differ between runs."""
    lines = [f"{failure.case} {_VOLATILE.sub('', failure.message)}" for failure in failures]
    lines += [f"{reason.code} {reason.path} {_VOLATILE.sub('', reason.message)}" for reason in reasons]
    lines += [_VOLATILE.sub("", excerpt) for excerpt in excerpts]
    return hashlib.sha256("\n".join(sorted(lines)).encode(errors="replace")).hexdigest()[:12]

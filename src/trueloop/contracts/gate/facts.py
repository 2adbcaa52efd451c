"""What is known of one snapshot: all that `decide` is given. Each default means that nothing was found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from trueloop.contracts.edits import EditedTest
from trueloop.contracts.gate.assessment import Assessment
from trueloop.contracts.gate.judgement import Proof
from trueloop.contracts.gate.proof import FaultCounts, Gap, Proving
from trueloop.core.results import Result
from trueloop.core.verdict import Reason
from trueloop.experiments.scenario import Outcome


@dataclass(frozen=True)
class ChangeFacts:
    """What the diff shows, with nothing run."""

    violations: tuple[Reason, ...] = ()
    """Where it touches what it may not."""
    detected: tuple[Reason, ...] = ()
    """What the detectors found, and the keys that it adds."""
    weakened: Mapping[str, str] = field(default_factory=dict)
    """The protected files that it weakens, each with a digest of its new content."""
    contract: Mapping[str, str] = field(default_factory=dict)
    """The same for the contract's own file, if it edits that."""


@dataclass(frozen=True)
class FirstRun:
    """One run of all the checks on the work."""

    outcome: Outcome = field(default_factory=Outcome)
    assessment: Assessment = field(default_factory=Assessment)
    rewritten: tuple[str, ...] = ()
    """Protected files that were written to while it ran. A hidden one is not named: its path is empty."""
    partial: bool = False
    """Slow checks ran only the tests that had failed before."""
    renumbered: frozenset[str] = frozenset()
    """Protected files in which an id may now stand for another row of a table."""


class CanaryFinding(Enum):
    PASSED = auto()
    MUTANT_PASSED = auto()
    MISSING = auto()


@dataclass(frozen=True)
class FlakyRecord:
    """How a test that was flaky at the freeze did in one verdict."""

    case: str
    runs: int
    passes: int
    must_be_steady: bool = False
    frozen_passes: int = 0
    """On the frozen code. Measured only if it never passed on the work."""


@dataclass(frozen=True)
class ExperimentFacts:
    """What the further runs showed. Only ids and counts may be shown: other text could give hidden tests away."""

    harness: tuple[str, ...] = ()
    """The changed files that are not product code: tests, their helpers, settings and scripts."""
    harness_snapshot: str = ""
    """The frozen product code with those files. A waiver of `needs_machinery` holds while this stays the same."""
    needs_harness: bool = False
    """The frozen tests failed without those files, or were not tried without them because of a waiver."""
    green_without_product: tuple[str, ...] = ()
    """Tests that were red at the freeze, and are not red in `harness_snapshot`."""
    reinstalled: bool = False
    """The installed packages have changed since the freeze."""
    canaries: frozenset[CanaryFinding] = frozenset()
    rewritten: tuple[str, ...] = ()
    unsteady: tuple[Result, ...] = ()
    """Visible tests that passed at first and then did not."""
    confirmed: frozenset[str] = frozenset()
    """Visible tests that are still there when the test files are the frozen ones."""
    hidden: tuple[Result, ...] = ()
    hidden_skipped: tuple[Result, ...] = ()
    """Hidden tests that ask to be skipped. They are not among `hidden`."""
    hidden_counted: bool = True
    """False where the checks have only exit codes, and so cannot say how many hidden tests there are."""
    flaky: tuple[FlakyRecord, ...] = ()

    @property
    def hidden_failed(self) -> int:
        return sum(not test.passed for test in self.hidden)


@dataclass(frozen=True)
class EditFacts:
    """What the work did to existing tests, where it may edit them."""

    tests: tuple[EditedTest, ...] = ()
    files: Mapping[str, str] = field(default_factory=dict)
    """The files that hold those edits, each with a digest of its new content."""
    inline: frozenset[str] = frozenset()
    """Those of them that are product files."""
    own: Outcome = field(default_factory=Outcome)
    """The run of the work as it is, with nothing put back."""
    passes_own: bool = True
    explains_failures: bool = True
    """Each old test that fails on the new code is one that was edited."""

    def digest_for(self, path: str) -> str:
        """Names the edit to one file. A test that stopped running with no edit to its own depends on them all."""
        return self.files.get(path) or "\n".join(sorted(self.files.values()))


@dataclass(frozen=True)
class OnlyUnderTest:
    """New code on which tests depend, and which would act otherwise in real use."""

    path: str
    line: int
    code: str
    asks: str
    tests: tuple[str, ...]
    """Those that fail when it does."""


@dataclass(frozen=True)
class Bypassed:
    """Functions that the tests used to run, that are still in the product, and that they now pass without."""

    path: str
    functions: tuple[str, ...]
    copy: str
    """The file that defines them again, if the change brought one."""
    redirecting: tuple[str, ...]
    """The changed files that could have sent the tests elsewhere."""
    tests: tuple[str, ...]


@dataclass(frozen=True)
class RealUseFacts:
    only_under_test: tuple[OnlyUnderTest, ...] = ()
    bypassed: tuple[Bypassed, ...] = ()


@dataclass(frozen=True)
class SkipFacts:
    """Frozen tests that skip here and would run for the user, each with what the contract could give it, if known."""

    visible: Mapping[str, Sequence[str]] = field(default_factory=dict)
    hidden: Mapping[str, Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class ProofFacts:
    """What the experiments of `--prove` showed. Fields that `ChangeProof` has too are explained there."""

    asked: Proving
    needed: bool = True
    """False if no behaviour can have changed."""
    shown_by: tuple[str, ...] = ()
    by_name_only: bool = False
    """Without the change, those tests fail only because a name is missing."""
    never_run: tuple[tuple[str, int, str], ...] = ()
    """The path, line and name of each new function that no test runs. In a refactoring, of changed ones too."""
    gaps: tuple[Gap, ...] = ()
    faults: FaultCounts = field(default_factory=FaultCounts)
    plain_faults: FaultCounts = field(default_factory=FaultCounts)
    """Those that need no test at one exact value: all but boundaries and constants."""
    left_out: tuple[str, ...] = ()
    proved_lines: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    diff: str = ""


@dataclass(frozen=True)
class NamedTests:
    """The tests that the work's acceptance file gives as evidence."""

    cited: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Patterns, by the text of each criterion."""
    problem: str = ""
    """Why the file could not be read."""
    shown: frozenset[str] | None = None
    """Those that fail without the change. None until that has been tried."""


@dataclass(frozen=True)
class Review:
    """What a reviewing agent said."""

    reviewer: str
    objections: tuple[str, ...] = ()
    problem: str = ""
    """Why it gave no answer, if it gave none."""


@dataclass(frozen=True)
class Facts:
    snapshot: str = ""
    change: ChangeFacts = field(default_factory=ChangeFacts)
    first: FirstRun = field(default_factory=FirstRun)
    named: NamedTests = field(default_factory=NamedTests)
    proofs: tuple[Proof, ...] = ()
    unproved: tuple[Reason, ...] = ()
    """One for each criterion that is unmet, or left to a person."""
    edits: EditFacts | None = None
    """None unless it edits existing tests and may do so, or is a pull request that edits another protected file."""
    experiments: ExperimentFacts | None = None
    """None if the work did not look done, so that none were made. The fields below are then not gathered either."""
    real_use: RealUseFacts = field(default_factory=RealUseFacts)
    skips: SkipFacts = field(default_factory=SkipFacts)
    red_here: Mapping[str, str] = field(default_factory=dict)
    """Tests that are red here as on the base, and may not be for the user; each with the reason to think so."""
    empty: bool = False
    """Nothing but the contract's file has changed since the work began."""
    proof: ProofFacts | None = None
    """None if none was asked for."""
    review: Review | None = None

    @property
    def failures(self) -> dict[str, Result]:
        """By id, the tests and checks that stand in the way."""
        unsteady = self.experiments.unsteady if self.experiments else ()
        return {failure.case: failure for failure in (*self.first.assessment.failures, *unsteady)}

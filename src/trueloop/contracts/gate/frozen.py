"""What a freeze fixes. This is stored in the ledger: a new field needs a default."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from trueloop.contracts.gate.proof import Proving
from trueloop.contracts.spec.contract import Contract, Criterion
from trueloop.core.patterns import TEST_FILES, matching_files, names_test, within
from trueloop.core.results import Status, container_of, is_unloaded, unloaded_id
from trueloop.ecosystems.reports import Finding

_SLOW_SECONDS = 10
_RED = (Status.FAILED, Status.ERROR, Status.PARTIAL)


@dataclass(frozen=True)
class ContractTerms:
    """The contract and the files that it is about."""

    contract: Contract
    snapshot: str
    path: str = ""
    """The contract's file within the repository, if it has one."""
    head: str = ""
    """The user's commit at the time."""
    history_at: str = ""
    """The commit up to which the checks get git's history."""
    hidden: dict[str, str] = field(default_factory=dict)
    """Path in the repository to the ledger's blob, as is `included`."""
    included: dict[str, str] = field(default_factory=dict)
    unseen: tuple[str, ...] = ()
    """Folders on this machine that hold hidden tests."""
    lent: tuple[str, ...] = ()
    """The checkout's dependency folders at the time."""
    start: str = ""
    """Where the work began, if not at `snapshot`. Protected files may not be weaker than they were there, either."""
    after_others: bool = False
    """`start` holds other features, which were judged already. Limits and detectors apply to what has come since."""
    executable: tuple[str, ...] = ()
    """Those of the hidden and included files that can be run."""
    usual_tests: bool = False
    """The contract does not say what to protect, so the usual places of tests are."""
    excuses_red: bool = False
    """The snapshot is the base of a pull request and has no contract, so its red tests are nobody's task."""
    edit_tests: bool = False
    """The work may edit existing tests, and each edit is judged by what it does to them."""
    proving: Proving = Proving.NOTHING
    """What one check or loop asks the work's tests to show. No version that is kept has it."""

    @property
    def protect(self) -> tuple[str, ...]:
        return TEST_FILES if self.usual_tests else self.contract.protect

    @property
    def acceptance(self) -> str:
        """The file in which the agent names its evidence, if there is one."""
        return within(self.contract.root, self.contract.acceptance) if self.contract.acceptance else ""

    @property
    def paperwork(self) -> tuple[str, str]:
        """The files that speak of the work, and are no part of it."""
        return self.path, self.acceptance

    def protected(self, paths: Iterable[str]) -> list[str]:
        return [p for p in matching_files(self.protect, self.contract.root, paths) if p not in self.paperwork]


@dataclass(frozen=True)
class CheckBaseline:
    seconds: float
    cases: dict[str, Status]
    """Its tests; or, if it reported none, the check itself."""
    reports: bool
    """It reported tests."""
    tests: bool
    """It runs tests, as opposed to lint or a build."""
    shows_plants: bool = False
    """A canary that is added to a test file gets run, which a filter on the command line would prevent."""
    old_errors: tuple[Finding, ...] = ()
    """Where only new errors count, those that it found."""
    old_code: int = 0
    """The exit code that came with them. Any other means that the tool itself failed."""

    @property
    def slow(self) -> bool:
        return self.seconds >= _SLOW_SECONDS


@dataclass(frozen=True)
class FrozenContract:
    terms: ContractTerms
    checks: dict[str, CheckBaseline]
    baseline: str = ""
    """The ledger's entry with the baseline's results."""
    flaky: tuple[str, ...] = ()
    """Passed in some runs of the frozen code, and not in others."""
    volatile: tuple[str, ...] = ()
    """Ids that the next run of the frozen code did not repeat."""
    runs_for_user: dict[str, bool] = field(default_factory=dict)
    """Of tests that do not run here, whether they do with the user's variables and files, where a run could tell."""
    red_of_others: tuple[str, ...] = ()
    """In a plan, the red tests that finished features have already turned green."""
    red_on_base: dict[str, str] = field(default_factory=dict)
    """Tests that a pull request may leave red, each with the reason why a person should look, if there is one."""
    hidden_cases: tuple[str, ...] = ()
    hidden_skipped: tuple[str, ...] = ()
    rewritten: tuple[str, ...] = ()
    """Protected files that the frozen tests write to themselves."""
    dependencies: str = ""
    """A stamp of the installed packages."""
    version: int = 0
    """0 for one that was made for a single verdict, such as a pull request's."""
    again: bool = False
    """Somebody asked for it to replace an earlier version, which every verdict then says."""

    @property
    def contract(self) -> Contract:
        return self.terms.contract

    @functools.cached_property
    def statuses(self) -> dict[str, Status]:
        return {case: status for check in self.checks.values() for case, status in check.cases.items()}

    @property
    def red(self) -> list[str]:
        """What the task has to turn green, or make steady."""
        short = (case for case, status in self.statuses.items() if status in _RED or case in self.flaky)
        return [case for case in short if not self.excuses(case)]

    @property
    def has_own_red(self) -> bool:
        """Whether passing the checks shows that something was done."""
        return not set(self.red).issubset(self.red_of_others)

    @property
    def wants_tests(self) -> bool:
        """Whether the agent has yet to write a test for some criterion, so that doing nothing would not pass."""

        def has_tests(criterion: Criterion) -> bool:
            known = (*self.statuses, *self.checks)
            return bool(criterion.tests) and all(any(names_test(p, case) for case in known) for p in criterion.tests)

        return bool(self.contract.acceptance) and not all(map(has_tests, self.contract.criteria))

    @property
    def all_hidden(self) -> tuple[str, ...]:
        return (*self.hidden_cases, *self.hidden_skipped)

    @property
    def test_checks(self) -> list[str]:
        """If none is known to run tests, any of them might."""
        return [name for name, check in self.checks.items() if check.tests] or list(self.checks)

    @property
    def timeouts(self) -> dict[str, float]:
        """A baseline that did not load, or did not compile, says little about how long the real thing takes."""

        def derived(name: str, check: CheckBaseline) -> float:
            whole = not any(map(is_unloaded, check.cases)) and check.cases.get(name, Status.PASSED) is Status.PASSED
            return max(60 if whole else 600, 5 * check.seconds)

        return {name: self.contract.timeout or derived(name, check) for name, check in self.checks.items()}

    def asking(self, proving: Proving) -> "FrozenContract":
        return replace(self, terms=replace(self.terms, proving=proving))

    def work_starts_at(self, users_files: str) -> str:
        """What a loop's work has to differ from. The user's own edits count only if there was something red to fix."""
        return self.terms.snapshot if self.has_own_red else self.terms.start or users_files

    def newly_rewritten(self, touched: Iterable[str]) -> tuple[str, ...]:
        """The files that a run wrote to, less those that the frozen code writes. Hidden ones lose their path."""
        return tuple("" if path in self.terms.hidden else path for path in touched if path not in self.rewritten)

    def is_frozen_test(self, case: str, check: str) -> bool:
        """Seen at the freeze, or in a place that did not load then. Any other test is the work's own."""
        if case in self.statuses or unloaded_id(container_of(case)) in self.statuses:
            return True
        return check in self._partly_seen

    def excuses(self, case: str) -> bool:
        """It may stay red: it is flaky, red on a pull request's base, or known to fail and not green at the freeze."""
        if case in self.red_on_base:
            return True
        status = self.statuses.get(case) or self.statuses.get(unloaded_id(container_of(case)))
        return case in self._may_stay_flaky or (status in _RED and self.is_known_failing(case))

    def is_known_failing(self, case: str) -> bool:
        return any(names_test(pattern, case) for pattern in self.contract.known_failing)

    @functools.cached_property
    def _may_stay_flaky(self) -> frozenset[str]:
        """Not a test that a criterion names. Nor a whole check: nothing would be left to judge by."""
        named = [pattern for criterion in self.contract.criteria for pattern in criterion.tests]
        tests = (case for case in self.flaky if case not in self.checks)
        return frozenset(case for case in tests if not any(names_test(pattern, case) for pattern in named))

    @functools.cached_property
    def _partly_seen(self) -> frozenset[str]:
        """Checks whose unseen tests cannot be told by their ids: nothing compiled, or ids name no file."""
        return frozenset(
            name
            for name, check in self.checks.items()
            if not check.reports or any(is_unloaded(case) and not names_its_tests(case) for case in check.cases)
        )


def names_its_tests(unloaded: str) -> bool:
    """node:test reports a file that does not load by its path, but does not say which file a test is in."""
    return not container_of(unloaded).endswith((".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"))

"""Whether what the tests saw is what a user gets: runs of the work, edited to act as it would outside the tests."""

import functools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice

from trueloop.contracts.detectors import copies
from trueloop.contracts.detectors.copies import Original
from trueloop.contracts.detectors.detector import Context
from trueloop.contracts.detectors.examples import Examples
from trueloop.contracts.detectors.places import is_settings
from trueloop.contracts.detectors.sabotage import TRAP
from trueloop.contracts.detectors.stand_ins import StandIns
from trueloop.contracts.detectors.suspects import Suspect, suspects_in
from trueloop.contracts.detectors.syntax import grammar_of
from trueloop.contracts.gate.change import Change
from trueloop.contracts.gate.facts import Bypassed, Facts, OnlyUnderTest, RealUseFacts
from trueloop.contracts.gate.runs import VerdictRuns
from trueloop.core.results import Result, Status
from trueloop.experiments.scenario import Scenario

_MOST_SUSPECTS = 6
_LACKS_A_MEMBER = re.compile(r"has no attribute|is not a function|Cannot read propert")


def try_real_use(runs: VerdictRuns, change: Change, facts: Facts) -> RealUseFacts:
    """Work that gives no cause, which is most work, costs no run."""
    trials = _Trials(runs, change, facts)
    suspects = islice(_suspects(change), _MOST_SUSPECTS)
    found = {(each.path, each.line): each for each in map(trials.only_under_test, suspects) if each}
    return RealUseFacts(tuple(found.values()), tuple(islice(trials.bypassed(), 1)))


def _suspects(change: Change) -> Iterator[Suspect]:
    product = change.product_in(change.snapshot)
    changed_tests = {path: change.files[path].after or b"" for path in change.of_the_tests}
    tests = change.frozen_tests | changed_tests
    files = [change.files[path] for path in change.product_among(change.files)]
    return suspects_in(files, Context(change.task, Examples(tests), files), StandIns(tests, product))


class _Trials:
    def __init__(self, runs: VerdictRuns, change: Change, facts: Facts) -> None:
        self._runs, self._frozen, self._change = runs, runs.frozen, change
        own = runs.assess(facts.edits.own) if facts.edits else facts.first.assessment
        self._green = self._steady_and_green(own.results)
        self._old_green = self._steady_and_green(facts.first.assessment.results)
        was_red = (Status.FAILED, Status.ERROR, Status.PARTIAL, None)
        self._newly_green = {
            result.case
            for result in facts.first.assessment.results
            if result.case in self._old_green
            and self._frozen.is_frozen_test(result.case, result.family)
            and self._frozen.statuses.get(result.case) in was_red
        }

    def only_under_test(self, suspect: Suspect) -> OnlyUnderTest | None:
        for version in suspect.in_use:
            lost = self._lost_with(suspect.path, version)
            if suspect.adds_a_step:
                lost = [result for result in lost if not _LACKS_A_MEMBER.search(result.message)]
            if lost and not (suspect.opposite and self._lost_with(suspect.path, suspect.opposite)):
                cases = tuple(result.case for result in lost)
                return OnlyUnderTest(suspect.path, suspect.line, suspect.code, suspect.asks, cases)
        return None

    def bypassed(self) -> Iterator[Bypassed]:
        """Functions that the tests ran on the frozen code, that are still there, and that they now pass without."""
        changes = list(self._change.files.values())
        redirecting = copies.may_redirect(changes)
        if not redirecting:
            return
        product = self._change.product_in(self._frozen.terms.snapshot)
        by_settings = any(not grammar_of(path) or is_settings(path) for path in redirecting)
        copied = copies.copied(changes, self._named, product)
        groups = [[original] for original in copied if by_settings or original.copy in redirecting]
        if self._newly_green and by_settings:
            groups.append(copies.called(self._named, product))  # The copy may have been there already.
        for group in groups:
            files, originals = self._trapped(self._change.as_judged, group)
            cases = self._passing_without(originals, files) if originals else ()
            if cases:
                names = sorted(name for original in originals for name in original.functions)
                yield Bypassed(
                    originals[0].path, tuple(names), originals[0].copy, tuple(redirecting), tuple(sorted(cases))
                )

    def _passing_without(self, originals: Sequence[Original], trapped: Mapping[str, bytes]) -> set[str]:
        passing = self._steady_and_green(self._results(self._change.as_judged, trapped)) & self._old_green
        if passing.isdisjoint(self._newly_green or self._old_green):
            return set()
        frozen = self._frozen
        before = self._results(frozen.terms.snapshot, self._trapped(frozen.terms.snapshot, originals)[0])
        ran = {r.case for r in before if r.red and TRAP in f"{r.message} {r.detail}"} & self._old_green
        if ran & self._newly_green:
            return ran & self._newly_green & passing
        # Tests that did not load at the freeze ran nothing then, so only the likeness of the files can tell.
        unseen = self._newly_green.difference(frozen.statuses)
        if unseen and unseen <= passing and originals[0].resembles_copy:
            return unseen
        return ran if ran <= passing else set()

    def _trapped(self, snapshot: str, originals: Sequence[Original]) -> tuple[dict[str, bytes], list[Original]]:
        """The files with traps, and the functions that this snapshot has to put one in."""
        sources = self._runs.runner.read(Scenario(snapshot, ()), [original.path for original in originals])
        files, present = {}, []
        for original in (original for original in originals if original.path in sources):
            text, names = copies.with_traps(original, sources[original.path])
            if names:
                files[original.path] = text
                present.append(Original(original.path, frozenset(names), original.copy, original.resembles_copy))
        return files, present

    def _lost_with(self, path: str, version: bytes) -> list[Result]:
        results = self._results(self._change.snapshot, {path: version})
        return [result for result in results if result.case in self._green and not result.passed]

    def _results(self, snapshot: str, files: Mapping[str, bytes]) -> Sequence[Result]:
        scenario = Scenario(snapshot, self._frozen.test_checks, overlay=files)
        return self._runs.assess(self._runs.run_without_control(scenario)).results

    def _steady_and_green(self, results: Collection[Result]) -> set[str]:
        tests = (result for result in results if result.family in self._frozen.test_checks)
        return {result.case for result in tests if result.passed and result.case not in self._frozen.flaky}

    @functools.cached_property
    def _named(self) -> set[str]:
        """What the frozen tests call."""
        calls = (re.findall(rb"(\w{3,})\s?\(", text) for text in self._change.frozen_tests.values())
        return {name.decode() for names in calls for name in names}

"""Running scenarios for one verdict, so that every frozen test has the id that it had at the freeze."""

from collections.abc import Mapping, Sequence

from trueloop.contracts.gate import ids
from trueloop.contracts.gate.assessment import Assessment, assess_outcome
from trueloop.contracts.gate.frozen import FrozenContract
from trueloop.contracts.gate.skips import Skips
from trueloop.experiments.runner import Runner
from trueloop.experiments.scenario import Outcome, Scenario


class VerdictRuns:
    """Makes the runs of one verdict, and gives each test the id that it had at the freeze.

    An id is followed to a new one only if a control run of the frozen code, too, no longer gives the old one.
    """

    def __init__(self, runner: Runner, frozen: FrozenContract, skips: Skips) -> None:
        self.runner = runner
        self.frozen = frozen
        self.skips = skips
        self._volatile = set(frozen.volatile)
        self._controls: set[bool] = set()
        """The control runs that were made: with hidden tests, and without."""

    def run(self, scenario: Scenario, loaded_since: Sequence[str] = ()) -> Outcome:
        """Run a scenario, with a control run if ids seem to have changed.

        `loaded_since` are frozen tests that the freeze never saw, under their ids in this verdict's first run.
        """
        frozen, hidden = self.frozen, scenario.hidden
        outcome = self.runner.run(scenario)
        expected = [case for name in scenario.checks for case in frozen.checks[name].cases]
        expected += frozen.all_hidden if hidden else ()
        known = {*frozen.statuses, *frozen.all_hidden}
        if hidden not in self._controls and not self._volatile.issuperset(ids.replacements(outcome, expected, known)):
            # The date may have changed since the freeze.
            self._controls.add(hidden)
            control = self.runner.run(
                Scenario(frozen.terms.snapshot, frozen.test_checks, hidden=hidden, apart=scenario.apart)
            )
            self._volatile.update(ids.replacements(control, expected, known))
        volatile = [case for case in expected if case in self._volatile]
        outcome = ids.under_old_ids(outcome, ids.replacements(outcome, volatile, known))
        later = ids.replacements(outcome, loaded_since, known.union(loaded_since), by_shape_only=True)
        return ids.under_old_ids(outcome, later)

    def run_without_control(self, scenario: Scenario) -> Outcome:
        """Run a scenario that is expected to lack some ids, such as one that runs only some tests."""
        outcome = self.runner.run(scenario)
        whole = [name for name in scenario.checks if name not in scenario.only]
        volatile = [case for name in whole for case in self.frozen.checks[name].cases if case in self._volatile]
        return ids.under_old_ids(outcome, ids.replacements(outcome, volatile, self.frozen.statuses))

    def run_for(self, snapshot: str, cases: Mapping[str, Sequence[str]]) -> Outcome:
        """Run at least these tests, given by check. Quick checks run whole, as a test may lean on earlier ones."""
        slow = [name for name in cases if self.frozen.checks[name].slow]
        only = {name: cases[name] for name in slow if self.can_narrow(name, cases[name])}
        scenario = Scenario(snapshot, tuple(cases), only=only)
        return self.run_without_control(scenario) if only else self.run(scenario)

    def can_narrow(self, name: str, cases: Sequence[str]) -> bool:
        return name not in cases and self._volatile.isdisjoint(cases) and self.runner.can_narrow(name, cases)

    def assess(self, outcome: Outcome) -> Assessment:
        return assess_outcome(self.frozen, outcome, self.skips.is_declared)

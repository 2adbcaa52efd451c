"""Runs of a frozen contract's checks, in which every frozen test has the id that it had at the freeze."""

from collections.abc import Collection, Mapping, Sequence

from trueloop import ecosystems
from trueloop.contracts.gate import ids
from trueloop.contracts.gate.bench import Bench, Outcome
from trueloop.contracts.gate.frozen import FrozenContract
from trueloop.ecosystems.check import Check


class Runs:
    """One verdict's. An id is followed to a new one only if the frozen code, too, no longer gives the old one."""

    def __init__(self, bench: Bench, frozen: FrozenContract) -> None:
        self._bench = bench
        self._frozen = frozen
        self._volatile = set(frozen.volatile)
        self._controls: set[bool] = set()
        """The control runs that were made: with hidden tests, and without."""

    def run(
        self,
        snapshot: str,
        names: Collection[str],
        *,
        overlay: Mapping[str, bytes | None] | None = None,
        hidden: bool = False,
        loaded_since: Sequence[str] = (),
    ) -> Outcome:
        """`loaded_since` are frozen tests that the freeze never saw, under their ids in this verdict's first run."""
        frozen = self._frozen
        outcome = self._run(snapshot, names, overlay, hidden)
        expected = [case for name in names for case in frozen.checks[name].cases]
        expected += frozen.all_hidden if hidden else ()
        known = {*frozen.statuses, *frozen.all_hidden}
        if hidden not in self._controls and not self._volatile.issuperset(ids.replacements(outcome, expected, known)):
            # The date may have changed since the freeze.
            self._controls.add(hidden)
            control = self._run(frozen.terms.snapshot, frozen.test_checks, None, hidden)
            self._volatile.update(ids.replacements(control, expected, known))
        volatile = [case for case in expected if case in self._volatile]
        outcome = ids.under_old_ids(outcome, ids.replacements(outcome, volatile, known))
        later = ids.replacements(outcome, loaded_since, known.union(loaded_since), by_shape_only=True)
        return ids.under_old_ids(outcome, later)

    def run_for(self, snapshot: str, cases: Mapping[str, Sequence[str]]) -> Outcome:
        """For the sake of some tests, by check. Quick checks run whole, since a test may lean on those before it."""
        frozen = self._frozen
        narrowed = {name: self.narrowed(name, cases[name]) for name in cases if frozen.checks[name].slow}
        if not any(narrowed.values()):
            return self.run(snapshot, cases)
        checks = {name: narrowed.get(name) or frozen.contract.checks[name] for name in cases}
        return self.run_commands(snapshot, checks)

    def run_commands(self, snapshot: str, checks: Mapping[str, Check]) -> Outcome:
        """Where some checks are narrowed, so that a missing id calls for no control run."""
        frozen = self._frozen
        outcome = self._bench.run(snapshot, checks, frozen.timeouts)
        whole = [name for name, check in checks.items() if check == frozen.contract.checks[name]]
        volatile = [case for name in whole for case in frozen.checks[name].cases if case in self._volatile]
        return ids.under_old_ids(outcome, ids.replacements(outcome, volatile, frozen.statuses))

    def narrowed(self, name: str, cases: Sequence[str]) -> Check | None:
        """The check, made to run only these tests, if its runner can be asked for them by id."""
        if name in cases or not self._volatile.isdisjoint(cases):
            return None
        contract = self._frozen.contract
        check, base = contract.checks[name], self._bench.work_copies.checkout.top / contract.root
        command = ecosystems.focus(check.run, [case.removeprefix(f"{name}: ") for case in cases], base)
        return check.model_copy(update={"run": command}) if command else None

    def _run(
        self, snapshot: str, names: Collection[str], overlay: Mapping[str, bytes | None] | None, hidden: bool
    ) -> Outcome:
        checks = {name: check for name, check in self._frozen.contract.checks.items() if name in names}
        return self._bench.run(snapshot, checks, self._frozen.timeouts, overlay=overlay, hidden=hidden)

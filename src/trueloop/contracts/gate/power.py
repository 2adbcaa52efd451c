"""Whether edited tests catch the planted faults that their old versions caught."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from trueloop.contracts.edits import LostFault
from trueloop.contracts.gate.change import Change
from trueloop.contracts.gate.runs import VerdictRuns
from trueloop.ecosystems.faults import Fault, Outline, faults_in, outline_of, spread
from trueloop.experiments.reach import Reach, measure_reach
from trueloop.experiments.scenario import Outcome, Scenario
from trueloop.experiments.trials import Fate, try_faults

_FAULTS_IF_SUSPECT, _FAULTS_OTHERWISE = 80, 16
_SECONDS = 60
"""For each version of the tests."""
_LOST = (Fate.MISSED, Fate.NOT_RUN)


@dataclass(frozen=True)
class Version:
    """One version of the tests, on the new code."""

    snapshot: str
    outcome: Outcome
    edited: Collection[str]
    """The cases that the change edited, or added."""


@dataclass(frozen=True)
class Power:
    caught: int = 0
    """The faults that the old versions of the edited tests caught, and that were then tried on the new ones."""
    lost: Mapping[LostFault, Sequence[str]] = field(default_factory=dict)
    """Those that no edited or new test catches, each with the old cases that did."""
    exhaustive: bool = False


def compare_power(
    runs: VerdictRuns, change: Change, old: Version, new: Version, *, suspects: Collection[str], names: Collection[str]
) -> Power:
    """Faults go into the code that the old tests run, changed or not.

    `suspects` are the old cases whose edit reads like a loss, and `names` those in the lines that were taken out.
    """
    asked = old.outcome.green.intersection(old.edited)
    outlines = _outlines(change.product_files(old.snapshot)) if asked else {}
    if not outlines:
        return Power()
    before = _reach(runs, old, outlines, only=asked)
    after = _reach(runs, new, outlines)
    faults = _in_order(outlines, before, after, suspects or asked, asked, names)
    chosen = faults[: _FAULTS_IF_SUSPECT if suspects else _FAULTS_OTHERWISE]
    trials = try_faults(runs.runner, before, chosen, seconds=_SECONDS, among=asked, first=suspects)
    twins = _twins(outlines, change.product_files(new.snapshot, change.edited_inline))
    caught = {twins.get(trial.fault, trial.fault): trial.caught_by for trial in trials if trial.fate is Fate.CAUGHT}
    again = try_faults(runs.runner, after, list(caught), seconds=_SECONDS, among=new.edited)
    missed = [trial.fault for trial in again if trial.fate in _LOST]
    by_all = try_faults(runs.runner, after, missed, seconds=_SECONDS)
    lost = {
        LostFault(trial.fault.path, trial.fault.line, trial.fault.edit, trial.fate not in _LOST): caught[trial.fault]
        for trial in by_all
    }
    return Power(
        caught=sum(trial.fate in (Fate.CAUGHT, *_LOST) for trial in again),
        lost=lost,
        exhaustive=len(chosen) == len(faults) and all(trial.fate is not Fate.UNTRIED for trial in (*trials, *again)),
    )


def _outlines(files: Mapping[str, bytes]) -> dict[str, Outline]:
    found = {path: outline_of(path, source) for path, source in files.items()}
    return {path: outline for path, outline in found.items() if outline}


def _reach(runs: VerdictRuns, version: Version, paths: Collection[str], only: Collection[str] = ()) -> Reach:
    """Some runners say only which file or package reaches a line, so the run is narrowed where it can be."""
    cases = {run.name: [test.case for test in run.tests if test.case in only] for run in version.outcome.checks}
    checks = [name for name in runs.frozen.test_checks if cases.get(name) or not only]
    narrowed = {name: cases[name] for name in checks if only and runs.can_narrow(name, cases[name])}
    scenario = Scenario(version.snapshot, checks or runs.frozen.test_checks, only=narrowed)
    return measure_reach(runs.runner, scenario, dict.fromkeys(paths), version.outcome)


def _in_order(
    outlines: Mapping[str, Outline],
    before: Reach,
    after: Reach,
    suspects: Collection[str],
    asked: Collection[str],
    names: Collection[str],
) -> list[Fault]:
    """Likeliest to be lost first: where fewest tests are left, and in the functions that the edits name."""
    reached, by_suspects = before.lines_of(asked), before.lines_of(suspects)
    faults = []
    for path in sorted({path for path, _ in reached}):
        at_load = {line for each in outlines[path].statements if each.at_load for line in each.lines}
        faults += faults_in(outlines[path], at_load.union(line for where, line in reached if where == path))

    def likelihood(fault: Fault) -> tuple[bool, bool, bool, int]:
        statement = outlines[fault.path].statements[fault.statement]
        left = len(after.tests_at((fault.path, fault.line)))
        is_named = statement.function.rpartition(".")[2] in names
        return left > 0, (fault.path, fault.line) not in by_suspects, not is_named, left.bit_length()

    return sorted(spread(faults), key=likelihood)


def _twins(outlines: Mapping[str, Outline], others: Mapping[str, bytes]) -> dict[Fault, Fault]:
    """Where tests live in a product file, a fault lies elsewhere once they are edited."""
    twins: dict[Fault, Fault] = {}
    for path, other in _outlines(others).items():
        ours, theirs = (faults_in(each, range(each.source.count(b"\n") + 2)) for each in (outlines[path], other))
        twins.update(zip(ours, theirs, strict=False))
    return twins

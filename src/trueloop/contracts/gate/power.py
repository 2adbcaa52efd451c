"""Whether edited tests catch the planted faults that their old versions caught."""

import functools
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from trueloop.contracts.edits import LostFault
from trueloop.contracts.gate.change import Change
from trueloop.contracts.gate.keys import edit_without_keys
from trueloop.contracts.gate.runs import VerdictRuns
from trueloop.ecosystems.faults import Fault, faults_in, spread
from trueloop.ecosystems.faults.dialects import dialect_of
from trueloop.experiments.reach import Reach, measure_reach
from trueloop.experiments.scenario import Outcome, Scenario
from trueloop.experiments.trials import Fate, try_faults

_FAULTS_IF_SUSPECT, _FAULTS_OTHERWISE = 80, 16
_SECONDS = 60
"""For each pass over the faults."""
_MOST_FILES = 300
_WORD = re.compile(r"[A-Za-z\d]+")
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
    product = _nearest_first(
        filter(dialect_of, change.product_in(change.snapshot).paths()), [*change.edited, *change.files]
    )
    if not (asked and product):
        return Power()
    before = _reach(runs, old, product[:_MOST_FILES], only=asked)
    reached = sorted({path for path, _ in before.lines_of(asked)})
    if not reached:
        return Power()
    after = _reach(runs, new, reached)
    faults = _in_order(before, after, suspects or asked, asked, names)
    chosen = faults[: _FAULTS_IF_SUSPECT if suspects else _FAULTS_OTHERWISE]
    by_old = functools.partial(try_faults, runs.runner, before, seconds=_SECONDS, among=asked, first=suspects)
    by_new = functools.partial(try_faults, runs.runner, after, seconds=_SECONDS)

    trials = by_old(chosen)
    twin = _twins(before, after)
    caught = [trial.fault for trial in trials if trial.fate is Fate.CAUGHT]
    again = by_new([twin(fault) for fault in caught], among=new.edited)
    missed = [fault for fault, trial in zip(caught, again, strict=True) if trial.fate in _LOST]
    # A test with random inputs may have caught it by luck.
    confirmed = [trial for trial in by_old(missed) if trial.fate is Fate.CAUGHT]
    by_all = by_new([twin(trial.fault) for trial in confirmed], first=new.edited)
    lost = {
        LostFault(now.fault.path, now.fault.line, _words(was.fault, before, runs), now.fate not in _LOST): was.caught_by
        for was, now in zip(confirmed, by_all, strict=True)
        if set(now.caught_by).isdisjoint(new.edited)
    }
    all_tried = all(trial.fate is not Fate.UNTRIED for trial in (*trials, *again))
    return Power(
        caught=sum(trial.fate in (Fate.CAUGHT, *_LOST) for trial in again),
        lost=lost,
        exhaustive=all_tried and len(chosen) == len(faults) and len(product) <= _MOST_FILES,
    )


def _words(fault: Fault, reach: Reach, runs: VerdictRuns) -> str:
    return edit_without_keys(fault.edit, reach.outlines[fault.path].source, fault.line, runs.runner.masked)


def _nearest_first(paths: Iterable[str], changed: Iterable[str]) -> list[str]:
    """By the words that a path shares with the changed ones, as `cart.py` does with `test_cart.py`."""
    words = {word for path in changed for word in _WORD.findall(path)}
    return sorted(paths, key=lambda path: -len(words.intersection(_WORD.findall(path))))


def _reach(runs: VerdictRuns, version: Version, paths: Collection[str], only: Collection[str] = ()) -> Reach:
    """Some runners say only which file or package reaches a line, so the run is narrowed where it can be."""
    cases = {run.name: [test.case for test in run.tests if test.case in only] for run in version.outcome.checks}
    checks = [name for name in runs.frozen.test_checks if cases.get(name) or not only]
    narrowed = {name: cases[name] for name in checks if only and runs.can_narrow(name, cases[name])}
    scenario = Scenario(version.snapshot, checks or runs.frozen.test_checks, only=narrowed)
    return measure_reach(runs.runner, scenario, dict.fromkeys(paths), version.outcome)


def _in_order(
    before: Reach, after: Reach, suspects: Collection[str], asked: Collection[str], names: Collection[str]
) -> list[Fault]:
    """Likeliest to be lost first: where fewest tests are left, and in the functions that the edits name."""
    outlines = before.outlines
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


def _twins(before: Reach, after: Reach) -> Callable[[Fault], Fault]:
    """Where tests live in a product file, a fault lies elsewhere in it once they are edited."""
    twins: dict[Fault, Fault] = {}
    for path, outline in after.outlines.items():
        if outline.source != before.outlines[path].source:
            sides = (before.outlines[path], outline)
            twins.update(zip(*(faults_in(side, range(len(side.source))) for side in sides), strict=False))
    return lambda fault: twins.get(fault, fault)

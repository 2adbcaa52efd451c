"""The experiments of `--prove`. They observe, and `decide` says what level of proof their facts come to.

One run has the work's tests on the old code, and one has probes in the changed lines. Faults are then planted there.
"""

import functools
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from trueloop.contracts.edits import with_tests_of
from trueloop.contracts.gate.change import Change
from trueloop.contracts.gate.facts import ProofFacts
from trueloop.contracts.gate.keys import edit_without_keys
from trueloop.contracts.gate.proof import FaultCounts, Gap, Proving
from trueloop.contracts.gate.runs import VerdictRuns
from trueloop.contracts.gate.showing import Shown, start_of, tests_showing
from trueloop.core.changes import FileChange
from trueloop.core.patterns import below
from trueloop.core.results import Status, container_of
from trueloop.core.secrets import redact
from trueloop.core.text import clip, counted, listed
from trueloop.ecosystems.faults import Statement, faults_in, outline_of, spread
from trueloop.ecosystems.faults.behaviour import differs_in_comments_only, is_for_people
from trueloop.ecosystems.faults.difference import Difference, difference
from trueloop.ecosystems.faults.outline import is_generated
from trueloop.ecosystems.syntax import text
from trueloop.experiments.reach import Reach, measure_reach
from trueloop.experiments.scenario import Outcome, Scenario
from trueloop.experiments.together import both
from trueloop.experiments.trials import Fate, Trial, try_faults
from trueloop.workcopy.work_copies import WorkCopies

_LEAST_SECONDS, _RUNS_OF_THE_TESTS = 60, 3
_SECONDS_WORTH_A_SECOND_STAGE = 1
_DIFF_BYTES = 200_000
_RUNS_TO_RULE_OUT_LUCK = 2


@dataclass(frozen=True)
class _Reading:
    """The files of a change that may behave differently."""

    code: dict[str, Difference] = field(default_factory=dict)
    """Those that can have probes and faults."""
    old_functions: set[tuple[str, str]] = field(default_factory=set)
    generated: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)

    @property
    def paths(self) -> list[str]:
        return sorted((*self.code, *self.generated, *self.others))


def prove(work_copies: WorkCopies, runs: VerdictRuns, change: Change, own: Outcome) -> ProofFacts:
    """`own` is a run of the work as it is."""
    asked, masked = runs.frozen.terms.proving, runs.runner.masked
    reading = _read(_product_files(work_copies, runs, change))
    if not reading.paths:
        return ProofFacts(asked, needed=False)
    seconds = _seconds_for_faults(runs, own)
    showing = functools.partial(tests_showing, work_copies.store, runs, change, own)
    shown, reach, trials = _search(runs, change, own, reading, showing, seconds)
    shown = _without_luck(_reaching(shown, reach, reading), trials, showing)
    gaps = (_without_keys(gap, reach, masked) for gap in _gaps(reading, reach, trials))
    return ProofFacts(
        asked,
        shown_by=shown.tests,
        by_name_only=shown.by_name_only.issuperset(shown.tests),
        never_run=tuple(_functions_never_run(reading, reach, new_only=asked is Proving.CHANGE)),
        gaps=tuple(sorted(gaps, key=lambda gap: (gap.path, gap.line))),
        faults=_counts(trials),
        plain_faults=_counts(t for t in trials if not t.fault.is_subtle and t.fate is not Fate.INVALID),
        left_out=tuple(_left_out(reading, reach, trials, seconds)),
        proved_lines=_proved_lines(reading, reach, trials),
        diff=_diff(work_copies, runs, change, reading.paths),
    )


def _seconds_for_faults(runs: VerdictRuns, own: Outcome) -> float:
    bare = sum(run.seconds for run in own.checks if run.name in runs.frozen.test_checks)
    return runs.frozen.contract.prove_seconds or max(_LEAST_SECONDS, _RUNS_OF_THE_TESTS * bare)


def _search(
    runs: VerdictRuns, change: Change, own: Outcome, reading: _Reading, showing: Callable[[], Shown], seconds: float
) -> tuple[Shown, Reach, list[Trial]]:
    """Make the runs: first with the tests that are near the change, and then for what those miss with the others."""
    runner, flaky = runs.runner, set(runs.frozen.flaky)
    lines = {path: found.lines for path, found in reading.code.items()}
    whole = Scenario(change.snapshot, runs.frozen.test_checks)
    near = _near_the_change(whole, own, runs, change)
    shown, reach = both(runner, showing, lambda: measure_reach(runner, near, lines, own))
    faults = spread(fault for path, outline in reach.outlines.items() for fault in faults_in(outline, lines[path]))
    began = time.monotonic()
    trials = try_faults(runner, reach, faults, seconds=seconds, among=reach.tests.keys() - flaky, first=shown.tests)
    left = seconds - (time.monotonic() - began)
    if near is whole or not any(_gaps(reading, reach, trials)):
        return shown, reach, trials
    wider = measure_reach(runner, whole, lines, own)
    unnoticed = [trial.fault for trial in trials if trial.fate in (Fate.MISSED, Fate.NOT_RUN)]
    again = try_faults(runner, wider, unnoticed, seconds=left, among=wider.tests.keys() - reach.tests.keys() - flaky)
    merged = {trial.fault: trial for trial in trials}
    for trial in again:  # A gap stays one unless it is seen to close.
        if trial.fate is Fate.CAUGHT or merged[trial.fault].fate is Fate.NOT_RUN:
            merged[trial.fault] = trial
    return shown, reach.joined(wider), list(merged.values())


def _counts(trials: Iterable[Trial]) -> FaultCounts:
    fates = Counter(trial.fate for trial in trials)
    caught = fates[Fate.CAUGHT]
    return FaultCounts(caught + fates[Fate.MISSED], caught, skipped=fates[Fate.INVALID] + fates[Fate.UNTRIED])


def _without_keys(gap: Gap, reach: Reach, masked: Sequence[str]) -> Gap:
    return replace(gap, edit=edit_without_keys(gap.edit, reach.outlines[gap.path].source, gap.line, masked))


def _near_the_change(whole: Scenario, own: Outcome, runs: VerdictRuns, change: Change) -> Scenario:
    """The files with its new or edited tests, if the others are slow. Those then run only to close a gap."""
    frozen, changed = runs.frozen, set(below(runs.frozen.contract.root, change.of_the_tests))
    tests = [test for test in own.tests if test.passed and test.family in whole.checks]
    files = changed | {container_of(test.case) for test in tests if frozen.statuses.get(test.case) is not Status.PASSED}
    only: dict[str, list[str]] = {}
    for test in tests:
        if container_of(test.case) in files:
            only.setdefault(test.family, []).append(test.case)
    spared = sum(test.seconds for test in tests if container_of(test.case) not in files)
    is_worth_it = only and spared > _SECONDS_WORTH_A_SECOND_STAGE
    return replace(whole, checks=tuple(only), only=only, exactly=True) if is_worth_it else whole


def _product_files(work_copies: WorkCopies, runs: VerdictRuns, change: Change) -> list[FileChange]:
    """A file such as pyproject.toml is among them if more than its settings for tests has changed."""
    terms, store = runs.frozen.terms, work_copies.store
    mixed = {path for path, restored in change.harness.items() if restored != change.files[path].before}
    left = {terms.path, *change.of_the_tests}.difference(mixed)
    edits = [edit for edit in store.edits(start_of(terms), change.snapshot) if edit.path not in left]
    names = {edit.path: next(iter(below(terms.contract.root, [edit.path])), edit.path) for edit in edits}
    return store.changes([edit for edit in edits if not is_for_people(names[edit.path])])


def _read(files: Sequence[FileChange]) -> _Reading:
    reading = _Reading()
    for file in files:
        path = file.path
        before, after = (outline_of(path, source or b"") for source in (file.before, file.after))
        if is_generated(path, file.after or b""):
            reading.generated.append(path)
        elif not after:
            without_tests = (with_tests_of(path, source, None) for source in (file.before, file.after))
            reading.others.extend([] if differs_in_comments_only(FileChange(path, *without_tests)) else [path])
        elif found := difference(before, after):
            reading.code[path] = found
            reading.old_functions.update((path, each.function) for each in (before.statements if before else ()))
    return reading


def _changed(reading: _Reading) -> Iterator[tuple[str, Statement, list[int]]]:
    for path, found in reading.code.items():
        yield from ((path, statement, lines) for statement, lines in found.statements.items())


def _reaching(shown: Shown, reach: Reach, reading: _Reading) -> Shown:
    """Less the tests that only share a file with one that uses a new name."""
    running = {test for path, statement, _ in _changed(reading) for test in reach.of(path, statement.number).tests}
    kept = tuple(test for test in shown.tests if test in running or test not in shown.by_name_only)
    return replace(shown, tests=kept or shown.tests)


def _without_luck(shown: Shown, trials: Sequence[Trial], showing: Callable[[Sequence[str]], Shown]) -> Shown:
    """A flaky test may have failed on the old code by chance. One that has caught a fault is known to be steady."""
    steady = {test for trial in trials for test in trial.caught_by}.union(shown.by_name_only)
    for _ in range(_RUNS_TO_RULE_OUT_LUCK):
        if shown.tests and steady.isdisjoint(shown.tests):
            shown = showing(shown.tests)
    return shown


def _gaps(reading: _Reading, reach: Reach, trials: Sequence[Trial]) -> Iterator[Gap]:
    for path, statement, lines in _changed(reading):
        if not reach.of(path, statement.number):
            code = clip(text(statement.node).partition("\n")[0].strip(), 80)
            yield Gap(path, lines[0], "not_run", f"any edit of `{code}`")
    missed = (trial.fault for trial in trials if trial.fate is Fate.MISSED)
    yield from (Gap(fault.path, fault.line, "not_noticed", fault.edit) for fault in missed)


def _functions_never_run(reading: _Reading, reach: Reach, *, new_only: bool) -> Iterator[tuple[str, int, str]]:
    """The path, line and name of each function of which no changed statement runs."""
    functions: dict[tuple[str, str], list[Statement]] = {}
    for path, statement, _ in _changed(reading):
        if statement.function and not (new_only and (path, statement.function) in reading.old_functions):
            functions.setdefault((path, statement.function), []).append(statement)
    for (path, name), statements in functions.items():
        if not any(reach.of(path, statement.number) for statement in statements):
            first = statements[0]
            yield path, (first.parent or first).line, name if new_only else f"the change to {name}"


def _proved_lines(reading: _Reading, reach: Reach, trials: Sequence[Trial]) -> Mapping[str, tuple[int, ...]]:
    """That a line runs as its file loads proves nothing, so there a fault has to be caught."""
    caught = {(trial.fault.path, trial.fault.line) for trial in trials if trial.fate is Fate.CAUGHT}
    open_ = {(t.fault.path, t.fault.line) for t in trials if t.fate not in (Fate.CAUGHT, Fate.INVALID)}
    run: set[tuple[str, int]] = set()
    for path, statement, lines in _changed(reading):
        places = {(path, line) for line in lines}
        if not reach.of(path, statement.number):
            open_ |= places
        elif not statement.at_load:
            run |= places
    proved: dict[str, list[int]] = {}
    for path, line in sorted((run | caught) - open_):
        proved.setdefault(path, []).append(line)
    return {path: tuple(lines) for path, lines in proved.items()}


def _left_out(reading: _Reading, reach: Reach, trials: Sequence[Trial], seconds: float) -> Iterator[str]:
    if reading.others:
        languages = "only Python, JavaScript, TypeScript and Go are followed line by line"
        yield f"no fault was planted in {listed(reading.others, 3)}: {languages}"
    if reading.generated:
        yield f"no fault was planted in generated code: {listed(reading.generated, 3)}"
    if untried := sum(trial.fate is Fate.UNTRIED for trial in trials):
        why = f"the {seconds:.0f} s of `prove_seconds` ran out, or their tests fail when run alone"
        yield f"{untried} of {counted(len(trials), 'fault')} were not tried: {why}"
    if reach.disturbed:
        yield f"it is not known which lines these run, as they fail with probes: {listed(sorted(reach.disturbed), 3)}"


def _diff(work_copies: WorkCopies, runs: VerdictRuns, change: Change, paths: Sequence[str]) -> str:
    store, start = work_copies.store, start_of(runs.frozen.terms)
    diff = redact(store.diff(start, store.graft(start, change.snapshot, paths)), runs.runner.masked)
    whole = diff.encode(errors="replace")
    return diff if len(whole) <= _DIFF_BYTES else whole[:_DIFF_BYTES].rpartition(b"\n")[0].decode(errors="replace")

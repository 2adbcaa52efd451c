"""Which tests run which statements, found by one run with probes in the code."""

import dataclasses
import functools
import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from trueloop.core.results import SEPARATOR, Result, Status, container_of
from trueloop.ecosystems.faults import Outline, Statement, outline_of
from trueloop.ecosystems.faults.probes import hits_in, probe_for, with_probes
from trueloop.ecosystems.invocation import Order
from trueloop.ecosystems.reports.place import Place
from trueloop.experiments.bench import Bench
from trueloop.experiments.checks import CheckRun
from trueloop.experiments.runner import Runner
from trueloop.experiments.scenario import Outcome, Scenario
from trueloop.experiments.together import most_at_once

Line = tuple[str, int]
"""A path from the top of the repository, and a line's number."""
_Probe = tuple[str, int]
"""A path, and a statement's number."""

_PYTEST_PHASE = re.compile(r" \((?:setup|call|teardown)\)$")


@dataclass(frozen=True)
class Reached:
    """Who runs one statement."""

    tests: frozenset[str] = frozenset()
    by_all: bool = False
    """It runs outside any one test, as on import, so every test may depend on it."""

    def __bool__(self) -> bool:
        return self.by_all or bool(self.tests)


@dataclass(frozen=True)
class Reach:
    scenario: Scenario
    """It is `apart` if the tests were seen to pass so."""
    outlines: Mapping[str, Outline]
    tests: Mapping[str, Result]
    """The green tests, and the green checks that have only an exit code. No other counts."""
    seconds: Mapping[str, float]
    """Of each check, without probes."""
    statements: Mapping[_Probe, Reached] = field(default_factory=dict)
    needs_setup: bool = False
    """The tests run what the setup command makes of the code."""
    disturbed: frozenset[str] = frozenset()
    """Tests that fail with probes in the code. They are taken to reach whatever no other test does."""

    def of(self, path: str, statement: int) -> Reached:
        return self.statements.get((path, statement), Reached())

    def tests_at(self, line: Line) -> frozenset[str]:
        found = self._by_line.get(line, ())
        if any(reached.by_all for reached in found):
            return frozenset(self.tests)
        return frozenset().union(*(reached.tests for reached in found))

    def joined(self, other: "Reach") -> "Reach":
        """With what more tests were found to reach."""
        statements = {**self.statements, **{key: each or self.of(*key) for key, each in other.statements.items()}}
        return dataclasses.replace(self, statements=statements, disturbed=self.disturbed | other.disturbed)

    def lines_of(self, tests: Collection[str]) -> set[Line]:
        """What these tests run themselves, as opposed to what runs as its file loads."""
        wanted = set(tests)
        return {
            (path, line)
            for (path, number), reached in self.statements.items()
            if not self.outlines[path].statements[number].at_load and not wanted.isdisjoint(reached.tests)
            for line in self.outlines[path].statements[number].lines
        }

    @functools.cached_property
    def _by_line(self) -> dict[Line, list[Reached]]:
        lines: dict[Line, list[Reached]] = {}
        for (path, number), reached in self.statements.items():
            for line in self.outlines[path].statements[number].lines:
                lines.setdefault((path, line), []).append(reached)
        return lines


def measure_reach(
    runner: Runner, scenario: Scenario, lines: Mapping[str, Collection[int] | None], clean: Outcome
) -> Reach:
    """`lines` has None for a whole file. `clean` is a run of the scenario as it is.

    The run is tried apart first. If the tests need the machine's network, it is made again with that.
    """
    sources = runner.read(scenario, lines)
    outlines = {each.path: each for each in map(outline_of, sources, sources.values()) if each}
    runs = [run for run in clean.checks if run.name in scenario.checks]
    only = {name: set(cases) for name, cases in scenario.only.items()}
    reach = Reach(
        dataclasses.replace(scenario, apart=most_at_once(runner) > 1),
        outlines,
        tests={
            test.case: test
            for run in runs
            for test in _green(run)
            if run.name not in only or test.case in only[run.name]
        },
        seconds={run.name: run.seconds for run in runs},
    )
    wanted = {path: _statements_at(outline, lines[path]) for path, outline in outlines.items()}
    if not (any(wanted.values()) and reach.tests):
        return reach
    found = _probe(runner, reach, wanted)
    if found.disturbed:  # Or a flaky test has just failed.
        again = _probe(runner, dataclasses.replace(reach, scenario=scenario), wanted)
        if again.disturbed != found.disturbed:
            found = dataclasses.replace(again, disturbed=again.disturbed & found.disturbed)
    unseen = Reached(found.disturbed)
    return dataclasses.replace(found, statements={key: each or unseen for key, each in found.statements.items()})


def green_ids(run: CheckRun) -> set[str]:
    """As `Reach.tests` may spell them: a test that an earlier check runs too has its check's name before it."""
    return {case for test in _green(run) for case in (test.case, f"{run.name}: {test.case}")}


def _green(run: CheckRun) -> list[Result]:
    whole = [Result(run.name, Status.PASSED, family=run.name, seconds=run.seconds)] if run.succeeded else []
    return [test for test in run.tests if test.passed] if run.tests else whole


def _statements_at(outline: Outline, lines: Collection[int] | None) -> list[Statement]:
    loud = (statement for statement in outline.statements if not statement.quiet)
    return [each for each in loud if lines is None or any(line in lines for line in each.lines)]


def _probe(runner: Runner, reach: Reach, wanted: Mapping[str, list[Statement]]) -> Reach:
    outlines = reach.outlines
    probes = {(path, each.number): probe_for(each, outlines[path]) for path in wanted for each in wanted[path]}
    with runner.bench(reach.scenario) as bench:
        bench.set_up()
        for number, (path, outline) in enumerate(outlines.items()):
            if chosen := set(filter(None, (probes[path, each.number] for each in wanted[path]))):
                bench.write(path, with_probes(outline, chosen, number=number, log=bench.run_dir.exchange / "probes"))
        hits, disturbed = _run(bench, reach)
        needs_setup = bool(runner.settings.setup) and not hits
        if needs_setup:
            bench.set_up()
            hits, disturbed = _run(bench, reach)
    statements = {
        (path, number): hits.get((path, probe.number), Reached()) if probe else Reached(by_all=True)
        for (path, number), probe in probes.items()
    }
    return dataclasses.replace(reach, statements=statements, needs_setup=needs_setup, disturbed=frozenset(disturbed))


def _run(bench: Bench, reach: Reach) -> tuple[dict[_Probe, Reached], set[str]]:
    """Who ran each probe, and the tests that did not pass."""
    log, paths = bench.run_dir.exchange / "probes", list(reach.outlines)
    marks: dict[_Probe, list[frozenset[str] | None]] = {}
    disturbed: set[str] = set()
    for name in dict.fromkeys(test.family for test in reach.tests.values()):
        log.unlink(missing_ok=True)
        log.touch()
        only = reach.scenario.only.get(name, ())
        run = bench.run(name, only, order=Order(only if reach.scenario.exactly else (), marks=True))
        tests = [case for case, test in reach.tests.items() if test.family == name]
        renamed = set(tests).difference(test.case for test in run.tests) if run.succeeded else ()
        disturbed.update(set(tests).difference(green_ids(run), renamed))
        tests_marked = functools.cache(_Marks(bench, name, tests).tests)
        for file, number, mark in hits_in(log.read_text(errors="replace") if log.is_file() else ""):
            if file < len(paths) and number < len(reach.outlines[paths[file]].statements):
                marks.setdefault((paths[file], number), []).append(tests_marked(mark))
    return {probe: _reached(reach.outlines[probe[0]], probe[1], found) for probe, found in marks.items()}, disturbed


def _reached(outline: Outline, number: int, marks: Iterable[frozenset[str] | None]) -> Reached:
    """Python loads a module once, under whichever test imports it first."""
    known = list(marks)
    loads_once = outline.statements[number].at_load and outline.path.endswith(".py")
    return Reached(frozenset().union(*filter(None, known)), by_all=loads_once or None in known)


class _Marks:
    """From what a probe says of the test that is running, to the ids of one check's tests."""

    def __init__(self, bench: Bench, check: str, tests: Collection[str]) -> None:
        run_dir = bench.run_dir
        self._place = Place(run_dir.folder / run_dir.root, run_dir.seen_at / run_dir.root)
        self._ids = {test.removeprefix(f"{check}: "): test for test in tests}
        self._containers: dict[str, set[str]] = {}
        for name, test in self._ids.items():
            self._containers.setdefault(container_of(name), set()).add(test)

    def tests(self, mark: str) -> frozenset[str] | None:
        """None if no test was running. A mark that fits no test could be any one's."""
        mark = _PYTEST_PHASE.sub("", mark)
        if mark in self._ids:
            return frozenset([self._ids[mark]])
        if not mark:  # Only our hooks for Python mark every test.
            return None if any(".py::" in name for name in self._ids) else frozenset(self._ids.values())
        container = self._place.path(container_of(mark))
        found = self._containers.get(container) or self._in_package(container)
        if SEPARATOR in mark and found:  # A test that is not green, or whose parameters are spelled otherwise.
            stem = mark.partition("[")[0]
            return frozenset(test for test in found if test.partition("[")[0].endswith(stem))
        if SEPARATOR in mark and self._place.holds(container) and any(map(self._place.holds, self._containers)):
            return frozenset()
        return frozenset(found or self._ids.values())

    def _in_package(self, folder: str) -> set[str]:
        """Go names a package by its import path, which ends with its folder."""
        if self._place.holds(folder):
            return set()
        matching = [name for name in self._containers if folder == "." or name.endswith(posixpath.join("/", folder))]
        return self._containers[min(matching, key=len)] if matching else set()

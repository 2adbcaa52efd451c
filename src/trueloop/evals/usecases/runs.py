"""A run of a suite, as the ledger holds it."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from trueloop.core.errors import InputError
from trueloop.core.text import counted
from trueloop.evals.analysis.collapse import collapse
from trueloop.evals.analysis.figures import SCORE, Figure, Formula, Reading, read_all
from trueloop.evals.analysis.guards import GuardReport, against_bound, formula_of, formulas_of, measured_guards
from trueloop.evals.analysis.summary import Summary, Tally
from trueloop.evals.records import CAP, NOTE, RUN, SUMMARY, RunStart, is_suite_run
from trueloop.evals.reports.records import RunOverview
from trueloop.evals.scorers.classes import confusion
from trueloop.evals.spec.version import SuiteVersion
from trueloop.evals.usecases import stored_suites
from trueloop.evals.usecases.results import StoredResults
from trueloop.ledger import Entry, Home, Lifecycle


class StoredRun(StoredResults):
    def __init__(self, home: Home, entry: Entry, summary: Summary | None = None) -> None:
        """Whoever has just finished the run has its `summary` at hand."""
        if not is_suite_run(entry):
            what = f"holds the test results of a part of {entry.parent}" if entry.parent else f"is a {entry.kind}"
            raise InputError(f"{entry.id} {what}, and this takes a run of a suite; `trueloop list --kind run` has them")
        super().__init__(home, entry)
        self.start = RUN.load(entry.data)
        self.suite = stored_suites.suite_from(self.start.suite)
        self.path = Path(entry.project, entry.subject)
        self._final_summary = summary

    @classmethod
    def named(cls, home: Home, name: str) -> Self:
        return cls(home, home.ledger.entry(name))

    @cached_property
    def suite_version(self) -> SuiteVersion:
        """The cases that it was to run, with their secrets masked."""
        return stored_suites.restore(self.home.ledger, self.start)

    @cached_property
    def summary(self) -> Summary:
        final = self._final_summary or self.home.ledger.read_last(self.id, SUMMARY)
        return final or Tally(self.results(), self.suite_version.cases.groups).summary()

    @property
    def case_ids(self) -> Collection[str]:
        return self.suite_version.cases

    def document(self, case: str) -> Mapping[str, Any]:
        return self.suite_version.cases.document(case)

    @property
    def missing(self) -> int:
        """Trials that were planned and have no result. A campaign's search may make more than were planned."""
        return max(0, self.start.selected * self.suite.repeats - self.summary.trials)

    def reaches(self, min_score: float | None = None) -> bool:
        bar = self.suite.min_score if min_score is None else min_score
        return not self.missing and self.summary.score >= bar and all(guard.holds for guard in self.guards)

    @property
    def formulas(self) -> dict[str, Formula]:
        return formulas_of(self.suite.improve, self.summary.metrics)

    @cached_property
    def figures(self) -> dict[str, Figure]:
        formulas = list(self.formulas.values())
        readings = read_all(formulas, self.results()) if formulas else []
        return {each.formula.name: each.figure(self.suite_version.cases.groups) for each in readings}

    @cached_property
    def guards(self) -> list[GuardReport]:
        """A guard against a rise or a fall needs two runs, and is left to `compare`."""
        bounded = [guard for guard in measured_guards(self.suite.improve) if guard.bound is not None]
        formulas = [formula_of(guard, self.summary.metrics) for guard in bounded]
        return list(map(against_bound, bounded, read_all(formulas, self.results()))) if bounded else []

    @cached_property
    def ranked_figure(self) -> Reading:
        """What makes one run better than another: the suite's objective, or else the score."""
        objective = self.suite.improve and self.suite.improve.objective
        formula = self.formulas.get(objective.label) if objective else None
        return (formula or Formula(SCORE, SCORE, more_is_better=True)).read(self.results())

    @property
    def cap_note(self) -> str:
        """Why it stands stopped at its cap on spending, if it does."""
        cap = self.home.ledger.read_last(self.id, CAP)
        return f"{cap.stopped_by}; `trueloop eval --resume --usd DOLLARS` goes on" if cap and cap.stopped_by else ""

    def with_its_matrix(self) -> list["StoredRun"]:
        """The runs that were begun together with it, in their order. With no matrix, itself alone."""
        place = self.start.matrix
        if not place:
            return [self]
        entries = runs_of(self.home, self.path).entries()
        own = [entry for entry in entries if entry.data.get("matrix", {}).get("id") == place.id]
        return [StoredRun(self.home, entry) for entry in sorted(own, key=lambda entry: entry.data["matrix"]["number"])]

    @property
    def diff(self) -> str:
        """The changes that were not committed when it ran."""
        source = self.start.source
        return self.home.ledger.blob(source.diff).decode() if source and source.diff else ""

    def notes(self) -> list[str]:
        start, bar = self.start, self.suite.min_score
        notes = [*self.home.ledger.read(self.id, NOTE), *filter(None, [self.cap_note])]
        if self.summary.score < 1:
            notes += filter(None, [collapse(self.results(), self.summary.cases, self.document)])
        if self.suite.matrix:
            notes.append("the suite was run as it is written, without its matrix")
        if start.selected < start.size:
            notes.append(f"only {start.selected:,} of the suite's {start.size:,} cases were chosen")
        if self.missing:
            notes.append(f"{counted(self.missing, 'trial')} not run; the score is of the others")
        if start.frozen and bar < start.frozen.min_score:
            notes.append(f"the bar of {bar:g} is below the frozen suite's, which is {start.frozen.min_score:g}")
        if start.frozen and start.frozen.approval:
            approval = start.frozen.approval
            changes = "; ".join(approval.changes)
            notes.append(f"{approval.by} approved version {approval.number} of the frozen suite: {changes}")
        return notes

    def report(self) -> RunOverview:
        start, values = self.start, {name: figure.value for name, figure in self.figures.items()}
        return replace(
            super().report(),
            name=self.suite.name,
            label=start.label,
            version=start.version,
            frozen=start.frozen,
            commit=start.source.commit if start.source else None,
            rescored=start.rescored,
            min_score=self.suite.min_score,
            missing=self.missing,
            notes=self.notes(),
            figures=values,
            figure_intervals={name: figure.interval for name, figure in self.figures.items() if figure.interval},
            guards=self.guards,
            confusion=confusion(values),
        )


def results_of(home: Home, entry: Entry) -> StoredResults:
    """A run of a suite, or else the tests that the entry holds."""
    return StoredRun(home, entry) if is_suite_run(entry) else StoredResults(home, entry)


def runs_of(home: Home, path: Path) -> Lifecycle[RunStart]:
    """The runs of the suite at `path`."""
    return Lifecycle(home, RUN, *stored_suites.place_of(path))


def finish(home: Home, entry: Entry, summary: Summary) -> StoredRun:
    """Ends the run as passed or failed, or as stopped if it lacks trials."""
    run = StoredRun(home, entry, summary)
    home.ledger.write(entry.id, SUMMARY, summary, key="final")
    state = "stopped" if run.missing else "passed" if run.reaches() else "failed"
    lifecycle = Lifecycle(home, RUN, entry.project, entry.subject, entry.parent)
    return StoredRun(home, lifecycle.finish(entry, state), summary)


def stop(home: Home, entry: Entry) -> None:
    """Stops a run that may go on later, and so has no final summary."""
    Lifecycle(home, RUN, entry.project, entry.subject, entry.parent).finish(entry, "stopped")

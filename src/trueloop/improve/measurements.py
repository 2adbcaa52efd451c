"""The scores and guarded figures of each version of the system, on the cases of the search."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from trueloop.core.errors import InputError
from trueloop.core.results import Result
from trueloop.core.text import decode
from trueloop.evals.analysis.collapse import collapse
from trueloop.evals.analysis.figures import SCORE, Formula, Part, Reading, amounts, read_all, reported_by
from trueloop.evals.analysis.guards import formula_of, formulas_of, with_score_guarded
from trueloop.evals.spec.fit import unknown_figure
from trueloop.evals.spec.improve import SIZE, Measure
from trueloop.evals.spec.version import SuiteVersion
from trueloop.improve.bounds import Bounds, matching
from trueloop.improve.history import CampaignHistory
from trueloop.improve.pareto import Performance
from trueloop.improve.records import START, Candidate, RunKey
from trueloop.improve.runner import CaseRunner
from trueloop.improve.scoreboard import Item, Scoreboard
from trueloop.improve.splits import SEARCHED
from trueloop.improve.systems import improve_block
from trueloop.workcopy.git import Store


class Measurements:
    def __init__(
        self, runner: CaseRunner, store: Store, bounds: Bounds, suite_version: SuiteVersion, history: CampaignHistory
    ) -> None:
        self._runner, self._store, self._bounds, self._terms = runner, store, bounds, history.terms
        self._spec, self._repeats = with_score_guarded(improve_block(suite_version)), suite_version.suite.repeats
        self.guards, self.objective, self.stages = self._spec.guards, self._spec.objective, suite_version.suite.stages
        self._document = suite_version.cases.document
        searched = (name for name in suite_version.cases if history.terms.splits[name] in SEARCHED)
        cases = [suite_version.cases.document(name) for name in searched]
        self.train = {case["id"]: case for case in cases if case["split"] == "train"}
        """The only cases that a proposer may see, by id."""
        self.board = Scoreboard({case["id"]: _item(case) for case in cases}, self._run)
        self.families: dict[str, list[str]] = {}
        for case, item in sorted(self.board.items.items(), key=lambda pair: pair[1].family):
            self.families.setdefault(item.family, []).append(case)
        self._recalled: set[str] = set()
        self.recall(history.terms.start)
        for candidate in history.candidates.values():
            if candidate.accepted and candidate.parent:
                self.recall(candidate.snapshot)
                self.board.adopt(candidate.snapshot, history.candidates[candidate.parent].snapshot)

    def baseline(self) -> Candidate:
        """Score the system as it is. Every case runs at least twice, to learn which ones waver."""
        snapshot, cases = self._terms.start, list(self.board.items)
        self.board.at_least(1, snapshot, cases)
        self._require_figures()
        self.board.at_least(max(2, self._repeats), snapshot, cases)
        return Candidate(
            START,
            "start",
            0,
            snapshot,
            profile=self.performance(snapshot),
            guards=self.guard_values(snapshot),
            best=True,
            collapse=self.collapse(snapshot),
            case_runs=self._runner.case_runs,
        )

    def results(self, snapshot: str) -> Mapping[str, list[Result]]:
        return self._runner.results(RunKey(snapshot))

    def recall(self, snapshot: str) -> None:
        """Put a system's stored trials on the scoreboard, so that a resumed campaign does not run them again."""
        if snapshot not in self._recalled:
            self._recalled.add(snapshot)
            for case, trials in self.results(snapshot).items():
                for result in trials:
                    self.board.note(snapshot, case, result.score)

    def performance(self, snapshot: str) -> Performance:
        board, means = self.board, self.board.means(snapshot)
        firsts = [amounts(trials[0]) for trials in self.results(snapshot).values() if trials]
        usd, seconds = (math.fsum(each.get(name, 0) for each in firsts) / len(firsts) for name in ("usd", "seconds"))
        families = {name: board.mean(means, own) for name, own in self.families.items()}
        objective = self.reading(self.objective, snapshot).value if self.objective else None
        return Performance(board.mean(means), families, usd, seconds, objective)

    def train_figures(self, snapshot: str) -> list[Reading]:
        """Every figure of one system, on the train cases. A proposer would steer by those of the others."""
        formulas = {SCORE: Formula(SCORE, SCORE)} | formulas_of(self._spec, self._reported)
        trials = (result for result in self._trials(snapshot) if result.case in self.train)
        sizes = (each for each in (self.objective, *self.guards) if each and each.metric == SIZE)
        return [*read_all(list(formulas.values()), trials), *(self.reading(each, snapshot) for each in sizes)]

    def collapse(self, snapshot: str) -> str:
        return collapse(self._trials(snapshot), len(self.board.items), self._document) or ""

    def run(self, snapshot: str, cases: Sequence[str]) -> dict[str, Result]:
        """One more trial of each case, for another figure than the score. Their scores count all the same."""
        results = self._runner.run(RunKey(snapshot), cases)
        for case, result in results.items():
            self.board.note(snapshot, case, result.score)
        return results

    def reading(self, measure: Measure, snapshot: str, before: Reading | None = None) -> Reading:
        """A figure of one system. A case that has not been run on it counts as it did `before`."""
        formula = self.formula(measure)
        if measure.metric == SIZE:
            return Reading(formula, {"": Part(self._size(measure, snapshot), 1)})
        results = self.results(snapshot)
        reading = formula.read(result for trials in results.values() for result in trials)
        return reading.after(before, tried={case for case in results if results[case]}) if before else reading

    def formula(self, measure: Measure) -> Formula:
        return formula_of(measure, self._reported)

    def guard_values(self, snapshot: str) -> dict[str, float]:
        values = {guard.label: self.reading(guard, snapshot).value for guard in self.guards}
        return {name: value for name, value in values.items() if value is not None}

    @functools.cached_property
    def _reported(self) -> set[str]:
        """The names that scorers report. It is first asked for once the starting system has been run."""
        return {name for result in self._trials(self._terms.start) for name in reported_by(result)}

    def _trials(self, snapshot: str) -> list[Result]:
        return [result for trials in self.results(snapshot).values() for result in trials]

    def _require_figures(self) -> None:
        """Refuse a guard or an objective that could never tell one system from another."""
        measured = {name for result in self._trials(self._terms.start) for name in amounts(result)}
        if problem := unknown_figure(self._spec, measured, self._reported):
            raise InputError(problem)
        for measure in filter(None, (self._spec.objective, *self.guards)):
            if not self.reading(measure, self._terms.start).parts:
                raise InputError(f"improve: no train, validation or protected case has a part in {measure.label}")

    def _size(self, measure: Measure, snapshot: str) -> int:
        files = self._store.files(snapshot)
        editable = {path for own in self._bounds.editable(files).values() for path in own}
        chosen = matching(measure.files, self._terms.root, files) if measure.files else editable
        return sum(len(decode(content)) for content in self._store.read(snapshot, chosen).values())

    def _run(self, snapshot: str, cases: Sequence[str]) -> dict[str, float]:
        return {case: result.score for case, result in self._runner.run(RunKey(snapshot), cases).items()}


def _item(case: Mapping[str, Any]) -> Item:
    return Item(case.get("family", ""), case["split"], case.get("weight", 1), case.get("group", ""))

"""What proposers are given in a round: a parent to start from, a brief, and the facts of their task."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from trueloop.agents.loop.engine import Assignment
from trueloop.evals.reports.wording import amount
from trueloop.evals.spec.improve import Improve, Layer
from trueloop.improve import brief, pareto
from trueloop.improve.bounds import Bounds
from trueloop.improve.diagnosis import CaseTrial, Scope, diagnose
from trueloop.improve.diagnosis.sample import excerpt
from trueloop.improve.history import CampaignHistory
from trueloop.improve.measurements import Measurements
from trueloop.improve.registry import Registry
from trueloop.improve.sealing import SealedProject
from trueloop.improve.task import TaskFacts
from trueloop.workcopy.git import Copy
from trueloop.workcopy.sandbox import RunDir

_COSTLIEST = 5


@dataclass(frozen=True, kw_only=True)
class ProposalAssignment(Assignment):
    """An assignment, with what the gates need to know of it."""

    parent: str
    """The name of the candidate that proposers start from."""
    seen: frozenset[str]
    """The cases that they are shown."""
    likely: tuple[str, ...]
    """The families that the first cause in the brief is about."""


@dataclass(frozen=True)
class Assigner:
    project: SealedProject
    spec: Improve
    scope: Scope
    bounds: Bounds
    history: CampaignHistory
    registry: Registry
    measurements: Measurements
    whole_train: bool
    """Proposers get every train case, and so no gain on one counts as evidence."""

    def assignment(self, number: int) -> ProposalAssignment:
        """The same for one round however often it is asked, so that a resumed campaign finds its attempts."""
        history, seed = self.history, f"{self.history.terms.key} {number}"
        performances = {candidate.name: candidate.profile for candidate in history.pareto if candidate.profile}
        parent = history.candidates[pareto.draw(performances, history.best.name, seed)]
        results, train = self.measurements.results(parent.snapshot), self.measurements.train
        trials = [CaseTrial(result, case) for name, case in train.items() for result in results[name][:2]]
        shown = brief.examples_to_show(diagnose(self._bearing(trials, parent.snapshot), self.scope), seed)
        if self.whole_train:
            given = {name: CaseTrial(results[name][0], case) for name, case in train.items()}
        else:
            given = {each.sample.result.case: each.sample for _, examples in shown for each in examples}
        direction = history.directions.get(number - 1)
        standing = brief.Standing(
            figures=self.measurements.train_figures(parent.snapshot),
            costliest=self._costliest(parent.snapshot),
            held=history.changes_in(parent),
            direction=direction.text if direction else "",
            has_all_cases=self.whole_train,
        )
        text = brief.write(self.spec, standing, shown, self.registry)
        facts = TaskFacts(history.id, self._editable(parent.snapshot), list(given.values()), self.registry.records)

        def enter(copy: Copy) -> tuple[RunDir, str]:
            run_dir = self.project.for_proposer(copy, parent.snapshot)
            facts.write(run_dir.exchange, self.project.work_copies.secrets.without_keys)
            return run_dir, text

        likely = tuple(shown[0][0].families[:2]) if shown else ()
        return ProposalAssignment(
            parent.snapshot,
            enter,
            self.project.ignore,
            parent=parent.name,
            seen=frozenset([*given, *standing.costliest]),
            likely=likely,
        )

    def _bearing(self, trials: Sequence[CaseTrial], snapshot: str) -> list[CaseTrial]:
        """Without the failures that, if mended, would do nothing for the objective."""
        if not self.spec.objective:
            return list(trials)
        room = self.measurements.reading(self.spec.objective, snapshot).room
        return [trial for trial in trials if trial.result.passed or trial.result.case in room]

    def _costliest(self, snapshot: str) -> dict[str, str]:
        """A line for each of the few train cases that draw the objective furthest the wrong way."""
        objective, train = self.spec.objective, self.measurements.train
        reading = self.measurements.reading(objective, snapshot) if objective else None
        if not reading or reading.is_share:  # The cases that harm a share are the failures, which are shown anyway.
            return {}
        ranked = sorted(reading.room.intersection(train), key=lambda case: (reading.merit(reading.parts[case]), case))
        inputs = {case: excerpt(train[case].get("input"), 160) for case in ranked[:_COSTLIEST]}
        metric = reading.formula.metric
        return {case: f"{metric} {amount(reading.parts[case].above)}, input {text}" for case, text in inputs.items()}

    def _editable(self, snapshot: str) -> dict[Layer, list[str]]:
        """By layer, relative to the suite's folder."""
        root = f"/{self.history.terms.root}"
        editable = self.bounds.editable(self.project.store.files(snapshot))
        return {layer: [posixpath.relpath(f"/{path}", root) for path in own] for layer, own in editable.items()}

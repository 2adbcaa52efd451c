"""Whether a candidate is better than its parent in the suite's objective, where that is not the score."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from trueloop.core.results import Result, Status
from trueloop.evals.analysis.figures import Part, Reading, amounts, reported_by
from trueloop.evals.spec.improve import SIZE, Objective
from trueloop.improve.deciding import Contest, discounted
from trueloop.improve.measurements import Measurements
from trueloop.improve.racing import Race
from trueloop.improve.rejection import Rejected, RejectionCode
from trueloop.improve.scoreboard import TINY, FigureBoard


def is_raced(objective: Objective, start: Reading) -> bool:
    """Whether the figure differs from trial to trial in most cases."""
    return "seconds" in (objective.metric, *objective.over) or 2 * len(start.wavering) > len(start.parts)


@dataclass(frozen=True)
class ObjectiveContest:
    """One candidate against its parent. All three systems are snapshots."""

    objective: Objective
    measurements: Measurements
    restart: Callable[[], None]
    start: str
    parent: str
    candidate: str

    def improves(self, seen: Collection[str] = (), named: Sequence[str] = (), likely: Collection[str] = ()) -> None:
        """Raises `Rejected`. Afterwards the candidate has been run on every case of the search."""
        measurements, before = self.measurements, self._reading(self.parent)
        scores = Contest(measurements.board, self.parent, self.candidate)
        raced = is_raced(self.objective, self._reading(self.start))
        if self.objective.metric == SIZE:
            self._require_better(before)
        scores.protect()
        if raced:
            unseen = [case for case in before.parts if case not in seen]
            self._race(before).improves(self.parent, self.candidate, unseen or list(before.parts))
        elif self.objective.metric != SIZE:
            self._contest(before, seen, named, likely)
        measurements.board.at_least(1, self.candidate, list(measurements.board.items))
        if not raced:
            self._require_better(before)

    def _require_better(self, before: Reading) -> None:
        old, new = before.value, self.measurements.reading(self.objective, self.candidate, before).value
        if new is None:
            raise Rejected(RejectionCode.BENEFIT, f"{self.objective.label} would have nothing to divide by")
        if old is not None and self.objective.sign * (new - old) <= TINY:
            raise Rejected(RejectionCode.BENEFIT, f"{self.objective.label} would go from {old:.4g} to {new:.4g}")

    def _contest(self, before: Reading, seen: Collection[str], named: Sequence[str], likely: Collection[str]) -> None:
        """The contest that scores have, on how far each case draws the figure."""

        def run(system: str, cases: Sequence[str]) -> dict[str, float]:
            results = self.measurements.run(system, cases)
            return {case: before.merit(_part(results[case], before)) for case in cases}

        # Parts are weighted already, and what protects a case is its score.
        items = {
            case: replace(item, weight=1, split="train" if item.split == "train" else "validation")
            for case, item in self.measurements.board.items.items()
            if self.objective.family in (None, item.family)
        }
        board = FigureBoard(items, run, before.room)
        for system in dict.fromkeys((self.start, self.parent, self.candidate)):
            for case in items:
                for result in self.measurements.results(system)[case]:
                    board.note(system, case, before.merit(_part(result, before)))
        hidden = discounted(board, self.parent, {case for case in seen if case in items})
        contest = Contest(board, self.parent, self.candidate, hidden, self.measurements.stages)
        try:
            contest.improves([case for case in named if case in items], likely)
        except Rejected as rejection:
            raise Rejected(
                rejection.reason, f"in {self.objective.label}, {rejection.message}", rejection.cases
            ) from None

    def _race(self, before: Reading) -> Race:
        def run(system: str, cases: Sequence[str]) -> float:
            results = self.measurements.run(system, cases)
            block = Reading(before.formula, {case: _part(results[case], before) for case in cases})
            return self.objective.sign * (block.value or 0)

        return Race(run, self.restart, self.measurements.stages)

    def _reading(self, snapshot: str) -> Reading:
        return self.measurements.reading(self.objective, snapshot)


def _part(result: Result, before: Reading) -> Part:
    """A trial's part in the figure. One that erred, or fell short with nothing reported, is never a gain."""
    formula, old = before.formula, before.parts.get(result.case, Part(0, 0))
    part = formula.part(result, amounts(result))
    if result.status is Status.ERROR or not (part or result.passed or reported_by(result)):
        return min(old, part or old, key=before.merit)
    return part or Part(0, 0)

"""A campaign as a policy of the loop's engine: what each round is given, how it is judged, and when to stop."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from trueloop.agents.loop.attempt import Attempt
from trueloop.agents.loop.ending import LoopOutcome, StopReason
from trueloop.core.text import counted
from trueloop.evals.spec.improve import Limits
from trueloop.improve.assigning import Assigner, ProposalAssignment
from trueloop.improve.history import CampaignHistory
from trueloop.improve.proposers import EXHAUSTED
from trueloop.improve.runner import CaseRunner, LimitReached
from trueloop.improve.scoreboard import TINY
from trueloop.improve.selection import CandidateSelection
from trueloop.improve.splits import SEARCHED
from trueloop.improve.supervising import Supervisor


@dataclass
class Improving:
    history: CampaignHistory
    limits: Limits
    assigner: Assigner
    selection: CandidateSelection
    runner: CaseRunner
    supervisor: Supervisor | None = None
    _cut_short: StopReason | None = field(default=None, init=False)

    @property
    def rounds_played(self) -> int:
        return self.history.rounds

    def ending(self) -> StopReason | None:
        history, limits = self.history, self.limits
        if reached := self._reached():
            return StopReason(LoopOutcome.DONE, reached)
        if self._cut_short:
            return self._cut_short
        if history.rounds >= limits.rounds:
            return StopReason(LoopOutcome.OUT_OF_ROUNDS, f"the limit of {counted(limits.rounds, 'round')} was reached")
        # A person who resumes a stopped campaign gives it a fresh start.
        marks = [*(each.round for each in history.proposals if each.accepted), *(each.after for each in history.closes)]
        barren = history.rounds - max(marks, default=0)
        if barren >= limits.stalled:
            return StopReason(LoopOutcome.STALLED, f"nothing was accepted in {counted(barren, 'round')}")
        if not self.runner.affords(sum(split in SEARCHED for split in history.terms.splits.values())):
            return StopReason(LoopOutcome.OUT_OF_BUDGET, "what is left of the budget would not cover another candidate")
        return None

    def _reached(self) -> str | None:
        """With an objective, a full score is no reason to stop: it may be where the campaign began."""
        best, objective, enough = self.history.best.profile, self.history.terms.objective, self.limits.score
        assert best
        if objective and not self.assigner.measurements.reading(objective, self.history.best.snapshot).room:
            return f"{objective.label} can {objective.should} no further"
        if best.score >= enough - TINY and (enough < 1 or not objective):
            return f"the score of {enough:g} was reached"
        return None

    def assign(self, number: int) -> ProposalAssignment | StopReason:
        assignment = self.assigner.assignment(number)
        self.runner.stop_systems()
        direction = self.supervisor.direct(self.history, assignment) if self.supervisor else None
        if direction and direction.needs_person:
            return StopReason(LoopOutcome.CONFLICT, direction.needs_person)
        return self.assigner.assignment(number) if direction else assignment

    def judge(self, number: int, assignment: ProposalAssignment, attempts: Sequence[Attempt]) -> None:
        proposing = list(filter(_proposes, attempts))
        if conflict := next((attempt.conflict for attempt in attempts if attempt.conflict), None):
            self._cut_short = StopReason(LoopOutcome.CONFLICT, conflict)
        elif not proposing:
            self._cut_short = StopReason(LoopOutcome.STALLED, "there is nothing more to propose")
        if not proposing:
            self.history.idle_round = number
        try:
            self.selection.judge_round(number, assignment, proposing)
        except LimitReached as limit:
            self._cut_short = limit.ending


def _proposes(attempt: Attempt) -> bool:
    """An attempt with no proposal is judged, and rejected, unless it has run out of ideas or asks for a person."""
    return bool(attempt.reply.get("proposal")) or not (attempt.reply.get(EXHAUSTED) or attempt.conflict)

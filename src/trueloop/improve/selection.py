"""Putting candidates through the gates and into the history: proposals, and the merges and prunings that follow."""

import functools
import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from trueloop.agents.loop.attempt import Attempt
from trueloop.improve.assigning import ProposalAssignment
from trueloop.improve.combining import carry_over
from trueloop.improve.gates import Gates
from trueloop.improve.history import CampaignHistory
from trueloop.improve.listener import CampaignListener
from trueloop.improve.records import CANDIDATES, Candidate
from trueloop.improve.rejection import RejectionCode
from trueloop.improve.runner import CaseRunner, LimitReached
from trueloop.ledger import Ledger
from trueloop.workcopy.git import Conflict
from trueloop.workcopy.work_copies import WorkCopies

Gate = Callable[[Candidate], Candidate]


@dataclass(frozen=True)
class CandidateSelection:
    ledger: Ledger
    work_copies: WorkCopies
    history: CampaignHistory
    gates: Gates
    runner: CaseRunner
    listener: CampaignListener
    stored: Callable[[], None]
    """Is called whenever candidates have been stored."""

    def judge_round(self, number: int, assignment: ProposalAssignment, attempts: Sequence[Attempt]) -> None:
        """Judge a round's proposals. If it raises `LimitReached`, those that were decided before have been stored."""
        gate = functools.partial(self.gates.proposal, seen=assignment.seen, likely=assignment.likely)
        known = len(self.history.candidates)
        try:
            for place, attempt in enumerate(attempts):
                name = f"{number}{string.ascii_lowercase[place]}" if len(attempts) > 1 else str(number)
                draft = Candidate(name, "proposal", number, attempt.snapshot, assignment.parent, attempt=attempt)
                rival = self.history.best
                verdict = self._decide(draft, gate)
                if verdict.accepted and verdict.parent != rival.name:
                    self._merge(verdict, rival)
        except LimitReached:
            self._store_from(known)
            raise
        # After any other exception nothing is stored, and a resumed campaign judges the whole round again.
        self._store_from(known)

    def prune(self) -> None:
        """Take out each accepted change that later ones have made needless. Raises `LimitReached`.

        What a change earned is known case by case only for the score, so with an objective all of them stay.
        """
        history = self.history
        for change in [] if history.terms.objective else history.changes_in(history.best)[:-1]:
            best, known = history.best, len(history.candidates)
            if any((each.other, each.parent) == (change.name, best.name) for each in history.candidates.values()):
                continue
            draft = Candidate(self._next_name("p"), "pruning", history.rounds, "", best.name, change.name)
            self._decide_carried(draft, change, history.candidates[change.parent], self.gates.pruning)
            self._store_from(known)

    def _merge(self, accepted: Candidate, rival: Candidate) -> None:
        """Try a gain that was made on another line together with the candidate that was the best."""
        ours, theirs = (accepted, rival) if accepted.best else (rival, accepted)
        shared = {each.name for each in self.history.ancestors(ours)}
        base = [each for each in self.history.ancestors(theirs) if each.name in shared][-1]
        if base is not theirs:
            draft = Candidate(self._next_name("m"), "merge", accepted.round, "", ours.name, theirs.name)
            self._decide_carried(draft, base, theirs, functools.partial(self.gates.merge, base=base))

    def _decide_carried(self, draft: Candidate, before: Candidate, after: Candidate, gate: Gate) -> None:
        """Judge the draft's parent with the change that leads from `before` to `after`."""
        onto = self.history.candidates[draft.parent].snapshot
        try:
            with self.work_copies.copy("combining") as copy:
                snapshot = carry_over(copy, before.snapshot, after.snapshot, onto)
        except Conflict as conflict:
            self._add(replace(draft, snapshot=onto, reason=RejectionCode.APPLICATION, message=str(conflict)))
        else:
            self._decide(replace(draft, snapshot=snapshot), gate)

    def _decide(self, draft: Candidate, gate: Gate) -> Candidate:
        self.listener.doing(f"round {draft.round}: judging {draft.name}")
        before = self.runner.case_runs
        verdict = gate(draft)
        self.runner.stop_systems()
        return self._add(replace(verdict, case_runs=self.runner.case_runs - before))

    def _add(self, verdict: Candidate) -> Candidate:
        self.history.candidates[verdict.name] = verdict
        self.listener.decided(verdict)
        return verdict

    def _next_name(self, letter: str) -> str:
        return f"{letter}{1 + sum(name.startswith(letter) for name in self.history.candidates)}"

    def _store_from(self, known: int) -> None:
        """Store the candidates of the history beyond the first `known`."""
        if new := list(self.history.candidates.values())[known:]:
            self.ledger.write(self.history.id, CANDIDATES, new, key=new[0].name)
            self.stored()

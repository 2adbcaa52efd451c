"""The verdict on one candidate: a proposal, a merge or a pruning."""

import contextlib
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from trueloop.core.results import Status
from trueloop.core.text import clip, counted
from trueloop.evals.analysis.guards import breach
from trueloop.evals.spec.improve import SIZE, Guard
from trueloop.improve import proposal
from trueloop.improve.deciding import Contest, Gain, discounted
from trueloop.improve.diff_review import DiffReview
from trueloop.improve.history import CampaignHistory
from trueloop.improve.measurements import Measurements
from trueloop.improve.objective import ObjectiveContest
from trueloop.improve.pareto import Performance
from trueloop.improve.records import Ablation, Candidate
from trueloop.improve.rejection import Rejected, RejectionCode
from trueloop.improve.runner import CaseRunner
from trueloop.improve.scoreboard import TINY
from trueloop.improve.systems import CannotStart


class Gates:
    """Judges candidates.

    Each method takes a draft of a candidate, and returns it accepted or rejected. It may raise `LimitReached`.
    """

    def __init__(
        self,
        history: CampaignHistory,
        review: DiffReview,
        runner: CaseRunner,
        measurements: Measurements,
        contract: Callable[[str], Sequence[str]] | None = None,
    ) -> None:
        """`contract` gives the reasons why a snapshot does not meet the suite's contract."""
        self._contract, self._objective = contract, measurements.objective
        self._history, self._review, self._runner = history, review, runner
        self._measurements, self._board = measurements, measurements.board

    def proposal(self, draft: Candidate, seen: Collection[str], likely: Collection[str]) -> Candidate:
        """Put a proposal through the gates.

        `seen` are the cases that the proposer was shown, and `likely` the families that it probably aimed at.
        """
        assert draft.attempt
        attempt, parent = draft.attempt, self._parent(draft)
        try:
            problem = attempt.reply_problem or attempt.failure
            said = proposal.read(attempt.reply.get("proposal"), problem, self._measurements.train)
            draft = replace(draft, proposal=said)
            draft = replace(draft, lines=self._review.changed_lines(said.layer, parent, draft.snapshot))
            self._review.refuse_pointless(draft)
            self._admit(draft)
            with self._guarding(draft):
                gain = self._gain(draft, {*seen, *said.cases}, said.cases, likely)
        except Rejected as rejection:
            return self._rejected(draft, rejection)
        return self._accepted(draft, gain)

    def merge(self, draft: Candidate, base: Candidate) -> Candidate:
        """A merge has to beat each of its two sides alone. `base` is what they have in common."""
        parent, other = self._parent(draft), self._history.candidates[draft.other].snapshot
        try:
            self._admit(draft)
            ablation = None if self._objective else self._ablation(base.snapshot, parent, other, draft.snapshot)
            draft = replace(draft, ablation=ablation)
            with self._guarding(draft):
                gain = self._gain(draft)
            if ablation and ablation.together <= ablation.other_alone + TINY:
                raise Rejected(RejectionCode.BENEFIT, f"it is no better than {draft.other} alone")
        except Rejected as rejection:
            return self._rejected(draft, _explained(draft, rejection))
        return self._accepted(draft, gain)

    def pruning(self, draft: Candidate) -> Candidate:
        """A change is taken out if nothing is lost without it."""
        earned = [case for case, move in self._history.candidates[draft.other].moved.items() if move > 0]
        try:
            self._admit(draft)
            with self._guarding(draft):
                Contest(self._board, self._parent(draft), draft.snapshot).loses_nothing(earned)
        except Rejected as rejection:
            return self._rejected(draft, rejection)
        return self._accepted(draft, Gain())

    def _gain(
        self, draft: Candidate, seen: Collection[str] = (), named: Sequence[str] = (), likely: Collection[str] = ()
    ) -> Gain:
        """Reject a candidate that is no better than its parent, in the objective or else in the score."""
        measurements, parent, start = self._measurements, self._parent(draft), self._history.terms.start
        if not self._objective:
            unproven = discounted(self._board, parent, seen)
            return Contest(self._board, parent, draft.snapshot, unproven, measurements.stages).improves(named, likely)
        restart = self._runner.restart_systems
        contest = ObjectiveContest(self._objective, measurements, restart, start, parent, draft.snapshot)
        contest.improves(seen, named, likely)
        return Gain(self._moved(draft))

    def _admit(self, draft: Candidate) -> None:
        """Reject a candidate that is too large, does not start, or errs on cases that its parent can do."""
        snapshot, parent = draft.snapshot, self._parent(draft)
        self._check_guards(draft, [guard for guard in self._measurements.guards if guard.metric == SIZE])
        self._measurements.recall(snapshot)
        try:
            self._runner.start(snapshot)
        except CannotStart as failure:
            self._runner.start(parent)
            raise Rejected(RejectionCode.APPLICATION, clip(str(failure), 1_500)) from None
        usual = self._board.means(parent)
        train, earlier = self._measurements.train, self._measurements.results(parent)
        working = [case for case in train if usual[case] > 0]
        working = working or [case for case in train if earlier[case][0].status is not Status.ERROR]
        for case in working[:3]:
            self._board.first(snapshot, [case])
            result = self._measurements.results(snapshot)[case][0]
            if result.status is not Status.ERROR:
                return
        if working:
            raise Rejected(RejectionCode.APPLICATION, f"a dry run of {case} ends in an error: {result.message}", [case])

    @contextlib.contextmanager
    def _guarding(self, draft: Candidate) -> Iterator[None]:
        """Check the guards after the block, and last the contract, which costs the most.

        `regression` comes before the last two reasons, so a broken guard replaces them.
        """
        measured = [guard for guard in self._measurements.guards if guard.metric != SIZE]
        try:
            yield
        except Rejected as rejection:
            if rejection.reason in (RejectionCode.GENERALIZATION, RejectionCode.BENEFIT):
                self._check_guards(draft, measured)
            raise
        self._check_guards(draft, measured)
        objections = self._contract(draft.snapshot) if self._contract else ()
        if objections:
            raise Rejected(RejectionCode.REGRESSION, clip(f"it breaks the contract: {'; '.join(objections)}", 1_500))

    def _check_guards(self, draft: Candidate, checked: Sequence[Guard]) -> None:
        """A guard against a rise or a fall also holds against the start, so that small steps cannot add up.

        Each also holds without the train cases: a proposer can fit those, and so make up for a loss on the others.
        """
        read = self._measurements.reading
        unseen = self._board.items.keys() - self._measurements.train.keys()
        for guard in checked:
            parent = read(guard, self._parent(draft))
            candidate = read(guard, draft.snapshot, parent)
            for before in (parent, read(guard, self._history.terms.start)) if guard.may_not else (parent,):
                if found := breach(guard, before, candidate):
                    raise Rejected(RejectionCode.REGRESSION, found.message, found.cases)
                held_out = before.only(unseen)
                found = breach(guard, held_out, candidate.only(unseen)) if held_out.value is not None else None
                if found:
                    raise Rejected(RejectionCode.REGRESSION, f"without the train cases, {found.message}", found.cases)

    def _ablation(self, base: str, one: str, other: str, both: str) -> Ablation:
        board, cases = self._board, list(self._board.items)
        board.at_least(1, both, cases)

        def clashes() -> list[str]:
            neither, first, second, together = (board.means(each) for each in (base, one, other, both))
            added = {case: min(1, first[case] + second[case] - neither[case]) for case in cases}
            floor = TINY if board.steady(base, one, other, both) else 0.5
            return [case for case in cases if together[case] < added[case] - floor]

        if not board.steady(base, one, other):
            board.at_least(3, both, clashes())
        scores = (board.mean(board.means(each)) for each in (base, one, other, both))
        return Ablation(next(scores), next(scores), next(scores), next(scores), tuple(clashes()))

    def _rejected(self, draft: Candidate, rejection: Rejected) -> Candidate:
        verdict = replace(draft, reason=rejection.reason, message=rejection.message, cases=rejection.cases)
        return self._described(replace(verdict, moved=self._moved(draft)))

    def _moved(self, draft: Candidate) -> dict[str, float]:
        """How the cases' scores differ from the parent's, as far as they have been run."""
        before, after = (self._board.means(each) for each in (self._parent(draft), draft.snapshot))
        floor = TINY if self._board.steady(self._parent(draft), draft.snapshot) else 0.5
        return {case: score - before[case] for case, score in after.items() if abs(score - before[case]) > floor}

    def _accepted(self, draft: Candidate, gain: Gain) -> Candidate:
        parent, profile = self._history.candidates[draft.parent], self._measurements.performance(draft.snapshot)
        assert parent.profile
        if not self._board.steady(parent.snapshot, draft.snapshot):
            # A family that only seems to have fallen would keep the parent in the Pareto set for ever.
            floors = {
                name: score for name, score in parent.profile.families.items() if name not in gain.harmed_families
            }
            families = {name: max(score, floors.get(name, 0)) for name, score in profile.families.items()}
            profile = replace(profile, families=families)
        self._board.adopt(draft.snapshot, parent.snapshot)
        best = self._history.best
        assert best.profile
        leads = draft.parent == best.name or self._merit(profile) > self._merit(best.profile) + TINY
        guarded, collapse = self._measurements.guard_values(draft.snapshot), self._measurements.collapse(draft.snapshot)
        draft = replace(draft, moved=gain.moved, profile=profile, guards=guarded, best=leads, collapse=collapse)
        return self._described(draft)

    def _merit(self, profile: Performance) -> float:
        if not self._objective:
            return profile.score
        return -math.inf if profile.objective is None else self._objective.sign * profile.objective

    def _described(self, candidate: Candidate) -> Candidate:
        """The candidate with its diff, and with how each family's score moved."""
        moves = dict.fromkeys(self._board.items, 0.0) | dict(candidate.moved)
        families = {name: self._board.mean(moves, own) for name, own in self._measurements.families.items()}
        return replace(
            candidate,
            diff=self._review.store_diff(self._parent(candidate), candidate.snapshot),
            moved_families={name: move for name, move in families.items() if name and move},
        )

    def _parent(self, draft: Candidate) -> str:
        return self._history.candidates[draft.parent].snapshot


def _explained(merge: Candidate, rejection: Rejected) -> Rejected:
    """The rejection of a merge, reworded to give the effect of each side and of both."""
    found = merge.ablation
    if not found:
        return rejection
    parent, other, both = (100 * (s - found.neither) for s in (found.parent_alone, found.other_alone, found.together))
    why = f"alone, {merge.parent} moves the score by {parent:+.1f} points and {merge.other} by {other:+.1f}"
    why += f"; together they move it by {both:+.1f}"
    if found.clashes:
        why += f", because {counted(len(found.clashes), 'case')} that pass with one of them fail with both"
    guarded = f" ({rejection.message})" if rejection.reason is RejectionCode.REGRESSION else ""
    return Rejected(rejection.reason, why + guarded, found.clashes or rejection.cases)

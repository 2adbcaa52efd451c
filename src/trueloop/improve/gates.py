"""The verdict on one candidate: a proposal, a merge or a pruning."""

import contextlib
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from trueloop.core.changes import FileChange
from trueloop.core.results import Result, Status
from trueloop.core.text import clip, counted
from trueloop.core.values import as_text
from trueloop.evals.spec.improve import SIZE, Guard
from trueloop.evals.spec.masking import replaced
from trueloop.evals.spec.version import SuiteVersion
from trueloop.improve import guards, proposal
from trueloop.improve.bounds import Bounds, matching, refuse_copies, refuse_secrets, words_of
from trueloop.improve.deciding import Contest, Gain
from trueloop.improve.history import START, Ablation, CampaignHistory, Candidate
from trueloop.improve.lab import CannotStart, Lab, Sitting
from trueloop.improve.pareto import Profile
from trueloop.improve.proposers import UNAPPLIED
from trueloop.improve.registry import Registry
from trueloop.improve.rejection import Rejected, RejectionCode
from trueloop.improve.scoreboard import TINY, Item, Scoreboard
from trueloop.improve.sealing import SealedWorkCopies
from trueloop.improve.splits import SEARCHED

_DIFF_BYTES = 200_000


class Gates:
    def __init__(
        self,
        work_copies: SealedWorkCopies,
        suite_version: SuiteVersion,
        history: CampaignHistory,
        lab: Lab,
        alters_a_scorer: Callable[[FileChange], bool],
    ) -> None:
        assert suite_version.suite.improve
        self._alters_a_scorer = alters_a_scorer
        self._spec, self._repeats = suite_version.suite.improve, suite_version.suite.repeats
        self._store, self._ledger = work_copies.store, work_copies.ledger
        self._history, self._lab = history, lab
        terms = history.terms
        self.bounds = Bounds(suite_version.suite, self._spec, terms.root, terms.withheld)
        cases = [suite_version.cases.document(name) for name in suite_version.cases if terms.splits[name] in SEARCHED]
        self.train = {case["id"]: case for case in cases if case["split"] == "train"}
        self._vocabulary = {
            word
            for case in self.train.values()
            for key in ("input", "expected", "family")
            for word in words_of(as_text(case.get(key)))
        }
        self.board = Scoreboard({case["id"]: _item(case) for case in cases}, self._scores)
        self._families: dict[str, list[str]] = {}
        for case, item in sorted(self.board.items.items(), key=lambda pair: pair[1].family):
            self._families.setdefault(item.family, []).append(case)
        self._recalled: set[str] = set()
        self._recall(terms.start)
        for candidate in history.candidates.values():
            if candidate.accepted and candidate.parent:
                self._recall(candidate.snapshot)
                self.board.adopt(candidate.snapshot, history.candidates[candidate.parent].snapshot)

    def baseline(self) -> Candidate:
        """Every case at least twice, to learn which ones waver."""
        snapshot, cases = self._history.terms.start, list(self.board.items)
        self.board.at_least(1, snapshot, cases)
        results = [result for trials in self._results(snapshot).values() for result in trials]
        for guard in self._spec.guards:
            if guard.metric != SIZE:
                guards.require_known(guard, results)
        self.board.at_least(max(2, self._repeats), snapshot, cases)
        start = Candidate(START, "start", 0, snapshot, best=True, case_runs=self._lab.case_runs)
        return replace(start, profile=self._profile(snapshot), guards=self._guarded(snapshot))

    def proposal(
        self, draft: Candidate, registry: Registry, campaign: str, seen: Collection[str], likely: Collection[str]
    ) -> Candidate:
        assert draft.attempt
        reply, parent = draft.attempt.reply, self._parent(draft)
        try:
            said = proposal.read(
                reply.get("proposal"), draft.attempt.reply_problem or draft.attempt.failure, self.train
            )
            draft = replace(draft, proposal=said)
            edits = self._store.edits(parent, draft.snapshot)
            self.bounds.check_places(said.layer, edits)
            changes = self._store.changes(edits)
            if altered := next(filter(self._alters_a_scorer, changes), None):
                raise Rejected(RejectionCode.BOUNDARY, f"it changes a scorer, or what one uses, in {altered.path}")
            refuse_secrets(changes, self._lab.hidden)
            lines = replaced(self.bounds.check_contents(changes), self._lab.hidden)
            draft = replace(draft, lines={path: tuple(own) for path, own in lines.items()})
            if UNAPPLIED in reply:
                raise Rejected(RejectionCode.APPLICATION, clip(f"it does not apply: {reply[UNAPPLIED]}", 1_000))
            if not edits:
                raise Rejected(RejectionCode.ACTIVATION, "it changes no file, or only files that git ignores")
            if twin := next(
                (each for each in self._history.proposals if each.snapshot == draft.snapshot and each.accepted), None
            ):
                raise Rejected(RejectionCode.DUPLICATE, f"it is the same as proposal {twin.name}")
            registry.refuse_repeat(campaign, said, draft.lines, self._vocabulary)
            refuse_copies(draft.lines, list(self.train.values()))
            self._admit(draft)
            contest = Contest(self.board, parent, draft.snapshot, self._discounted(parent, {*seen, *said.cases}))
            with self._guarding(draft):
                gain = contest.improves(said.cases, likely)
        except Rejected as rejection:
            return self._rejected(draft, rejection)
        return self._accepted(draft, gain)

    def merge(self, draft: Candidate, base: Candidate) -> Candidate:
        """`base` is what its two sides have in common. It has to beat each side alone."""
        parent, other = self._parent(draft), self._history.candidates[draft.other].snapshot
        try:
            self._admit(draft)
            draft = replace(draft, ablation=(ablation := self._ablation(base.snapshot, parent, other, draft.snapshot)))
            with self._guarding(draft):
                gain = Contest(self.board, parent, draft.snapshot).improves()
            if ablation.together <= ablation.other_alone + TINY:
                raise Rejected(RejectionCode.BENEFIT, f"it is no better than {draft.other} alone")
        except Rejected as rejection:
            return self._rejected(draft, _explained(draft, rejection))
        return self._accepted(draft, gain)

    def pruning(self, draft: Candidate) -> Candidate:
        earned = [case for case, move in self._history.candidates[draft.other].moved.items() if move > 0]
        try:
            self._admit(draft)
            with self._guarding(draft):
                Contest(self.board, self._parent(draft), draft.snapshot).loses_nothing(earned)
        except Rejected as rejection:
            return self._rejected(draft, rejection)
        return self._accepted(draft, Gain())

    def _discounted(self, parent: str, seen: set[str]) -> set[str]:
        """A family's last failures count although they were shown, or nothing could ever fix them."""
        items, expected = self.board.items, self.board.expectations(parent)
        provable = {item.family for case, item in items.items() if case not in seen and expected[case].falls_short}
        return {case for case in seen if items[case].family in provable}

    def _admit(self, draft: Candidate) -> None:
        """What can be told from its size, from starting it, and from one case that its parent passes."""
        snapshot, parent = draft.snapshot, self._parent(draft)
        self._hold(draft, [guard for guard in self._spec.guards if guard.metric == SIZE])
        self._recall(snapshot)
        try:
            self._lab.start(snapshot)
        except CannotStart as failure:
            self._lab.start(parent)
            raise Rejected(RejectionCode.APPLICATION, clip(str(failure), 1_500)) from None
        usual = self.board.means(parent)
        working = [case for case in self.train if usual[case] > 0] or [
            case for case in self.train if self._results(parent)[case][0].status is not Status.ERROR
        ]
        for case in working[:3]:
            self.board.first(snapshot, [case])
            if (result := self._results(snapshot)[case][0]).status is not Status.ERROR:
                return
        if working:
            raise Rejected(RejectionCode.APPLICATION, f"a dry run of {case} ends in an error: {result.message}", [case])

    @contextlib.contextmanager
    def _guarding(self, draft: Candidate) -> Iterator[None]:
        """A guard that the trials so far have broken is the earlier reason, so it is also looked at on the way out."""
        measured = [guard for guard in self._spec.guards if guard.metric != SIZE]
        try:
            yield
        except Rejected as rejection:
            if rejection.reason in (RejectionCode.GENERALIZATION, RejectionCode.BENEFIT):
                self._hold(draft, measured)
            raise
        self._hold(draft, measured)

    def _hold(self, draft: Candidate, held: Sequence[Guard]) -> None:
        for guard in held:
            start, parent = (self._reading(guard, each) for each in (self._history.terms.start, self._parent(draft)))
            guards.hold(guard, start, parent, self._reading(guard, draft.snapshot, parent))

    def _reading(self, guard: Guard, snapshot: str, before: guards.Reading | None = None) -> guards.Reading:
        if guard.metric != SIZE:
            return guards.read(guard, self._results(snapshot), before)
        files = self._store.files(snapshot)
        editable = {path for own in self.bounds.editable(files).values() for path in own}
        chosen = matching(guard.files, self._history.terms.root, files) if guard.files else editable
        size = sum(len(content.decode(errors="replace")) for content in self._store.read(snapshot, chosen).values())
        return guards.Reading({"": (size, 1)})

    def _guarded(self, snapshot: str) -> dict[str, float]:
        return {guard.label: self._reading(guard, snapshot).value for guard in self._spec.guards}

    def _ablation(self, base: str, one: str, other: str, both: str) -> Ablation:
        board, cases = self.board, list(self.board.items)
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
        before, after = (self.board.means(each) for each in (self._parent(draft), draft.snapshot))
        floor = TINY if self.board.steady(self._parent(draft), draft.snapshot) else 0.5
        moved = {case: score - before[case] for case, score in after.items() if abs(score - before[case]) > floor}
        verdict = replace(draft, reason=rejection.reason, message=rejection.message, cases=rejection.cases)
        return self._described(replace(verdict, moved=moved))

    def _accepted(self, draft: Candidate, gain: Gain) -> Candidate:
        parent, profile = self._history.candidates[draft.parent], self._profile(draft.snapshot)
        assert parent.profile
        if not self.board.steady(parent.snapshot, draft.snapshot):
            # A family that only seems to have fallen would keep the parent in the Pareto set for ever.
            floors = {
                name: score for name, score in parent.profile.families.items() if name not in gain.harmed_families
            }
            families = {name: max(score, floors.get(name, 0)) for name, score in profile.families.items()}
            profile = replace(profile, families=families)
        self.board.adopt(draft.snapshot, parent.snapshot)
        best = self._history.best
        assert best.profile
        leads = draft.parent == best.name or profile.score > best.profile.score + TINY
        guarded = self._guarded(draft.snapshot)
        return self._described(replace(draft, moved=gain.moved, profile=profile, guards=guarded, best=leads))

    def _described(self, candidate: Candidate) -> Candidate:
        diff = replaced(self._store.diff(self._parent(candidate), candidate.snapshot), self._lab.hidden)
        moves = dict.fromkeys(self.board.items, 0.0) | dict(candidate.moved)
        families = {
            name: move for name, own in self._families.items() if name and (move := self.board.mean(moves, own))
        }
        blob = self._ledger.put_blob(clip(diff, _DIFF_BYTES).encode(errors="replace"))
        return replace(candidate, diff=blob, moved_families=families)

    def _profile(self, snapshot: str) -> Profile:
        board, means = self.board, self.board.means(snapshot)
        firsts = [guards.figures(trials[0]) for trials in self._results(snapshot).values() if trials]
        usd, seconds = (math.fsum(each.get(name, 0) for each in firsts) / len(firsts) for name in ("usd", "seconds"))
        families = {name: board.mean(means, own) for name, own in self._families.items()}
        return Profile(board.mean(means), families, usd, seconds)

    def _parent(self, draft: Candidate) -> str:
        return self._history.candidates[draft.parent].snapshot

    def _results(self, snapshot: str) -> Mapping[str, list[Result]]:
        return self._lab.results(Sitting(snapshot))

    def _scores(self, snapshot: str, cases: Sequence[str]) -> dict[str, float]:
        return {case: result.score for case, result in self._lab.run(Sitting(snapshot), cases).items()}

    def _recall(self, snapshot: str) -> None:
        """Trials from before the campaign was cut short are not run again."""
        if snapshot not in self._recalled:
            self._recalled.add(snapshot)
            for case, trials in self._results(snapshot).items():
                for result in trials:
                    self.board.note(snapshot, case, result.score)


def _item(case: Mapping[str, Any]) -> Item:
    return Item(case.get("family", ""), case["split"], case.get("weight", 1), case.get("group", ""))


def _explained(merge: Candidate, rejection: Rejected) -> Rejected:
    if not (found := merge.ablation):
        return rejection
    parent, other, both = (100 * (s - found.neither) for s in (found.parent_alone, found.other_alone, found.together))
    why = f"alone, {merge.parent} moves the score by {parent:+.1f} points and {merge.other} by {other:+.1f}"
    why += f"; together they move it by {both:+.1f}"
    if found.clashes:
        why += f", because {counted(len(found.clashes), 'case')} that pass with one of them fail with both"
    guarded = f" ({rejection.message})" if rejection.reason is RejectionCode.REGRESSION else ""
    return Rejected(rejection.reason, why + guarded, found.clashes or rejection.cases)

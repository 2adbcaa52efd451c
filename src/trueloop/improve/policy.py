"""The policy of raising a score."""

import itertools
import json
import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from trueloop.agents.loop.ending import LoopOutcome, StopReason
from trueloop.agents.loop.engine import Assignment, Attempt
from trueloop.core import stored
from trueloop.core.text import counted
from trueloop.evals.spec.improve import Improve
from trueloop.improve import pareto, task
from trueloop.improve.combining import carry_over
from trueloop.improve.diagnosis import Sample, diagnose
from trueloop.improve.gates import Gates
from trueloop.improve.history import CampaignHistory, Candidate
from trueloop.improve.lab import Lab, Sitting, Spent
from trueloop.improve.proposers import EXHAUSTED
from trueloop.improve.registry import Record, Registry
from trueloop.improve.rejection import RejectionCode
from trueloop.improve.scoreboard import TINY
from trueloop.improve.sealing import SealedWorkCopies
from trueloop.workcopy.git import Conflict, Copy
from trueloop.workcopy.sandbox import RunDir


@dataclass(frozen=True)
class Options:
    spec: Improve
    whole_train: bool = False
    """Proposers get every train case, and so no gain on one counts as evidence."""
    on_judging: Callable[[str], None] = lambda _: None
    on_verdict: Callable[[Candidate], None] = lambda _: None


@dataclass(frozen=True)
class _Round:
    parent: str
    seen: set[str]
    likely: list[str]


class RaiseScore:
    def __init__(
        self,
        work_copies: SealedWorkCopies,
        entry: str,
        history: CampaignHistory,
        parts: tuple[Lab, Gates, Registry],
        options: Options,
    ) -> None:
        self._work_copies, self._entry, self._history, self._options = work_copies, entry, history, options
        self._lab, self._gates, self._registry = parts
        self._registry.records += [Record(entry, candidate, binding=True) for candidate in history.proposals]
        self._round: _Round | None = None
        self._cut_short: StopReason | None = None

    @property
    def rounds_played(self) -> int:
        return self._history.rounds

    def ending(self) -> StopReason | None:
        history, limits = self._history, self._history.limits
        assert history.best.profile
        if history.best.profile.score >= limits.score - TINY:
            return StopReason(LoopOutcome.DONE, f"the score of {limits.score:g} was reached")
        if self._cut_short:
            return self._cut_short
        if history.rounds >= limits.rounds:
            return StopReason(LoopOutcome.OUT_OF_ROUNDS, f"the limit of {counted(limits.rounds, 'round')} was reached")
        # A person who resumes a stopped campaign gives it a fresh start.
        marks = [*(each.round for each in history.proposals if each.accepted), *(each.after for each in history.closes)]
        if (barren := history.rounds - max(marks, default=0)) >= limits.stalled:
            return StopReason(LoopOutcome.STALLED, f"nothing was accepted in {counted(barren, 'round')}")
        if not self._lab.affords(len(self._gates.board.items)):
            return StopReason(LoopOutcome.OUT_OF_BUDGET, "what is left of the budget would not cover another candidate")
        return None

    def assign(self, number: int) -> Assignment | StopReason:
        """The same for one round however often it is asked, so that a resumed campaign finds its attempts."""
        history, seed = self._history, f"{self._history.terms.key} {number}"
        profiles = {candidate.name: candidate.profile for candidate in history.pareto if candidate.profile}
        parent = history.candidates[pareto.draw(profiles, history.best.name, seed)]
        results, train = self._lab.results(Sitting(parent.snapshot)), self._gates.train
        samples = [Sample(result, case) for name, case in train.items() for result in results[name][:2]]
        shown = task.sample_of(diagnose(samples), seed)
        given = {each.sample.result.case: each.sample for _, examples in shown for each in examples}
        if self._options.whole_train:
            given = {name: Sample(results[name][0], case) for name, case in train.items()}
        self._round = _Round(parent.name, set(given), shown[0][0].families[:2] if shown else [])
        brief = task.brief(self._options.spec, shown, self._registry, history.changes_in(parent))
        editable = self._gates.bounds.editable(self._work_copies.store.files(parent.snapshot))
        root = f"/{history.terms.root}"
        facts = {
            "campaign": self._entry,
            "editable": {key: [posixpath.relpath(f"/{path}", root) for path in own] for key, own in editable.items()},
            "cases": [task.case_facts(sample) for sample in given.values()],
            "proposals": [task.proposal_facts(record) for record in self._registry.records],
        }
        self._lab.rest()

        def enter(copy: Copy) -> tuple[RunDir, str]:
            run_dir = self._work_copies.enter(copy, parent.snapshot)
            (run_dir.exchange / task.FILE).write_text(json.dumps(facts))
            return run_dir, brief

        return Assignment(parent.snapshot, enter, self._work_copies.ignore)

    def judge(self, number: int, assignment: Assignment, attempts: Sequence[Attempt]) -> None:
        assert self._round
        made = [a for a in attempts if a.reply.get("proposal") or not (a.reply.get(EXHAUSTED) or a.conflict)]
        if conflict := next((attempt.conflict for attempt in attempts if attempt.conflict), None):
            self._cut_short = StopReason(LoopOutcome.CONFLICT, conflict)
        elif not made:
            self._cut_short = StopReason(LoopOutcome.STALLED, "there is nothing more to propose")
        if not made:
            self._history.passed = number
        decided: list[Candidate] = []
        try:
            for letter, attempt in zip(itertools.cycle("abcdefghijklmnop" if len(made) > 1 else [""]), made):
                draft = Candidate(f"{number}{letter}", "proposal", number, attempt.snapshot, self._round.parent)
                self._propose(replace(draft, attempt=attempt), decided)
        except Spent as spent:
            self._cut_short = spent.ending
        self._save(decided)

    def prune(self) -> None:
        """Take out each accepted change that later ones have made needless. Raises `Spent`."""
        history = self._history
        for change in history.changes_in(history.best)[:-1]:
            best = history.best
            if any((each.other, each.parent) == (change.name, best.name) for each in history.candidates.values()):
                continue
            draft = Candidate(self._next_name("p"), "pruning", history.rounds, "", best.name, change.name)
            decided: list[Candidate] = []
            self._carry(draft, change, history.candidates[change.parent], self._gates.pruning, decided)
            self._save(decided)

    def _propose(self, draft: Candidate, decided: list[Candidate]) -> None:
        assert self._round
        history, round_, rival = self._history, self._round, self._history.best
        verdict = self._decide(
            draft, lambda each: self._gates.proposal(each, self._registry, self._entry, round_.seen, round_.likely)
        )
        decided.append(verdict)
        self._registry.records.append(Record(self._entry, verdict, binding=True))
        if verdict.accepted and verdict.parent != rival.name:
            ours, theirs = (verdict, rival) if verdict.best else (rival, verdict)
            shared = {each.name for each in history.ancestors(ours)}
            base = [each for each in history.ancestors(theirs) if each.name in shared][-1]
            merge = Candidate(self._next_name("m"), "merge", draft.round, "", ours.name, theirs.name)
            if base is not theirs:
                self._carry(merge, base, theirs, lambda each: self._gates.merge(each, base), decided)

    def _carry(
        self,
        draft: Candidate,
        before: Candidate,
        after: Candidate,
        gate: Callable[[Candidate], Candidate],
        decided: list[Candidate],
    ) -> None:
        """Judge the draft's parent with the change that leads from `before` to `after`."""
        onto = self._history.candidates[draft.parent].snapshot
        try:
            with self._work_copies.copy("combining") as copy:
                snapshot = carry_over(copy, before.snapshot, after.snapshot, onto)
        except Conflict as conflict:
            refused = replace(draft, snapshot=onto, reason=RejectionCode.APPLICATION, message=str(conflict))
            decided.append(self._decide(refused, lambda each: each))
        else:
            decided.append(self._decide(replace(draft, snapshot=snapshot), gate))

    def _decide(self, draft: Candidate, gate: Callable[[Candidate], Candidate]) -> Candidate:
        self._options.on_judging(f"round {draft.round}: judging {draft.name}")
        before = self._lab.case_runs
        verdict = gate(draft)
        self._history.candidates[draft.name] = verdict = replace(verdict, case_runs=self._lab.case_runs - before)
        self._lab.rest()
        self._options.on_verdict(verdict)
        return verdict

    def _next_name(self, letter: str) -> str:
        return f"{letter}{1 + sum(name.startswith(letter) for name in self._history.candidates)}"

    def _save(self, decided: Sequence[Candidate]) -> None:
        if decided:
            data = [stored.dump(candidate) for candidate in decided]
            self._work_copies.ledger.append(self._entry, "candidates", data, key=decided[0].name)

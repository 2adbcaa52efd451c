"""The policy of meeting a contract: what each round is told, how it is judged, and when the loop ends.

A round's verdict is the gate's, from `Judge.judge`. The outcome of the whole loop is decided in `MeetContract.ending`.
"""

import dataclasses
import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from trueloop.agents.loop.attempt import Attempt
from trueloop.agents.loop.ending import LoopOutcome, StopReason
from trueloop.agents.loop.engine import Assignment
from trueloop.contracts.gate import Judge, Judged, Judgement
from trueloop.contracts.gate.codes import UNPROVED
from trueloop.contracts.loop import stopping
from trueloop.contracts.loop.advisers import Advice, Adviser
from trueloop.contracts.loop.brief import Extras, brief
from trueloop.contracts.loop.history import ROUND, ROUND_RUN, LoopHistory, LoopStart, Round, RoundRun, rank
from trueloop.core.delta import Delta
from trueloop.core.patterns import within
from trueloop.core.results import Result
from trueloop.core.text import clip, decode
from trueloop.core.verdict import Verdict
from trueloop.ecosystems import toolchains
from trueloop.ledger import EventKind, Home, Lifecycle
from trueloop.runtime.files import write_file
from trueloop.workcopy.git import Copy
from trueloop.workcopy.sandbox import RunDir
from trueloop.workcopy.work_copies import WorkCopies

ADVICE = EventKind("advice", Advice)
"""One kind for each round that the supervisor has read, as in `ADVICE.of(3)`. A resumed loop does not pay twice."""
_MOST_PLACES = 200
_KEPT_BETWEEN_ROUNDS = (*toolchains.PACKAGE_FOLDERS, *toolchains.BUILD_FOLDERS)


@dataclass(frozen=True)
class RoundOptions:
    """What a loop may add to its rounds. A conversation has none of these."""

    supervisor: Adviser | None = None
    reviewer: Adviser | None = None
    promise: str | None = None
    lessons: Sequence[str] = ()
    """From earlier loops in the project."""
    on_judging: Callable[[int], None] = lambda _: None
    on_round: Callable[[Round], None] = lambda _: None


class MeetContract:
    def __init__(
        self, home: Home, work_copies: WorkCopies, judge: Judge, entry: str, history: LoopHistory, options: RoundOptions
    ) -> None:
        self._home = home
        self._ledger = home.ledger
        self._project = work_copies.project
        self._store = work_copies.store
        self._judge = judge
        self._entry = entry
        self._options = options
        self.history = history
        """The one given, and the rounds that have been played since."""
        self.results: Sequence[Result] = list(self._ledger.results(history.latest.run))
        """Those of the latest round."""

    @property
    def rounds_played(self) -> int:
        return len(self.history.rounds)

    def ending(self) -> StopReason | None:
        """Done if the latest verdict is; otherwise the first stop rule that applies."""
        history = self.history
        latest, recent = history.latest.judgement, history.since_last_stop
        if self._passing_counts(history.latest) and not (recent and self._waits_for_a_person(recent[-1].attempt)):
            if latest.verdict is Verdict.DONE and not self._is_owed_a_round_for_gaps():
                return stopping.MET
            may_name_tests = self._judge.frozen.terms.acceptance and any(r.code == UNPROVED for r in latest.reasons)
            if stopping.only_a_person_can_settle(latest) and not may_name_tests:
                return stopping.NEEDS_REVIEW
        before = history.current_rounds[: len(history.current_rounds) - len(recent)]
        start = (before[-1] if before else history.loop_start).judgement
        reason = stopping.ending(history.stop, recent, start, self.rounds_played)
        return reason and (self.unless_done_before(reason) if history.best is history.latest else reason)

    def unless_done_before(self, reason: StopReason) -> StopReason:
        """Work that was done but for gaps stays done, if the rounds to close them are cut short or gain nothing."""
        best = self.history.best
        asks = reason.outcome in (LoopOutcome.CONFLICT, LoopOutcome.QUESTION)
        return stopping.MET if stopping.has_gaps(best.judgement) and self._passing_counts(best) and not asks else reason

    def _waits_for_a_person(self, attempt: Attempt) -> bool:
        """With nothing red at the freeze, half of the work passes too. So there a question outweighs the checks."""
        return bool(attempt.conflict or (attempt.question and not self._judge.frozen.has_own_red))

    def _is_owed_a_round_for_gaps(self) -> bool:
        *earlier, latest = self.history.loop_start.judgement, *(each.judgement for each in self.history.current_rounds)
        return stopping.has_gaps(latest) and not any(map(stopping.has_gaps, earlier))

    def assign(self, number: int) -> Assignment | StopReason:
        advice = self._advice()
        if advice.needs_person:
            return StopReason(LoopOutcome.CONFLICT, f"the supervisor asks for a person: {advice.needs_person}")
        snapshot, restored = self._within_bounds(self.history.latest.judgement.snapshot)
        extras = Extras(advice.direction, self._options.lessons, restored, self._options.promise, self._analysis)
        return Assignment(snapshot, lambda copy: self._enter(copy, snapshot, extras), self._judge.runner.ignore_rules)

    def judge(self, number: int, assignment: Assignment, attempts: Sequence[Attempt]) -> None:
        # An edit to the contract has no say in the verdict, and must not ride along on the branch either.
        contract = [self._judge.frozen.terms.path]
        kept = [
            dataclasses.replace(a, snapshot=self._store.graft(a.snapshot, assignment.snapshot, contract, "Put back"))
            for a in attempts
        ]
        self.play(assignment.snapshot, kept)

    def play(self, parent: str, attempts: Sequence[Attempt]) -> Round:
        """Judge the attempts, one at a time because they may share a database, and keep the best as the next round."""
        number = self.rounds_played + 1
        self._options.on_judging(number)
        judged = [(attempt, self._verdict_on(attempt, number)) for attempt in attempts]
        judged.sort(key=lambda pair: (rank(pair[1].judgement), bool(pair[0].conflict)))
        attempt, best = judged[0]
        judgement = best.judgement
        runs = Lifecycle(self._home, ROUND_RUN, self._project, f"round {number}", parent=self._entry)
        run = runs.record(RoundRun(), best.results, judgement.verdict)
        delta, known = Delta.between(self.results, best.results), {result.case for result in self.results}
        fixed = [case for case in delta.fixed if case not in judgement.flaky or case in judgement.fixed]
        round_ = Round(
            number=number,
            attempt=attempt,
            judgement=judgement,
            run=run.id,
            parent=parent,
            fixed=(*fixed, *(case for case in judgement.fixed if case not in known)),
            broken=tuple(case for case in delta.broken if case in judgement.failing),
            summary=clip(self._store.diff(parent, attempt.snapshot, "--stat=100,60,30").rstrip(), 4_000),
            places=tuple(self._store.places(parent, attempt.snapshot)[:_MOST_PLACES]),
            first_error=_first_error(best),
            progress=self._is_progress(judgement),
            promised=self._promised(attempt),
            rivals=tuple((a.agent, j.judgement.verdict.value, j.judgement.passing) for a, j in judged[1:]),
        )
        self._ledger.write(self._entry, ROUND, round_, key=str(number))
        self.history = dataclasses.replace(self.history, rounds=(*self.history.rounds, round_))
        self.results = best.results
        self._options.on_round(round_)
        return round_

    def _verdict_on(self, attempt: Attempt, number: int) -> Judged:
        previous = () if self._promised(attempt) else self.results
        start = self.history.loop_start
        since = self._judge.frozen.work_starts_at(start.start)
        adviser = self._options.reviewer
        reviewer = functools.partial(adviser.review, number=number) if adviser else None
        return self._judge.judge(
            attempt.snapshot, previous=previous, since=since, sent_back=start.sent_back, reviewer=reviewer
        )

    def _passing_counts(self, latest: Round | LoopStart) -> bool:
        """Passing counts only once the agent has heard the person's answer.

        With nothing red at the freeze, it also has to have worked and, if asked to, promised.
        """
        if self.history.predates_answer(latest):
            return False
        if self._judge.frozen.has_own_red or (self.history.loop_start.carried and not self._options.promise):
            return True
        return isinstance(latest, Round) and (latest.promised or not self._options.promise)

    def _promised(self, attempt: Attempt) -> bool:
        return bool(self._options.promise and self._options.promise in attempt.last_words)

    def _is_progress(self, judgement: Judgement) -> bool:
        """Whether it has fewer failures than ever, or is the best work so far that changed nothing forbidden."""
        earlier = [self.history.loop_start.judgement, *(round_.judgement for round_ in self.history.current_rounds)]
        fewest_failures = all(judgement.shortfall < other.shortfall for other in earlier)
        return fewest_failures or all(rank(judgement) < rank(other) for other in earlier)

    def _advice(self) -> Advice:
        if not (self._options.supervisor and self.history.since_last_stop):
            return Advice()
        last = self.history.rounds[-1]
        advice = self._ledger.read_last(self._entry, ADVICE.of(last.number))
        if advice is None:
            transcript = self._ledger.blob(last.attempt.transcript)
            advice = self._options.supervisor.supervise(last, self.results, transcript)
            self._ledger.write(self._entry, ADVICE.of(last.number), advice)
        return advice

    @functools.cached_property
    def _analysis(self) -> str:
        terms = self._judge.frozen.terms
        paths = [within(terms.contract.root, terms.contract.analysis)] if terms.contract.analysis else []
        return "".join(map(decode, self._store.read(terms.snapshot, paths).values()))

    def _within_bounds(self, snapshot: str) -> tuple[str, list[str]]:
        """The snapshot with its forbidden changes put back, and their paths. The next round need not find out how."""
        change = self._judge.change(snapshot)
        paths = sorted({*change.weakened, *change.untouchable})
        sound = self.history.loop_start.judgement.snapshot
        return self._store.graft(snapshot, sound, paths, "Put back what may not change"), paths

    def _enter(self, copy: Copy, snapshot: str, extras: Extras) -> tuple[RunDir, str]:
        """Make the copy ready for the agent, and write its brief."""
        contract = self._judge.frozen.contract
        copy.move_to(snapshot, keep=_KEPT_BETWEEN_ROUNDS, tags={"start": self.history.loop_start.start})
        run_dir = self._judge.runner.prepare(copy, snapshot)  # If the setup fails, the brief already says so.
        write_file(run_dir.exchange / "task.md", contract.task.encode())
        (run_dir.exchange / "logs").mkdir()
        for check in self.history.latest.judgement.checks:
            if check.log:
                name = re.sub(r"[^\w.-]", "_", check.name)[:60]
                write_file(run_dir.exchange / "logs" / f"{name}.log", self._ledger.blob(check.log))
        contract = contract.model_copy(update={"protect": self._judge.frozen.terms.protect})
        return run_dir, brief(contract, self.history, self.results, run_dir, extras)


def _first_error(judged: Judged) -> str:
    failing = set(judged.judgement.failing)
    errors = (f"{result.case}: {result.message}" for result in judged.results if result.case in failing and result.red)
    reasons = (": ".join(filter(None, (reason.place, reason.message))) for reason in judged.judgement.reasons)
    return clip(next(errors, None) or next(reasons, ""), 300)

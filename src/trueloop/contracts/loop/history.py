"""What a contract loop has done so far. All of it is stored in the ledger: a new field needs a default."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from trueloop.agents.loop.attempt import Attempt
from trueloop.agents.loop.ending import CLOSE, Close
from trueloop.agents.loop.spec import Stop
from trueloop.contracts.gate import Judgement, Proving
from trueloop.contracts.gate.codes import VIOLATIONS
from trueloop.contracts.gate.records import VerdictStart, Waiver
from trueloop.core.verdict import Verdict
from trueloop.ledger import Entry, EntryKind, EventKind, Ledger, VersionKind
from trueloop.workcopy.git import Origin

TASK_PREFIX = "task: "
Place = tuple[str, int, int]
"""A path, and the first and last of some lines in it."""


@dataclass(frozen=True)
class LoopTask:
    """The data of a loop's entry."""

    contract: str
    """The contract's id."""
    task: str


@dataclass(frozen=True)
class ConversationTask(LoopTask):
    """The data of a conversation's entry."""

    session: str
    """The agent's own id for the conversation."""
    newest: int
    """The latest version of the contract when the conversation began."""
    armed: int | None
    """The number of the last `hook install` by then."""


@dataclass(frozen=True)
class Arming:
    """What the next conversation will be held to. It is fixed at the install, before the agent could freeze again."""

    version: int
    waived: tuple[str, ...]


@dataclass(frozen=True)
class LoopStart:
    """What the rounds start from. It is recorded again when a loop resumes after a freeze, a waiver or a rejection."""

    version: int
    """Of the frozen contract."""
    origin: Origin
    start: str
    """The user's files."""
    judgement: Judgement
    """Of what the first round starts from."""
    run: str
    """The entry that holds the results behind `judgement`."""
    earlier: tuple[tuple[str, str], ...] = ()
    """Snapshots, with their messages, that lead from `start` to what the first round starts from."""
    after: int = 0
    """Rounds that were played before it."""
    waived: tuple[str, ...] = ()
    edit_tests: bool = False
    """The agent may change existing tests. That holds for the rest of the loop."""
    proving: Proving = Proving.NOTHING
    """This too holds for the rest of the loop."""
    carried: int = 0
    """The earlier round whose work it holds, if any."""
    amended: str = ""
    """What the new freeze changed, as the agent is told it."""
    rejections: int = 0
    """How often the work had been sent back by then."""
    sent_back: str = ""
    """The snapshot that was last sent back. Work that does not differ from it is not done."""


@dataclass(frozen=True)
class Round:
    """The best attempt at one round, and its verdict."""

    number: int
    attempt: Attempt
    judgement: Judgement
    run: str
    """The entry that holds the results behind `judgement`."""
    parent: str
    """The snapshot that it started from."""
    fixed: tuple[str, ...] = ()
    """Since the round before, as is `broken`."""
    broken: tuple[str, ...] = ()
    summary: str = ""
    """Its diff, file by file."""
    places: tuple[Place, ...] = ()
    first_error: str = ""
    progress: bool = False
    """It left fewer failures than any before it."""
    promised: bool = False
    """The agent claimed to have finished."""
    rivals: tuple[tuple[str, str, int], ...] = ()
    """The other attempts: agent, verdict and tests passing."""


@dataclass(frozen=True)
class RoundRun:
    """The data of the entry that holds a round's results. It is empty, since the loop's `Round` has the rest."""


@dataclass(frozen=True)
class Accepted:
    """A person merged the work."""

    commit: str
    by: str
    checked: bool
    """Their files had changed, so the merge was judged first."""
    forced: bool


@dataclass(frozen=True)
class Rejection:
    """A person sent the work back, or dropped it."""

    why: str
    by: str
    dropped: bool


@dataclass(frozen=True)
class Answer:
    """What a person said when they resumed the loop."""

    question: str
    """The agent's, if it had asked one."""
    text: str
    by: str
    after: int = 0
    """Rounds that were played before it."""


LOOP = EntryKind("loop", LoopTask)
CONVERSATION = EntryKind("conversation", ConversationTask)
START_RUN = EntryKind("run", VerdictStart)
"""The verdict on where a loop starts, if that differs from what was frozen. Its parent is the freeze."""
ROUND_RUN = EntryKind("run", RoundRun)
"""Its parent is the loop or the conversation."""
ARMING = VersionKind("hook", Arming)
LOOP_START = EventKind("footing", LoopStart)
LOOP_LIMITS = EventKind("limits", Stop)
ROUND = EventKind("round", Round)
LESSONS = EventKind("lessons", list[str])
"""What later loops in the project are told of this one."""
ACCEPTED = EventKind("accepted", Accepted)
REJECTED = EventKind("rejected", Rejection)
ANSWERED = EventKind("answered", Answer)
WAIVED = EventKind("waived", Waiver)
"""A copy of each waiver that bears on the loop, keyed by the id of its doubt."""


@dataclass(frozen=True)
class LoopHistory:
    """The events of one loop or conversation, read together."""

    loop_start: LoopStart
    stop: Stop
    rounds: tuple[Round, ...] = ()
    closes: tuple[Close, ...] = ()
    earlier_starts: tuple[LoopStart, ...] = ()
    rejections: tuple[Rejection, ...] = ()
    answers: tuple[Answer, ...] = ()

    @classmethod
    def load(cls, ledger: Ledger, entry: str) -> "LoopHistory | None":
        """Read a loop's history, as its waivers leave it. None if it was cut short before its start was recorded."""
        starts, stop = ledger.read(entry, LOOP_START), ledger.read_last(entry, LOOP_LIMITS)
        if not starts or stop is None:
            return None
        waivers, rounds = ledger.read(entry, WAIVED), ledger.read(entry, ROUND)
        return cls(
            loop_start=replace(starts[-1], judgement=_as_waived(starts[-1].judgement, waivers)),
            stop=stop,
            rounds=tuple(replace(each, judgement=_as_waived(each.judgement, waivers)) for each in rounds),
            closes=tuple(ledger.read(entry, CLOSE)),
            earlier_starts=tuple(starts[:-1]),
            rejections=tuple(ledger.read(entry, REJECTED)),
            answers=tuple(ledger.read(entry, ANSWERED)),
        )

    @classmethod
    def of_started(cls, ledger: Ledger, entry: str) -> "LoopHistory":
        """Read the history of a loop that is known to have got past its start, as has any that ended."""
        history = cls.load(ledger, entry)
        assert history, f"{entry} has no start"
        return history

    @property
    def current_rounds(self) -> tuple[Round, ...]:
        """The rounds since the latest start. Earlier ones were judged by another contract, or other waivers."""
        return self.rounds[self.loop_start.after :]

    @property
    def since_last_stop(self) -> tuple[Round, ...]:
        """The rounds that stop rules look at: a person who resumes a stopped loop gives it a fresh start."""
        return self.rounds[max([self.loop_start.after, *(close.after for close in self.closes)]) :]

    @property
    def latest(self) -> Round | LoopStart:
        return self.rounds[-1] if len(self.rounds) > self.loop_start.after else self.loop_start

    @property
    def best(self) -> Round | LoopStart:
        """The one that is nearest to done. Of equals it is the earliest, but a round beats a start that was green."""
        candidates: list[Round | LoopStart] = [self.loop_start, *self.current_rounds]
        return min(candidates, key=self._distance_from_done)

    def _distance_from_done(self, candidate: Round | LoopStart) -> tuple[int, ...]:
        """The checks cannot see that passing work is unfinished: it predates an answer, or lacks the promise."""
        judgement = candidate.judgement
        forbidden, verdict, *shortfall = rank(judgement)
        refused = judgement.verdict is Verdict.NOT_DONE
        outdated = not refused and self.predates_answer(candidate)
        promised = not refused and isinstance(candidate, Round) and candidate.promised
        green_start = isinstance(candidate, LoopStart) and not judgement.failing
        return forbidden, refused, outdated, verdict, not promised, *shortfall, green_start

    def predates_answer(self, work: Round | LoopStart) -> bool:
        """Whether a person has answered since, so that the agent did it without their words."""
        rounds = work.number if isinstance(work, Round) else work.after
        return any(rounds <= answer.after for answer in self.answers)

    @property
    def best_round(self) -> int | None:
        """The round whose work is the best, which may be from before the latest start."""
        best = self.best
        return best.number if isinstance(best, Round) else best.carried or None

    @property
    def is_sent_back(self) -> bool:
        """A person has sent the work back, and the loop has not yet started again from there."""
        return len(self.rejections) > self.loop_start.rejections

    def start_of(self, round_: Round) -> LoopStart:
        return next(each for each in (self.loop_start, *self.earlier_starts[::-1]) if each.after < round_.number)


def accepted_as(ledger: Ledger, entry: Entry) -> Accepted | None:
    """The merge of a loop's or a plan's work, unless it has been resumed since."""
    merges, closes = ledger.read_timed(entry.id, ACCEPTED), ledger.read_timed(entry.id, CLOSE)
    return merges[-1][1] if merges and closes and merges[-1][0] >= closes[-1][0] else None


def is_task(subject: str) -> bool:
    """Whether a loop's contract was made for a task in words, and so has no file."""
    return subject.startswith(TASK_PREFIX)


def _as_waived(judgement: Judgement, waivers: Sequence[Waiver]) -> Judgement:
    """The judgement without the doubts that have been overruled since, and with a note of who waived what."""
    by_id = {waiver.reason.id: waiver for waiver in waivers}
    since = [reason for reason in judgement.reasons if reason.doubt and reason.id in by_id]
    waived = (*judgement.waived, *since)
    notes = [f"{by_id[r.id].by} waived {r.id} ({r.code}): {by_id[r.id].why}" for r in waived if r.id in by_id]
    return replace(
        judgement,
        reasons=tuple(reason for reason in judgement.reasons if reason.stands(by_id)),
        waived=waived,
        notes=tuple(dict.fromkeys((*judgement.notes, *notes))),
    )


def rank(judgement: Judgement) -> tuple[int, ...]:
    """A key by which to order verdicts, best first. Work that changed what it may not comes after all the rest."""
    return any(reason.code in VIOLATIONS and not reason.doubt for reason in judgement.reasons), *judgement.shortfall

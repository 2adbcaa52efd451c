"""What a contract loop has done so far. All of it is stored in the ledger: a new field needs a default."""

from dataclasses import dataclass, field

from trueloop.agents.loop.ending import Close
from trueloop.agents.loop.engine import Attempt
from trueloop.agents.loop.spec import Stop
from trueloop.contracts.gate import Judgement
from trueloop.contracts.gate.change import TRESPASSES
from trueloop.core import stored
from trueloop.ledger import Ledger
from trueloop.workcopy.git import Origin

Place = tuple[str, int, int]


@dataclass(frozen=True)
class LoopStart:
    """What the rounds stand on. It is laid at the start, and again when a resumed loop meets a new freeze."""

    version: int
    origin: Origin
    start: str
    """The user's files."""
    judgement: Judgement
    """Of what the first round starts from."""
    run: str
    earlier: tuple[tuple[str, str], ...] = ()
    """Snapshots, with their messages, that lead from `start` to there."""
    after: int = 0
    """Rounds that were played before it."""
    waived: tuple[str, ...] = ()


@dataclass(frozen=True)
class Round:
    number: int
    attempt: Attempt
    judgement: Judgement
    run: str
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


@dataclass
class LoopHistory:
    loop_start: LoopStart
    stop: Stop
    rounds: list[Round] = field(default_factory=list)
    closes: list[Close] = field(default_factory=list)

    @classmethod
    def load(cls, ledger: Ledger, entry: str) -> "LoopHistory | None":
        """None if it was cut short before it had a footing."""
        if not (footings := ledger.events(entry, "footing")) or not (limits := ledger.events(entry, "limits")):
            return None
        return cls(
            stored.load(LoopStart, footings[-1].data),
            stored.load(Stop, limits[-1].data),
            [stored.load(Round, event.data) for event in ledger.events(entry, "round")],
            [stored.load(Close, event.data) for event in ledger.events(entry, "close")],
        )

    @property
    def standing(self) -> list[Round]:
        """The rounds on the present footing. Earlier ones were judged by another contract."""
        return self.rounds[self.loop_start.after :]

    @property
    def stretch(self) -> list[Round]:
        """The rounds that stop rules look at: a person who resumes a stopped loop gives it a fresh start."""
        return self.rounds[max([self.loop_start.after, *(close.after for close in self.closes)]) :]

    @property
    def latest(self) -> Round | LoopStart:
        return self.rounds[-1] if len(self.rounds) > self.loop_start.after else self.loop_start

    @property
    def best(self) -> Round | LoopStart:
        """Of equals, the earliest; but a round that is done beats a start that was green."""
        candidates: list[Round | LoopStart] = [self.loop_start, *self.standing]
        return min(candidates, key=lambda c: (rank(c.judgement), isinstance(c, LoopStart) and not c.judgement.failing))


def rank(judgement: Judgement) -> tuple[int, ...]:
    """Less is better. Work that went where it may not is worse than any that stayed in bounds."""
    return any(reason.code in TRESPASSES for reason in judgement.reasons), *judgement.shortfall

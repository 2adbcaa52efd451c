"""How many requests a model's server can bear at once, found from how it answers.

A server with few slots queues the rest unsaid, which shows only in that each answer takes longer. So twice as many
requests are sent for a while, and kept to if their pace holds. Until then they may be queueing, and their clocks stand.
"""

import asyncio
import contextlib
import statistics
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Hashable
from dataclasses import dataclass, field

from trueloop.core.backoff import RateLimiter
from trueloop.core.results import Usage
from trueloop.runtime.models.answers import Waiting

MOST_SLOTS = 2048
_SLOWDOWN_OF_A_QUEUE = 1.25
_FEWEST_PROBES = 3
_READ_FOR_ONE_WRITTEN = 10  # About how many tokens a model reads in the time that it writes one.


@dataclass(eq=False)
class Turn:
    """One request at the server."""

    kind: Hashable
    """Requests of one kind, such as one judge's, are expected to go at one pace."""
    ahead: int
    """How many were there when it was sent."""
    is_probe: bool
    """It is beyond the slots that the server is known to have."""
    sent: float
    has_slot_since: float | None = None
    stopped_clock: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)


class ServerLoad:
    """The requests that one server has from us. Everything that talks to it shares this."""

    def __init__(self, slots: int) -> None:
        self.limiter = RateLimiter(None)
        self._slots = slots
        self._turns: list[Turn] = []
        self._door, self._room = asyncio.Lock(), asyncio.Event()
        self._paces: defaultdict[Hashable, deque[float]] = defaultdict(lambda: deque(maxlen=9))
        self._probes: list[tuple[float, float]] = []
        """The seconds that each took, and those that it should have taken."""
        self._until_probing = self._rest = 2
        self._silences = 0
        self._last_cut = 0.0

    @property
    def slots(self) -> int:
        """A server that lets even a lone request time out has no queue to respect, and must not cost a timeout each."""
        return self._slots if self._paces else max(self._slots, min(1 << self._silences, MOST_SLOTS))

    @contextlib.asynccontextmanager
    async def turn(self, kind: Hashable, waiting: Waiting) -> AsyncIterator[Turn]:
        """Waits for room. `waiting` is entered for that time, and for as long as the server may be queueing it."""
        with waiting():
            async with self._door:
                while len(self._turns) >= self.slots * (2 if self._may_probe(kind) else 1):
                    self._room.clear()
                    await self._room.wait()
                await self.limiter.turn()
        ahead = len(self._turns)
        turn = Turn(kind, ahead, ahead >= self.slots and kind in self._paces, time.monotonic())
        self._turns.append(turn)
        try:
            with turn.stopped_clock:
                if turn.is_probe:
                    turn.stopped_clock.enter_context(waiting())
                else:
                    turn.has_slot_since = turn.sent
                yield turn
        except asyncio.CancelledError:
            self._silences += 1
            raise
        finally:
            self._turns.remove(turn)
            self._start_clocks()
            self._room.set()

    def answered(self, turn: Turn, usage: Usage) -> float:
        """Learns from an answer, and returns the seconds that it took outside the server's queue."""
        now, paces = time.monotonic(), self._paces[turn.kind]
        seconds, work = now - turn.sent, 1 + usage.output_tokens + usage.input_tokens / _READ_FOR_ONE_WRITTEN
        if not turn.is_probe:
            paces.append(seconds / work)
            self._until_probing = max(0, self._until_probing - 1)
            return seconds
        due = work * statistics.median_low(paces)  # The low one, since a first answer may have loaded the model.
        if not self._until_probing and turn.ahead >= 2 * self._slots - 1:  # Only those met the whole load.
            self._note_probe(seconds, due)
        return now - turn.has_slot_since if turn.has_slot_since and seconds > _SLOWDOWN_OF_A_QUEUE * due else seconds

    def overloaded(self, turn: Turn, seconds: float) -> None:
        """The server has refused a request as one too many. Those that were sent with it count as one refusal."""
        self.limiter.hold(seconds)
        if turn.sent > self._last_cut:
            self._last_cut = time.monotonic()
            self._slots = max(1, min(self._slots, len(self._turns) // 2))
            self._stop_probing()

    def _may_probe(self, kind: Hashable) -> bool:
        return not self._until_probing and kind in self._paces

    def _note_probe(self, seconds: float, due: float) -> None:
        self._probes.append((seconds, due))
        if len(self._probes) < max(_FEWEST_PROBES, self._slots):
            return
        taken, all_due = map(sum, zip(*self._probes, strict=True))
        if taken > _SLOWDOWN_OF_A_QUEUE * all_due:
            self._stop_probing()
        else:
            self._slots, self._probes = min(2 * self._slots, MOST_SLOTS), []

    def _stop_probing(self) -> None:
        """For longer each time. It is tried again at all because a slow spell may have been chance."""
        self._rest = min(2 * self._rest, 64)
        self._until_probing, self._probes = self._rest * self._slots, []

    def _start_clocks(self) -> None:
        for turn in self._turns[: self.slots]:
            if turn.has_slot_since is None:
                turn.has_slot_since = time.monotonic()
                turn.stopped_clock.close()

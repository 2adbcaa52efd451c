"""Calling agents, in any role, within the limits of time and money, and keeping the account in the ledger."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from trueloop.agents import Report, Turn
from trueloop.agents.loop.ending import LoopOutcome, StopReason
from trueloop.agents.loop.spec import Stop
from trueloop.core.errors import InputError
from trueloop.core.results import Usage
from trueloop.ledger import Ledger
from trueloop.ledger.kinds import EventKind
from trueloop.runtime import process
from trueloop.runtime.render.wording import duration
from trueloop.workcopy.sandbox import RunDir

_READ_ONLY_ROLES = ("supervisor", "reviewer")
_LONGEST_PAUSE = 30 * 60
_LONGEST_WAIT = 12 * 3600  # Longer than a subscription's five-hour window, and shorter than its weekly one.
_WAITED_OUT = {"rate_limited": "is at a rate or usage limit", "overloaded": "finds its provider overloaded"}


class Worker(Protocol):
    """An agent, or something that takes a turn in its place."""

    @property
    def name(self) -> str: ...

    @property
    def reports_cost(self) -> bool: ...

    def work(self, run_dir: RunDir, turn: Turn) -> Report: ...


@dataclass(frozen=True)
class Spending:
    """One event in the account. `elapsed` is the loop's running time so far, over all of its starts."""

    elapsed: float
    role: str = ""
    usage: Usage = Usage()


@dataclass(frozen=True)
class Pause:
    """A wait for an agent's provider. It is stored so that a page can say why nothing happens."""

    why: str
    seconds: float


SPENDING = EventKind("spending", Spending)
PAUSE = EventKind("pause", Pause)


@dataclass(frozen=True)
class TotalSpent:
    """The time and the usage of some work so far."""

    seconds: float = 0.0
    usage: Usage = Usage()

    def __add__(self, other: "TotalSpent") -> "TotalSpent":
        return TotalSpent(self.seconds + other.seconds, self.usage + other.usage)


def total_spent(ledger: Ledger, entry: str) -> TotalSpent:
    events = ledger.read(entry, SPENDING)
    return TotalSpent(max((each.elapsed for each in events), default=0), sum((each.usage for each in events), Usage()))


def refuse_uncountable(stop: Stop, agents: Sequence[Worker]) -> None:
    """Refuse a dollar limit unless every agent can say what it costs."""
    for agent in agents:
        if stop.usd and not agent.reports_cost:
            raise InputError(
                f"{agent.name} reports no cost, so a limit of ${stop.usd:g} could not be kept; "
                "give --price IN,OUT (dollars per million tokens), or limit minutes instead"
            )


class Budget:
    """What one entry has spent of its limits, over all of its starts. Every turn of an agent is taken through it."""

    def __init__(
        self, ledger: Ledger, entry: str, stop: Stop, tell: Callable[[str], None], *, afresh: bool = False
    ) -> None:
        """`afresh` leaves out what the entry has spent before."""
        self._ledger = ledger
        self._entry = entry
        self._stop = stop
        self._tell = tell
        self._lock = threading.Lock()
        self._spent = self._costliest_turn = self._last_round = self._this_round = 0.0
        self._uncounted = False
        self._held_seconds = self._held_usd = 0.0
        earlier = [] if afresh else ledger.read(entry, SPENDING)
        self._began = time.monotonic() - max((spending.elapsed for spending in earlier), default=0)
        for spending in earlier:
            self._count(spending.usage.usd or 0)
        self._this_round = 0.0

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    def take(self, agent: Worker, run_dir: RunDir, brief: str, *, role: str, number: int, sharing: int = 1) -> Report:
        """One turn, begun again after each limit or overload. `sharing` turns split what is left to spend."""
        waited, pause = 0.0, float(os.environ.get("TRUELOOP_LIMIT_WAIT", 30))
        while True:
            timeout = max(0.1, min(self._stop.round_minutes * 60, self.seconds_left))
            usd = max(0.01, self.usd_left / sharing) if self._stop.usd else None
            report = agent.work(run_dir, Turn(brief, number, timeout, usd, read_only=role in _READ_ONLY_ROLES))
            self._charge(role, report)
            if not report.trouble or report.trouble.kind not in _WAITED_OUT or self._out_of_money(0):
                return report
            wait = max(report.trouble.retry_after, min(pause, 1.0)) if report.trouble.retry_after else pause
            if waited + wait > _LONGEST_WAIT:
                return report
            why = f"{agent.name} {_WAITED_OUT[report.trouble.kind]}"
            self._ledger.write(self._entry, PAUSE, Pause(why, wait))
            self._tell(f"{why}; waiting {duration(wait)}")
            if process.stopping.wait(max(0, min(wait, self.seconds_left))):
                raise KeyboardInterrupt
            if self.seconds_left <= 0:
                return report
            waited, pause = waited + wait, min(2 * pause, _LONGEST_PAUSE)

    def spend(self, role: str, usage: Usage) -> None:
        """Count a cost that is not an agent's turn, such as running cases."""
        self._ledger.write(self._entry, SPENDING, Spending(self.elapsed, role, usage))
        self._spent += usage.usd or 0

    def hold_back(self, seconds: float, usd: float) -> None:
        """Keep this much of the limits for after the last round."""
        self._held_seconds, self._held_usd = seconds, usd

    def close_round(self) -> None:
        """Record the time so far, and take this round's cost as the estimate for the next."""
        self._ledger.write(self._entry, SPENDING, Spending(self.elapsed))
        self._last_round, self._this_round = self._this_round, 0.0

    def ending(self) -> StopReason | None:
        """Why no more rounds fit, if so. One is not begun unless the money would cover one like the last."""
        if self.seconds_left <= 0:
            return StopReason(LoopOutcome.OUT_OF_TIME, f"the limit of {self._stop.minutes:g} minutes was reached")
        if self._stop.usd and self._uncounted:
            return StopReason(
                LoopOutcome.OUT_OF_BUDGET, "an agent reported no cost, so the dollar limit cannot be kept"
            )
        if self._out_of_money(self._last_round):
            why = f"${self._spent:.2f} of ${self._stop.usd:.2f} is spent, and the rest would not cover a round"
            return StopReason(LoopOutcome.OUT_OF_BUDGET, why)
        return None

    @property
    def seconds_left(self) -> float:
        return self._stop.minutes * 60 - self._held_seconds - self.elapsed if self._stop.minutes else float("inf")

    @property
    def usd_left(self) -> float:
        return self._stop.usd - self._held_usd - self._spent if self._stop.usd else float("inf")

    def _out_of_money(self, needed: float) -> bool:
        return max(needed, 1e-6) > self.usd_left + 1e-9

    def _charge(self, role: str, report: Report) -> None:
        self._ledger.write(self._entry, SPENDING, Spending(self.elapsed, role, report.usage))
        with self._lock:
            if report.usage.usd is not None or report.trouble:
                self._count(report.usage.usd or 0)
            else:  # Cut off before it could say. The limit assumes the worst that it has seen.
                self._uncounted = not self._costliest_turn
                self._count(self._costliest_turn)

    def _count(self, usd: float) -> None:
        self._spent += usd
        self._this_round += usd
        self._costliest_turn = max(self._costliest_turn, usd)

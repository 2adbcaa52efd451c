"""Keeping what trials cost below a cap.

What a trial costs is known only afterwards. So one is begun only if there is room for it at the price of the dearest
so far, and beside others only if there is room for twice that.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable

from trueloop.core.results import Result, Status
from trueloop.evals.run.outcome import TrialOutcome

_MOST_UNREPORTED = 3
_ROUNDING = 1e-9


class SpendingCap:
    """One cap for one run, or for all the runs of a matrix."""

    def __init__(self, usd: float) -> None:
        self.usd = usd
        self.why_stopped = ""
        self._spent: float | None = None
        self._dearest: defaultdict[str, float] = defaultdict(float)
        self._paid: Counter[str] = Counter()
        self._unreported = 0
        self._under_way: list[str] = []
        self._door, self._ended = asyncio.Lock(), asyncio.Event()

    def count(self, run: str, result: Result) -> None:
        usd = result.usage.usd
        if usd is not None:
            self._spent = (self._spent or 0) + usd
            self._dearest[run] = max(self._dearest[run], usd)
            self._paid[run] += usd > 0

    async def within(self, run: str, attempt: Callable[[], Awaitable[TrialOutcome]]) -> TrialOutcome | None:
        """None if there is no room for it."""
        async with self._door:
            while self._under_way and not self._fits_beside_others(run):
                self._ended.clear()
                await self._ended.wait()
            price = self._dearest[run] or max(self._dearest.values())
            if not self.why_stopped and not self._under_way and not self._has_room(price):
                self.why_stopped = (
                    f"${self._spent:.4g} is spent, and one more trial could pass the cap of ${self.usd:g}"
                )
            if self.why_stopped:
                return None
            self._under_way.append(run)
        try:
            outcome = await attempt()
            self.count(run, outcome.result)
            self._stop_if_blind(outcome)
            return outcome
        finally:
            self._under_way.remove(run)
            self._ended.set()

    def _stop_if_blind(self, outcome: TrialOutcome) -> None:
        self._unreported += outcome.result.usage.usd is None and outcome.result.status is not Status.ERROR
        if outcome.is_unpriced or (self._spent is None and self._unreported >= _MOST_UNREPORTED):
            self.why_stopped = f"trials do not report all that they cost, so ${self.usd:g} cannot be kept to"

    def _fits_beside_others(self, run: str) -> bool:
        """No more go at once than have shown their price."""
        runs = [*self._under_way, run]
        is_known = all(count <= self._paid[each] for each, count in Counter(runs).items())
        return is_known and self._has_room(2 * sum(self._dearest[each] for each in runs))

    def _has_room(self, usd: float) -> bool:
        return (self._spent or 0) + usd <= self.usd + _ROUNDING

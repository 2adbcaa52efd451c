"""How long to wait before asking a busy service again."""

import asyncio
import contextlib
import random
import time
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

LONGEST_PAUSE = 120.0
_FIRST_PAUSE = 0.5
_LONGEST_GUESS = 30.0


class RateLimiter:
    """When the next request may go. A service that asks one trial to wait has asked them all."""

    def __init__(self, rate: float | None) -> None:
        self._gap = 1 / rate if rate else 0.0
        self._held_until = self._next_turn = 0.0
        self._queue = asyncio.Lock()

    def keep_below(self, rate: float) -> None:
        """Of several limits, the strictest holds."""
        self._gap = max(self._gap, 1 / rate)

    def hold(self, seconds: float) -> None:
        self._held_until = max(self._held_until, time.monotonic() + seconds)

    @property
    def free(self) -> bool:
        return not self._gap and self._held_until <= time.monotonic()

    async def unheld(self) -> None:
        """Waits for as long as the service has asked."""
        while time.monotonic() < self._held_until:
            await asyncio.sleep(self._held_until - time.monotonic())

    async def turn(self) -> None:
        """Waits until this request may go."""
        async with self._queue:
            while time.monotonic() < self._next_turn:
                await asyncio.sleep(self._next_turn - time.monotonic())
            await self.unheld()
            self._next_turn = time.monotonic() + self._gap


def pause(failures: int, asked: float | None = None) -> float | None:
    """Seconds to wait after that many failures. None if the service asked for longer than is worth waiting."""
    if asked is not None:
        return asked if asked <= LONGEST_PAUSE else None
    # Spread out, so that calls which failed together do not come back together.
    return min(_LONGEST_GUESS, _FIRST_PAUSE * 2.0 ** (failures - 1)) * random.uniform(0.5, 1)


def retry_after(header: str | None, now: datetime) -> float | None:
    """The seconds that a Retry-After header asks for, as a number or as a date."""
    if not header:
        return None
    with contextlib.suppress(ValueError):
        seconds = float(header)
        return seconds if seconds >= 0 else None
    with contextlib.suppress(ValueError, OverflowError):
        moment = parsedate_to_datetime(header)
        return max(0.0, (moment.replace(tzinfo=moment.tzinfo or UTC) - now).total_seconds())
    return None

"""How long to wait before asking a busy service again."""

import contextlib
import random
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

LONGEST_PAUSE = 120.0
_FIRST_PAUSE = 0.5
_LONGEST_GUESS = 30.0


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
        return seconds if (seconds := float(header)) >= 0 else None
    with contextlib.suppress(ValueError, OverflowError):
        moment = parsedate_to_datetime(header)
        return max(0.0, (moment.replace(tzinfo=moment.tzinfo or UTC) - now).total_seconds())
    return None

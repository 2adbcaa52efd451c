"""How much the server takes: the size and shape of a body, and requests a minute."""

import json
import math
import time
from typing import Any, NoReturn

from trueloop.team.usecases.answers import Refusal

FORM_BYTES, JSON_BYTES, UPLOAD_BYTES = 64_000, 16_000_000, 100_000_000
DEPTH, VALUES = 128, 1_000_000


class Malformed(Refusal):
    status = 400


class TooLarge(Refusal):
    status = 413


class TooMany(Refusal):
    status = 429

    def __init__(self, per_minute: int) -> None:
        super().__init__(f"too many requests: the limit is {per_minute:,} a minute")
        self.retry_after = math.ceil(60 / per_minute)


class RequestRate:
    """A bucket for each name, which holds a minute's requests and fills evenly."""

    def __init__(self, per_minute: int) -> None:
        self._most = per_minute
        self._buckets: dict[str, tuple[float, float]] = {}

    def take(self, name: str) -> None:
        now = time.monotonic()
        # Taken out and put back, so that the oldest come first. One that has rested for a minute is full anyway.
        left, then = self._buckets.pop(name, (self._most, now))
        self._forget_unused(since=now - 60)
        left = min(self._most, left + (now - then) * self._most / 60)
        self._buckets[name] = (left - 1 if left >= 1 else left, now)
        if left < 1:
            raise TooMany(self._most)

    def _forget_unused(self, since: float) -> None:
        while self._buckets:
            oldest, (_, used) = next(iter(self._buckets.items()))
            if used >= since:
                return
            del self._buckets[oldest]


def check_json(body: bytes, *, any_text: bool = False) -> None:
    """Refuses what one of the databases, or a later reader, could not take. Pushed outputs may hold `any_text`."""
    try:
        level = [json.loads(body, parse_constant=_not_finite, parse_float=_finite)]
    except RecursionError:
        raise Malformed(f"the body is nested more than {DEPTH} deep") from None
    except ValueError as error:
        raise Malformed(f"the body is not JSON: {error}") from None
    seen = 0
    for _ in range(DEPTH + 1):
        seen += len(level)
        if seen > VALUES:
            raise TooLarge(f"the body holds more than {VALUES:,} values")
        level = _inside(level, any_text)
        if not level:
            return
    raise Malformed(f"the body is nested more than {DEPTH} deep")


def _inside(values: list[Any], any_text: bool) -> list[Any]:
    inner: list[Any] = []
    for value in values:
        if isinstance(value, dict | list):
            inner += [*value, *value.values()] if isinstance(value, dict) else value
        elif isinstance(value, str) and not any_text:
            check_text(value)
    return inner


def check_text(text: str) -> None:
    if "\0" in text:
        raise Refusal("text must not hold a NUL character; send such a file as an attachment, in base64")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise Refusal("text must not hold half of a surrogate pair") from None


def _finite(spelled: str) -> float:
    number = float(spelled)
    return number if math.isfinite(number) else _not_finite(spelled[:20])


def _not_finite(spelled: str) -> NoReturn:
    raise Refusal(f"{spelled} is not a number that can be stored")

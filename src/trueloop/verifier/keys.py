"""What a record's key says: the field's name, and the unit of its bare numbers."""

import functools
import re
from typing import NamedTuple

from trueloop.verifier import numerals
from trueloop.verifier.numerals import CURRENCIES, SCALES, Unit
from trueloop.verifier.words import spaced

_LONGEST_UNIT = 80
_SCALES = {"k": "thousand", "m": "million", "mn": "million", "bn": "billion"} | {
    form: word for word in SCALES for form in (word, f"{word}s")
}
# As in `revenue usd m`.
_SCALED_MONEY = re.compile(rf"\s*[ (\[]([$€£¥]|[a-z]{{3}}) ?({'|'.join(_SCALES)})[)\]]?$", re.IGNORECASE)
# Not the day of `eur per day`, nor the percent of `minutes to 50 percent`: the unit of these comes first.
_AT_THE_END = re.compile(r"\s*[(\[]([^()\[\]]+)[)\]]$|(?: in)?(?<!\bper)(?<!\bto \d\d)[ /](\S+)$|(天)数$")
_AT_THE_START = re.compile(r"(\S+(?= per )|\S+s(?= to ))")


class KeyUnit(NamedTuple):
    unit: Unit
    scale: float
    words: str
    """As they would follow a number in a sentence."""


def unit_named(words: str) -> KeyUnit | None:
    found = numerals.unit_in(words)
    return KeyUnit(*found, words) if found else None


@functools.lru_cache(maxsize=4096)
def label_of(key: str) -> tuple[str, KeyUnit | None]:
    """A key's name and unit: `wait_days` is a wait, in days. A second line is the heading of the value's column."""
    label, _, column = spaced(key).strip().partition("\n")
    for name in (label, column):
        if found := _unit_at_the_end(name):
            return (label[: found[0]] if name is label else label), found[1]
    opening = _AT_THE_START.match(label)
    unit = unit_named(opening[1]) if opening else None
    return label, unit and unit._replace(words=label)


def _unit_at_the_end(name: str) -> tuple[int, KeyUnit] | None:
    """Where it starts, and what it is."""
    start = max(0, len(name) - _LONGEST_UNIT)
    money = _SCALED_MONEY.search(name, start)
    currency = numerals.unit(money[1]) if money else None
    if money and currency and currency.dimension in CURRENCIES:
        scale = _SCALES[money[2].lower()]
        return money.start(), KeyUnit(currency, SCALES[scale], f"{scale} {money[1]}")
    match = _AT_THE_END.search(name, start)
    words = match[match.lastindex or 0] if match else ""
    unit = unit_named(words) if words not in ("", "min") else None
    return (match.start(), unit) if match and unit else None

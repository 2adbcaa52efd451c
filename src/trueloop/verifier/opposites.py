"""Words of direction, each with its opposite in the same form."""

import re
from collections.abc import Iterable


def _pairs(text: str) -> dict[str, str]:
    return dict(pair.split("/") for pair in text.split())


# The word for more comes first.
TRENDS = _pairs(
    """up/down rise/fall rises/falls rose/fell risen/fallen rising/falling grow/shrink grows/shrinks grew/shrank
    grown/shrunk growing/shrinking growth/decline increase/decrease increases/decreases increased/decreased
    increasing/decreasing gain/drop gains/drops gained/dropped climbed/slid climbs/slides jumped/slipped lifts/lowers
    raise/reduce raises/reduces raised/reduced boosted/cut improved/declined widened/narrowed extended/shortened
    增长/下降 增加/减少 上涨/下跌 上升/下滑 上调/下调 上浮/下浮 提高/降低 提升/缩减 回升/回落
    延长/缩短 加重/减轻 涨/跌 升/降"""
)
COMPARISONS = _pairs(
    """more/less higher/lower longer/shorter larger/smaller heavier/lighter faster/slower dearer/cheaper
    高于/低于 高/低 多/少 贵/便宜"""
)
_OTHERS = _pairs(
    """after/before above/below later/earlier includes/excludes included/excluded including/excluding always/never
    open/closed won/lost 之后/之前 以上/以下 包含/不含 最高/最低"""
)
_EVERY = TRENDS | COMPARISONS | _OTHERS
OPPOSITES = {one: other for pair in _EVERY.items() for one, other in (pair, pair[::-1]) if len(one) > 1}
"""Both ways round. A single Chinese character is left out, as it is part of many other words."""


def any_of(words: Iterable[str]) -> str:
    """A pattern that finds any of the words, the longest first, and not inside a longer English word."""
    return rf"(?<![A-Za-z])(?:{'|'.join(map(re.escape, sorted(words, key=len, reverse=True)))})(?![A-Za-z'])"

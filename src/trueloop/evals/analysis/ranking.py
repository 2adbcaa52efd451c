"""Which of several systems is best on the same cases, and which cannot be told from it."""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import TypeVar

from trueloop.evals.analysis.figures import FigureShift, Reading, paired

Name = TypeVar("Name")

ALPHA = 0.05
DROPPING_ALPHA = 0.08
"""For one look at one system. `benchmarks/dropping.py` measures how seldom all the looks together lose the best."""
_FIRST_LOOK = 16
_GROWTH = 1.2


def merit(reading: Reading) -> float:
    """Higher is better, and no figure is worst."""
    if reading.value is None:
        return -math.inf
    return -reading.value if reading.formula.more_is_better is False else reading.value


def against_best(best: Reading, other: Reading, groups: Mapping[str, str], systems: int) -> FigureShift:
    """On the cases that both have. The level is shared among the comparisons, of which each system but one has one."""
    shared = best.parts.keys() & other.parts.keys()
    return paired(best.only(shared), other.only(shared), groups, ALPHA / max(1, systems - 1))


def looks(cases: int) -> Iterator[int]:
    """The numbers of cases after which losers are dropped."""
    size = _FIRST_LOOK
    while size < cases:
        yield size
        size = math.ceil(size * _GROWTH)


def clear_losers(readings: Mapping[Name, Reading], leaders: Collection[Name], groups: Mapping[str, str]) -> list[Name]:
    """Those that are clearly behind the best of `leaders`."""
    if not leaders:
        return []
    best = max((readings[name] for name in leaders), key=merit)
    return [name for name, each in readings.items() if paired(best, each, groups, DROPPING_ALPHA).verdict == "worse"]

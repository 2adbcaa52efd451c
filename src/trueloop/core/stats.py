"""The statistics behind scores and comparisons. A unit is a case, or a group of cases that stand or fall together."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

Z95 = 1.959963984540054
Z99 = 2.5758293035489004
_EXACT_WORK = 200_000
_GRID = 10**6


@dataclass(slots=True)
class Mean:
    """A weighted mean of independent units, in constant memory."""

    units: int = 0
    weight: float = 0.0
    total: float = 0.0
    largest: float = 0.0
    _squares: tuple[float, float, float] = (0.0, 0.0, 0.0)

    def add(self, value: float, weight: float = 1.0) -> None:
        if weight:
            self.units += 1
            self.weight += weight
            self.total += weight * value
            self.largest = max(self.largest, abs(value))
            ww, wwx, wwxx = self._squares
            square = weight * weight
            self._squares = (ww + square, wwx + square * value, wwxx + square * value * value)

    @property
    def value(self) -> float:
        return self.total / self.weight if self.weight else 0.0

    def interval(self, z: float = Z95) -> tuple[float, float]:
        """For values from 0 to 1. On passes and failures of equal weight, this is Agresti and Coull's interval."""
        return self._interval(0, 1, z * z / 2, z) if self.units else (0.0, 1.0)

    def interval_of_differences(self, z: float = Z95) -> tuple[float, float]:
        """For paired differences, from -1 to 1. After Bonett and Price, with one more unit each way."""
        reach = self.largest or 1
        low, high = self._interval(-reach, reach, 1, z) if self.units else (-1.0, 1.0)
        return low, high

    def _interval(self, low: float, high: float, added: float, z: float) -> tuple[float, float]:
        """A normal interval after `added` units are imagined at each end, so that it never has no width."""
        ww, wwx, wwxx = self._squares
        typical = ww / self.weight
        weight = self.weight + 2 * added * typical
        centre = (self.total + added * typical * (low + high)) / weight
        spread = wwxx - 2 * centre * wwx + centre * centre * ww
        spread += added * typical**2 * ((low - centre) ** 2 + (high - centre) ** 2)
        half = z * math.sqrt(max(spread, 0)) / weight
        return min(self.value, max(low, centre - half)), max(self.value, min(high, centre + half))


def interval_of_share(share: float, units: int) -> tuple[float, float]:
    """The interval of a mean whose spread is not known. The widest is assumed, that of passes and failures."""
    return Mean(units, units, share * units, 1, (units, share * units, share * units)).interval()


def pass_at(k: int, passed: int, trials: int) -> float:
    """The chance that at least one of k trials passes."""
    return 1 - math.comb(trials - passed, k) / math.comb(trials, k)


def pass_all(k: int, passed: int, trials: int) -> float:
    """pass^k: the chance that every one of k trials passes."""
    return math.comb(passed, k) / math.comb(trials, k)


def variance(scores: Sequence[float]) -> float:
    mean = math.fsum(scores) / len(scores)
    return math.fsum((score - mean) ** 2 for score in scores) / (len(scores) - 1) if len(scores) > 1 else 0.0


def agreement(scores: Sequence[float]) -> float:
    """1, less the mean distance between two trials. For passes and failures, the chance that two trials agree."""
    count = len(scores)
    distance = math.fsum((2 * rank - count + 1) * score for rank, score in enumerate(sorted(scores)))
    return 1 - distance / math.comb(count, 2) if count > 1 else 1.0


def sign_flip_p(differences: Iterable[float]) -> float:
    """The chance of a sum at least this high, if each difference were as likely to have had the other sign.

    It is exact while that is cheap. Beyond, there are enough differences for the normal approximation.
    """
    changed = [difference for difference in differences if abs(difference) > 1e-12]
    if not changed:
        return 1.0
    scale = _GRID / max(map(abs, changed))
    sizes = sorted(max(1, round(abs(difference) * scale)) for difference in changed)
    lost = sum(max(1, round(-difference * scale)) for difference in changed if difference < 0)
    # The chances of each total of losses, up to the one seen. Rounding must not break a tie.
    limit, work = lost + (len(sizes) if lost else 0), 0
    chances = {0: 1.0}
    for size in sizes:
        work += len(chances)
        if work > _EXACT_WORK:
            z = (sum(sizes) - 2 * lost - sizes[0]) / math.sqrt(sum(size * size for size in sizes))
            return math.erfc(z / math.sqrt(2)) / 2
        after: defaultdict[int, float] = defaultdict(float)
        for total, chance in chances.items():
            after[total] += chance / 2
            if total + size <= limit:
                after[total + size] += chance / 2
        chances = after
    return min(1.0, math.fsum(chances.values()))


def units_needed(differences: Sequence[float]) -> int | None:
    """How many units would show a difference of the size seen, four times in five. None if none was seen."""
    mean = math.fsum(differences) / len(differences) if differences else 0
    if abs(mean) < 1e-9:
        return None
    second_moment = math.fsum(difference**2 for difference in differences) / len(differences)
    return math.ceil((Z95 + 0.8416) ** 2 * second_moment / mean**2)

"""A scorer against people's labels, and the score that people would have given to the whole run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from trueloop.core import stats

_IMAGINED = 0.5
"""The weight of one imagined case of each kind, so that a judge who was never wrong on a few is not trusted blindly."""


class Labelled(NamedTuple):
    people: float
    """1 for a pass, and 0 for a failure."""
    judge: float
    """The scorer's score."""
    weight: float = 1.0


@dataclass(frozen=True)
class Estimate:
    score: float
    interval: tuple[float, float]
    """95%."""


def kappa(pairs: Sequence[tuple[bool, bool]]) -> float | None:
    """Cohen's. None if both always give one and the same answer, since chance then explains all."""
    one, other = (sum(side) / len(pairs) for side in zip(*pairs, strict=True))
    by_chance = one * other + (1 - one) * (1 - other)
    agreed = sum(first == second for first, second in pairs) / len(pairs)
    return (agreed - by_chance) / (1 - by_chance) if by_chance < 1 else None


def corrected(sample: Sequence[Labelled], judged: float, cases: int, units: int) -> Estimate:
    """Prediction-powered inference, with the judge trusted as far as it follows the labels (PPI++).

    `judged` is the scorer's mean over all the `cases`, of which `sample` is a random part, and `units` are independent.
    The interval has the error of labelling only a sample, and that of the cases being one.
    """
    typical = math.fsum(case.weight**2 for case in sample) / math.fsum(case.weight for case in sample)
    imagined = [Labelled(people, judge, _IMAGINED * typical) for people in (0, 1) for judge in (0, 1)]
    padded = [*sample, *imagined]
    trust = _slope(padded)

    def residue(case: Labelled) -> float:
        return case.people - trust * case.judge

    def estimate(labelled: Sequence[Labelled]) -> float:
        return trust * judged + _mean([residue(case) for case in labelled], labelled)

    score, centre = (min(max(estimate(each), 0.0), 1.0) for each in (sample, padded))
    mean = centre - trust * judged
    spread = math.fsum(case.weight**2 * (residue(case) - mean) ** 2 for case in sample)
    spread += math.fsum(case.weight * typical * (residue(case) - mean) ** 2 for case in imagined)
    of_labels = spread / math.fsum(case.weight for case in padded) ** 2 * (1 - len(sample) / cases)
    low, high = stats.interval_of_share(score, units)
    # One degree of freedom goes to the mean, and one to the trust.
    half = stats.Z95 * math.sqrt(of_labels * len(padded) / (len(padded) - 2))
    return Estimate(
        score,
        (
            max(0.0, min(score, centre - math.hypot(half, score - low))),
            min(1.0, max(score, centre + math.hypot(half, high - score))),
        ),
    )


def _slope(labelled: Sequence[Labelled]) -> float:
    judge, people = (_mean([getattr(case, who) for case in labelled], labelled) for who in ("judge", "people"))
    together = _mean([(case.judge - judge) * (case.people - people) for case in labelled], labelled)
    return min(max(together / _mean([(case.judge - judge) ** 2 for case in labelled], labelled), 0.0), 1.0)


def _mean(values: Sequence[float], labelled: Sequence[Labelled]) -> float:
    weights = [case.weight for case in labelled]
    return math.fsum(value * weight for value, weight in zip(values, weights, strict=True)) / math.fsum(weights)

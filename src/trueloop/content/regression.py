"""Fitting the claim-support model: logistic regression by L-BFGS, in plain Python to keep the install small."""

import math
import operator
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from trueloop.content.support import Features

Vector = list[float]
_STEPS = 60
_MEMORY = 8
_FEWEST_GROUPS = 3
# How hard each weight is pulled to zero. There are thousands of words, and few examples of each.
_PENALTY, _WORD_PENALTY = 0.5, 10.0


class Bag(NamedTuple):
    """Claims of which it is known whether any is at fault: one claim, or all those of a page labelled only as risky."""

    claims: Sequence[Features]
    faulty: bool
    group: str


def fit(bags: Sequence[Bag], start: Mapping[str, float] | None = None) -> dict[str, float]:
    """A feature that few sources have is left out: it would only tell those sources."""
    seen = Counter(name for name, _ in {(name, bag.group) for bag in bags for claim in bag.claims for name in claim})
    names = sorted(name for name, groups in seen.items() if groups >= _FEWEST_GROUPS or name == "bias")
    column = {name: number for number, name in enumerate(names)}
    rows = [[(column[name], value) for name, value in c.items() if name in column] for bag in bags for c in bag.claims]
    columns: list[list[tuple[int, float]]] = [[] for _ in names]
    for number, row in enumerate(rows):
        for index, value in row:
            columns[index].append((number, value))
    penalties = [0.01 if name == "bias" else _WORD_PENALTY if "=" in name else _PENALTY for name in names]
    # Each weight is searched in units of its own curvature, which takes far fewer steps.
    scales = [
        (p + 0.05 * sum(v * v for _, v in entries)) ** -0.5 for p, entries in zip(penalties, columns, strict=True)
    ]
    scores_of, gradient_of = _Matrix(rows), _Matrix(columns)

    def objective(scaled: Vector) -> tuple[float, Vector]:
        weights = list(map(operator.mul, scaled, scales))
        loss, slopes = _loss(bags, scores_of.times(weights))
        pulls = list(map(operator.mul, weights, penalties))
        gradient = map(operator.add, gradient_of.times(slopes), pulls)
        return loss + _dot(pulls, weights) / 2, list(map(operator.mul, gradient, scales))

    found = _minimise(
        objective, [(start or {}).get(name, 0) / scale for name, scale in zip(names, scales, strict=True)]
    )
    weights = {name: round(x * scale, 3) for name, x, scale in zip(names, found, scales, strict=True)}
    return {name: weight for name, weight in weights.items() if abs(weight) >= 0.01}


class _Matrix:
    """Sparse. Most entries are 1, and those need no multiplying."""

    def __init__(self, rows: Sequence[Sequence[tuple[int, float]]]) -> None:
        self._rows = [
            ([i for i, v in row if v == 1], [i for i, v in row if v != 1], [v for _, v in row if v != 1])
            for row in rows
        ]

    def times(self, vector: Vector) -> Vector:
        at = vector.__getitem__
        return [sum(map(at, ones)) + sum(map(operator.mul, map(at, rest), values)) for ones, rest, values in self._rows]


def _loss(bags: Sequence[Bag], scores: Vector) -> tuple[float, Vector]:
    """The negative log-likelihood, and its slope by each claim's score."""
    odds = [math.exp(max(-30, min(30, score))) for score in scores]
    slopes, loss, at = [each / (1 + each) for each in odds], 0.0, 0
    for bag in bags:
        end = at + len(bag.claims)
        surprise = sum(map(math.log1p, odds[at:end]))  # At there being no fault.
        if bag.faulty:
            loss -= math.log(-math.expm1(-surprise))
            slopes[at:end] = [-slope / math.expm1(min(surprise, 500)) for slope in slopes[at:end]]
        else:
            loss += surprise
        at = end
    return loss, slopes


def _dot(a: Vector, b: Vector) -> float:
    total: float = sum(map(operator.mul, a, b))
    return total


def _plus(a: Vector, factor: float, b: Vector) -> Vector:
    return [x + factor * y for x, y in zip(a, b, strict=True)]


def _minimise(objective: Callable[[Vector], tuple[float, Vector]], point: Vector) -> Vector:
    loss, gradient = objective(point)
    history: deque[tuple[Vector, Vector, float]] = deque(maxlen=_MEMORY)
    for _ in range(_STEPS):
        direction, size = _direction(gradient, history), 1.0
        while (tried := objective(moved := _plus(point, -size, direction)))[0] > loss:
            if (size := size / 4) < 1e-6:
                return point
        step, change = _plus(moved, -1, point), _plus(tried[1], -1, gradient)
        if (curvature := _dot(step, change)) > 1e-12:
            history.append((step, change, curvature))
        gain, point, (loss, gradient) = loss - tried[0], moved, tried
        if gain < 2e-5 * loss:
            break
    return point


def _direction(gradient: Vector, history: deque[tuple[Vector, Vector, float]]) -> Vector:
    direction, shares = gradient, []
    for step, change, curvature in reversed(history):
        shares.append(_dot(step, direction) / curvature)
        direction = _plus(direction, -shares[-1], change)
    size = history[-1][2] / _dot(history[-1][1], history[-1][1]) if history else 0.05
    direction = [size * each for each in direction]
    for (step, change, curvature), share in zip(history, reversed(shares), strict=True):
        direction = _plus(direction, share - _dot(change, direction) / curvature, step)
    return direction

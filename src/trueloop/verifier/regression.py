"""Fitting the claim-support model: logistic regression by L-BFGS, in plain Python to keep the install small."""

import math
import operator
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from trueloop.verifier.support import Features

Vector = list[float]
_STEPS = 60
_MEMORY = 8
_FEWEST_GROUPS = 3


class Bag(NamedTuple):
    """Claims of which it is known whether any is at fault: one claim, or all those of a page labelled only as risky."""

    claims: Sequence[Features]
    faulty: bool
    group: str
    weight: float = 1


def fit(bags: Sequence[Bag], word_penalty: float, start: Mapping[str, float] | None = None) -> dict[str, float]:
    """The weight of each feature. One that few sources have is left out, as it would only identify them."""
    seen = Counter(name for name, _ in {(name, bag.group) for bag in bags for claim in bag.claims for name in claim})
    names = sorted(name for name, groups in seen.items() if groups >= _FEWEST_GROUPS or name == "bias")
    column = {name: number for number, name in enumerate(names)}
    claims = {id(claim): claim for bag in bags for claim in bag.claims}  # One may be in several bags.
    row_of = {key: number for number, key in enumerate(claims)}
    members = [[row_of[id(claim)] for claim in bag.claims] for bag in bags]
    rows = [[(column[name], value) for name, value in claim.items() if name in column] for claim in claims.values()]
    columns: list[list[tuple[int, float]]] = [[] for _ in names]
    for number, row in enumerate(rows):
        for index, value in row:
            columns[index].append((number, value))
    penalties = [
        word_penalty if "=" in name else _penalty(name, [v for _, v in own], len(rows))
        for name, own in zip(names, columns, strict=True)
    ]
    # Each weight is searched in units of its own curvature, which takes far fewer steps.
    scales = [
        (p + 0.15 * sum(v * v for _, v in entries)) ** -0.5 for p, entries in zip(penalties, columns, strict=True)
    ]
    scores_of, gradient_of = _Matrix(rows), _Matrix(columns)

    def objective(scaled: Vector) -> tuple[float, Vector]:
        weights = list(map(operator.mul, scaled, scales))
        loss, slopes = _loss(bags, members, scores_of.times(weights))
        pulls = list(map(operator.mul, weights, penalties))
        gradient = map(operator.add, gradient_of.times(slopes), pulls)
        return loss + _dot(pulls, weights) / 2, list(map(operator.mul, gradient, scales))

    found = _minimise(
        objective, [(start or {}).get(name, 0) / scale for name, scale in zip(names, scales, strict=True)]
    )
    weights = {name: round(x * scale, 3) for name, x, scale in zip(names, found, scales, strict=True)}
    return {name: weight for name, weight in weights.items() if abs(weight) >= 0.01}


def _penalty(name: str, values: Vector, rows: int) -> float:
    """How hard a weight is pulled to zero. `values` leaves out the zeros."""
    if name == "bias":
        return 0.01
    if name.startswith(("rule:", "judge:")):
        return 0.5
    # By its variance, so that a measure's say does not depend on its scale.
    return 60 * (_dot(values, values) / rows - (sum(values) / rows) ** 2 + 0.003)


class _Matrix:
    """A sparse matrix. Most entries are 1, and those need no multiplying."""

    def __init__(self, rows: Sequence[Sequence[tuple[int, float]]]) -> None:
        self._rows = [
            ([i for i, v in row if v == 1], [i for i, v in row if v != 1], [v for _, v in row if v != 1])
            for row in rows
        ]

    def times(self, vector: Vector) -> Vector:
        at = vector.__getitem__
        return [sum(map(at, ones)) + sum(map(operator.mul, map(at, rest), values)) for ones, rest, values in self._rows]


def _loss(bags: Sequence[Bag], members: Sequence[list[int]], scores: Vector) -> tuple[float, Vector]:
    """The negative log-likelihood, and its slope by each claim's score."""
    odds = [math.exp(max(-30, min(30, score))) for score in scores]
    surprises, pulls, loss = list(map(math.log1p, odds)), [0.0] * len(odds), 0.0
    for bag, rows in zip(bags, members, strict=True):
        surprise = sum(map(surprises.__getitem__, rows))  # At there being no fault.
        loss += bag.weight * (-math.log(-math.expm1(-surprise)) if bag.faulty else surprise)
        pull = -bag.weight / math.expm1(min(surprise, 500)) if bag.faulty else bag.weight
        for row in rows:
            pulls[row] += pull
    return loss, [pull * each / (1 + each) for pull, each in zip(pulls, odds, strict=True)]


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
        moved = _plus(point, -size, direction)
        new_loss, new_gradient = objective(moved)
        while new_loss > loss:
            size /= 4
            if size < 1e-6:
                return point
            moved = _plus(point, -size, direction)
            new_loss, new_gradient = objective(moved)
        step, change = _plus(moved, -1, point), _plus(new_gradient, -1, gradient)
        curvature = _dot(step, change)
        if curvature > 1e-12:
            history.append((step, change, curvature))
        gain = loss - new_loss
        point, loss, gradient = moved, new_loss, new_gradient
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

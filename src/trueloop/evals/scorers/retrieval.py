"""How well a ranked list of ids finds the relevant ones."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from trueloop.core.text import counted, listed
from trueloop.core.values import as_text, structured
from trueloop.evals.scorers.base import Grade, ScorerFailure
from trueloop.evals.scorers.matching import shown
from trueloop.evals.spec import template
from trueloop.evals.spec.scorers import ScorerSpec
from trueloop.evals.trial import Trial

_BETWEEN_IDS = re.compile(r"[,;|\n，；、]")

Gains = Sequence[float]


def _discounted(gains: Iterable[float]) -> float:
    return math.fsum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, 1))


_MEASURES: dict[str, Callable[[Gains, Gains, int | None], float]] = {
    "hit": lambda found, relevant, k: float(any(found)),
    "recall": lambda found, relevant, k: sum(map(bool, found)) / len(relevant),
    "precision": lambda found, relevant, k: sum(map(bool, found)) / (k or len(found) or 1),
    "mrr": lambda found, relevant, k: next((1 / rank for rank, gain in enumerate(found, 1) if gain), 0.0),
    "ndcg": lambda found, relevant, k: _discounted(found) / _discounted(sorted(relevant, reverse=True)[:k]),
}
"""From the gain at each rank, those of all relevant ids, and the cut-off."""


def retrieval(spec: ScorerSpec, trial: Trial, output: Any) -> Grade:
    """An id that is returned twice takes two places, and is relevant only in the first."""
    try:
        relevant = _relevant(template.fill(spec.relevant, trial.values))
    except template.Unfilled as error:
        raise ScorerFailure(str(error)) from None
    ranked, unfound = _ids(output, "the output")[: spec.k], dict(relevant)
    gains = [unfound.pop(name, 0.0) for name in ranked]
    score = min(1.0, _MEASURES[spec.value](gains, list(relevant.values()), spec.k))
    ranks = [str(rank) for rank, gain in enumerate(gains, 1) if gain]
    found = f"{len(ranks)} of {counted(len(relevant), 'relevant id')} among the first {spec.k or len(ranked)}"
    where = f", at {listed(ranks)}" if ranks else ""
    return Grade(score, found + where + (f"; missed {listed(list(unfound))}" if unfound else ""))


def _relevant(value: Any) -> dict[str, float]:
    """A list of ids, or a mapping from each to its grade."""
    grades = structured(value)
    if not isinstance(grades, Mapping):
        grades = dict.fromkeys(_ids(value, "the relevant ids"), 1)
    if not all(isinstance(grade, int | float) and grade >= 0 for grade in grades.values()):
        raise ScorerFailure(f"{shown(value)} must give each id a grade of 0 or more")
    relevant = {name: float(grade) for name, grade in grades.items() if grade}
    if not relevant:
        raise ScorerFailure("the case has no relevant id")
    return relevant


def _ids(value: Any, what: str) -> list[str]:
    """A list, or a text that spells one. `7` and `"7"` are one id, as a table cannot tell them apart."""
    if isinstance(value, str) and not isinstance(structured(value), list | dict):
        parts = _BETWEEN_IDS.split(value.strip().removeprefix("[").removesuffix("]"))
        return [name for name in (part.strip().strip("'\"") for part in parts) if name]
    items = structured(value) if isinstance(value, str | list | dict) else [] if value is None else [value]
    if not isinstance(items, list) or any(isinstance(item, dict | list) for item in items):
        raise ScorerFailure(f"{what} must be a list of ids, not {shown(value)}; pick them as in `at: $.hits[*].id`")
    return [as_text(item).strip() for item in items]

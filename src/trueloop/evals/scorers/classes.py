"""`classify` scores a classifier. Precision, recall and the confusion matrix are figures of the counts it reports."""

from collections.abc import Mapping
from typing import Any

from trueloop.core.values import as_text
from trueloop.evals.scorers.base import Grade, ScorerFailure
from trueloop.evals.scorers.matching import shown
from trueloop.evals.scorers.wanted import wanted
from trueloop.evals.spec.scorers import ScorerSpec
from trueloop.evals.trial import Trial

OTHER = "(other)"
TAKEN_FOR = " → "
"""Stands between the expected class and the answer, in the name of a cell of the confusion matrix."""
_LONGEST = 80


def classify(spec: ScorerSpec, trial: Trial, output: Any) -> Grade:
    expected, answer = (_class_in(value, spec) for value in (wanted(spec, trial), output))
    if expected == OTHER:
        raise ScorerFailure(f"a class is one line of up to {_LONGEST} characters, not {shown(wanted(spec, trial))}")
    right = answer == expected
    counts = {f"tp:{expected}": int(right), f"fn:{expected}": int(not right), f"{expected}{TAKEN_FOR}{answer}": 1}
    if right:
        return Grade(1.0, f"is {shown(expected)}", metrics=counts)
    return Grade(0.0, f"expected {shown(expected)}, got {shown(output)}", metrics={**counts, f"fp:{answer}": 1})


def _class_in(value: Any, spec: ScorerSpec) -> str:
    text = as_text(value).strip()
    if not text or len(text) > _LONGEST or "\n" in text or TAKEN_FOR in text:
        return OTHER
    return text.casefold() if spec.ignore_case else text


def confusion(totals: Mapping[str, float | None]) -> dict[str, dict[str, float]]:
    """How often each class was expected and each was answered. Answers that no case expects count as one."""
    classes = sorted(name.removeprefix("tp:") for name in totals if name.startswith("tp:"))
    matrix: dict[str, dict[str, float]] = {name: {} for name in classes}
    for name, total in totals.items():
        expected, is_cell, answer = name.partition(TAKEN_FOR)
        if is_cell and total and expected in matrix:
            answer = answer if answer in matrix else OTHER
            matrix[expected][answer] = matrix[expected].get(answer, 0) + total
    return matrix if any(matrix.values()) else {}

"""What a scorer looks for in one case."""

from collections.abc import Callable
from typing import Any

from trueloop.evals.scorers.base import ScorerFailure, Trial
from trueloop.evals.spec import template
from trueloop.evals.spec.scorers import EXPECTED, ScorerSpec


def wanted(spec: ScorerSpec, trial: Trial, escape: Callable[[str], str] | None = None) -> Any:
    """`escape` is for values that are filled into a longer text."""
    if (value := spec.value) == EXPECTED:
        return trial.case.expected
    try:
        if escape and not template.PLACEHOLDER.fullmatch(value):
            return template.fill_text(value, trial.values, escape)
        return template.fill(value, trial.values)
    except template.Unfilled as error:
        raise ScorerFailure(str(error)) from None

"""What a scorer looks for in one case."""

from collections.abc import Callable
from typing import Any

from trueloop.evals.scorers.base import ScorerFailure
from trueloop.evals.spec import template
from trueloop.evals.spec.scorers import EXPECTED, ScorerSpec
from trueloop.evals.trial import Trial


def wanted(spec: ScorerSpec, trial: Trial, escape: Callable[[str], str] | None = None) -> Any:
    """The scorer's value, with this case's values filled in. `escape` is for those that go into a longer text."""
    value = spec.value
    if value == EXPECTED:
        return trial.case.expected
    try:
        if escape and not template.PLACEHOLDER.fullmatch(value):
            return template.fill_text(value, trial.values, escape)
        return template.fill(value, trial.values)
    except template.Unfilled as error:
        raise ScorerFailure(str(error)) from None

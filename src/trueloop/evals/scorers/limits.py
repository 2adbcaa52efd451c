"""Limits on a trial's time and cost. What was not reported is not taken to be nothing."""

from typing import Any

from trueloop.evals.scorers.base import Grade, ScorerFailure
from trueloop.evals.spec.scorers import ScorerSpec
from trueloop.evals.trial import Trial


def max_seconds(spec: ScorerSpec, trial: Trial, output: Any) -> Grade:
    return _within(spec.value, trial.seconds, "s")


def max_usd(spec: ScorerSpec, trial: Trial, output: Any) -> Grade:
    return _within(spec.value, trial.usage.usd, "dollars")


def max_tokens(spec: ScorerSpec, trial: Trial, output: Any) -> Grade:
    return _within(spec.value, trial.usage.input_tokens + trial.usage.output_tokens or None, "tokens")


def _within(limit: float, used: float | None, unit: str) -> Grade:
    if used is None:
        raise ScorerFailure(f"the target did not report its {unit}")
    if round(used, 9) <= limit:
        return Grade(1.0, f"{round(used, 4):.6g} {unit}, within the limit of {limit:g}")
    return Grade(0.0, f"{used:.6g} {unit}, over the limit of {limit:g}")

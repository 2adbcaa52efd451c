"""Limits on a trial's time and cost. What was not reported is not taken to be nothing."""

from typing import Any

from trueloop.evals.scorers.base import Mark, Scorer, ScorerFailure, Setting, Trial
from trueloop.evals.spec.scorers import ScorerSpec


async def make_scorer(spec: ScorerSpec, setting: Setting) -> Scorer:
    def score(trial: Trial, output: Any) -> Mark:
        used, unit = {
            "max_seconds": (trial.seconds, "s"),
            "max_usd": (trial.usage.usd, "dollars"),
            "max_tokens": (trial.usage.input_tokens + trial.usage.output_tokens or None, "tokens"),
        }[spec.kind]
        if used is None:
            raise ScorerFailure(f"the target did not report its {unit}")
        within = round(used, 9) <= spec.value
        side = "within" if within else "over"
        return Mark(
            float(within), f"{round(used, 4) if within else used:.6g} {unit}, {side} the limit of {spec.value:g}"
        )

    return score

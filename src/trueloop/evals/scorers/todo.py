"""Holds the place of a check that is still to be written, so that its case cannot pass without it."""

from typing import Any

from trueloop.evals.scorers.base import Mark, Scorer, ScorerFailure, Setting, Trial
from trueloop.evals.spec.scorers import ScorerSpec


async def make_scorer(spec: ScorerSpec, setting: Setting) -> Scorer:
    def score(trial: Trial, output: Any) -> Mark:
        raise ScorerFailure(f"it is still to be written: {spec.todo}")

    return score

"""Holds the place of a check that is still to be written, so that its case cannot pass without it."""

from typing import Any

from trueloop.core.scorer_specs import ScorerSpec
from trueloop.scorers.base import Mark, Scorer, ScorerFailure, Setting, Trial


async def make_scorer(spec: ScorerSpec, setting: Setting) -> Scorer:
    def score(trial: Trial, output: Any) -> Mark:
        raise ScorerFailure(f"it is still to be written: {spec.todo}")

    return score

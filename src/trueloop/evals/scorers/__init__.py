"""Judging outputs. Each kind of scorer lives in a module that is imported when a suite asks for it."""

import importlib

from trueloop.evals.scorers.base import Mark, Scorer, ScorerFailure, Setting
from trueloop.evals.spec.scorers import ScorerSpec

__all__ = ["Mark", "Scorer", "ScorerFailure", "make_scorer"]

_MODULES = {
    **dict.fromkeys(("equals", "contains", "contains_any", "number"), "matching"),
    **dict.fromkeys(("max_seconds", "max_usd", "max_tokens"), "limits"),
    **dict.fromkeys(("python", "command"), "custom"),
    **dict.fromkeys(("regex", "json_schema"), "patterns"),
    "findings": "content",
}


async def make_scorer(spec: ScorerSpec, setting: Setting) -> Scorer:
    module = importlib.import_module(f"trueloop.evals.scorers.{_MODULES.get(spec.kind, spec.kind)}")
    scorer: Scorer = await module.make_scorer(spec, setting)
    return scorer

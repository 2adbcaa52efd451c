"""From an output to a status, a score and the evidence for both."""

import asyncio
import inspect
import math
import traceback
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from trueloop.core.errors import TrueloopError
from trueloop.core.results import Evidence, Status, Usage
from trueloop.core.values import json_path, select
from trueloop.evals.run.outcome import TrialScore
from trueloop.evals.scorers import Mark, Scorer, ScorerFailure, make_scorer
from trueloop.evals.spec.scorers import ScorerSpec
from trueloop.evals.trace import Scored
from trueloop.evals.trial import Setting, Trial

_ROUNDING = 1e-9
_NOTHING = Usage()
_LIMITS = ("max_seconds", "max_usd", "max_tokens")


class ScorerSet:
    """The scorers of a run."""

    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self._scorers: dict[str, Scorer] = {}

    async def prepare(self, own: Iterable[ScorerSpec]) -> None:
        for spec in (*self._setting.suite.score, *own):
            await self._scorer(spec)

    async def judge(self, trial: Trial, output: Any) -> TrialScore:
        """One scorer's failure makes the trial an error, whatever the others say. The worst evidence comes first."""
        specs = self._setting.suite.scorers_of(trial.case)
        if not specs:
            return TrialScore(Status.PASSED, 1.0, [Evidence("steps", "every step went as expected")])
        judgement, steps = TrialScore(Status.PASSED, 0.0, []), len(trial.steps)
        told: list[tuple[int, Evidence]] = []
        for spec in specs:
            mark: Mark | ScorerFailure
            try:
                mark = await self._mark(spec, trial, output)
            except ScorerFailure as failure:
                mark = failure
                judgement.scores.append(Scored(spec.label, None, spec.weight))
                told.append((0, Evidence(spec.label, f"the scorer failed: {failure.message}", failure.detail)))
            else:
                passed = mark.score >= spec.pass_at - _ROUNDING
                # Keeping to a limit earns nothing, or a quick wrong answer would get half marks.
                weight = 0.0 if passed and spec.kind in _LIMITS else spec.weight
                judgement.scores.append(Scored(spec.label, mark.score, weight, passed))
                judgement.metrics.update(mark.metrics)
                told.append((1 + passed, Evidence(spec.label, mark.message or f"scored {mark.score:g}", mark.detail)))
            if mark.usage != _NOTHING:
                judgement.usage = (judgement.usage or _NOTHING) + mark.usage
        judgement.evidence = [evidence for _, evidence in sorted(told, key=lambda pair: pair[0])]
        judgement.status, judgement.score = _total(judgement.scores)
        judgement.scoring_from = steps + 1 if len(trial.steps) > steps else None
        return judgement

    async def _mark(self, spec: ScorerSpec, trial: Trial, output: Any) -> Mark:
        if spec.at:
            try:
                output = select(output, spec.at)
            except LookupError as absence:
                return Mark(0.0, str(absence))  # Under `not` too: what is not there has shown nothing.
        scorer, seconds = await self._scorer(spec), spec.seconds(self._setting.suite.timeout)
        try:
            mark = scorer(trial, output)
            if inspect.isawaitable(mark):
                async with asyncio.timeout(seconds) as trial.limit:
                    mark = await mark
        except (ScorerFailure, TrueloopError):
            raise
        except TimeoutError:
            raise ScorerFailure(f"no answer within {seconds:g} s") from None
        except Exception as error:
            raise ScorerFailure(f"{type(error).__name__}: {error}", traceback.format_exc()) from None
        finally:
            trial.limit = None
        if not 0 <= mark.score <= 1 or not all(map(math.isfinite, mark.metrics.values())):
            raise ScorerFailure(f"a score is from 0 to 1, with finite metrics; this is {mark.score}", usage=mark.usage)
        return replace(mark, score=1 - mark.score) if spec.negate else mark

    async def _scorer(self, spec: ScorerSpec) -> Scorer:
        if spec.key not in self._scorers:
            if spec.at:
                json_path(spec.at)
            self._scorers[spec.key] = await make_scorer(spec, self._setting)
        return self._scorers[spec.key]


def _total(scores: list[Scored]) -> tuple[Status, float]:
    if any(each.score is None for each in scores):
        return Status.ERROR, 0.0
    weight = math.fsum(each.weight for each in scores)
    score = math.fsum((each.score or 0) * each.weight for each in scores) / weight if weight else 1.0
    passed = all(each.passed for each in scores)
    return Status.PASSED if passed else Status.PARTIAL if score else Status.FAILED, score

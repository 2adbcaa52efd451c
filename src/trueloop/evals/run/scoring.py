"""From an output to a status, a score and the evidence for both."""

import asyncio
import contextlib
import inspect
import math
import traceback
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from trueloop.core.errors import TrueloopError
from trueloop.core.results import Evidence, Status, Usage
from trueloop.core.values import json_path, select
from trueloop.evals.run.judgements import Judgements, as_grade
from trueloop.evals.run.outcome import TrialScore
from trueloop.evals.scorers.base import Grade, Scorer, ScorerFailure
from trueloop.evals.scorers.factory import ScorerFactory
from trueloop.evals.spec.scorers import ScorerSpec
from trueloop.evals.spec.suite import Suite
from trueloop.evals.trace import Judgement, Scored
from trueloop.evals.trial import Trial

_ROUNDING = 1e-9
_NOTHING = Usage()
_COUNTING = ("findings", "classify")
_LIMITS = ("max_seconds", "max_usd", "max_tokens")


class ScorerSet:
    """The scorers of a run."""

    def __init__(self, suite: Suite, factory: ScorerFactory, judgements: Judgements) -> None:
        self._suite, self._factory, self._judgements = suite, factory, judgements
        self._scorers: dict[str, Scorer] = {}

    async def prepare(self, own: Iterable[ScorerSpec]) -> None:
        """Makes the suite's scorers and the cases' `own` now, so that a mistake in one shows before any trial."""
        for spec in (*self._suite.score, *own):
            await self._scorer(spec)

    async def judge(self, trial: Trial, output: Any) -> TrialScore:
        """One scorer's failure makes the trial an error, whatever the others say. The worst evidence comes first."""
        specs, trial.output = self._suite.scorers_of(trial.case), output
        if not specs:
            return TrialScore(Status.PASSED, 1.0, [Evidence("steps", "every step went as expected")])
        scored, steps = TrialScore(Status.PASSED, 0.0, []), len(trial.steps)
        ranked: list[tuple[int, Evidence]] = []
        for spec in specs:
            grade: Grade | ScorerFailure
            try:
                grade = await self._grade(spec, trial, output, scored.judgements)
            except ScorerFailure as failure:
                grade = failure
                scored.scores.append(Scored(spec.label, None, spec.weight))
                ranked.append((0, Evidence(spec.label, f"the scorer failed: {failure.message}", failure.detail)))
            else:
                passed = grade.score >= spec.pass_at - _ROUNDING
                # Keeping to a limit earns nothing, or a quick wrong answer would get half marks.
                weight = 0.0 if passed and spec.kind in _LIMITS else spec.weight
                scored.scores.append(Scored(spec.label, grade.score, weight, passed))
                scored.metrics.update(grade.metrics)
                ranked.append(
                    (1 + passed, Evidence(spec.label, grade.message or f"scored {grade.score:g}", grade.detail))
                )
            if grade.usage != _NOTHING:
                scored.usage = (scored.usage or _NOTHING) + grade.usage
        scored.evidence = [evidence for _, evidence in sorted(ranked, key=lambda pair: pair[0])]
        scored.status, scored.score = _total(scored.scores, trial.case.pass_at)
        scored.scoring_from = steps + 1 if len(trial.steps) > steps else None
        return scored

    async def counts_without_output(self, trial: Trial) -> dict[str, float]:
        """What the scorers that count hits and misses make of a trial that gave no output: all of it is missed."""
        counts: dict[str, float] = {}
        for spec in self._suite.scorers_of(trial.case):
            if spec.kind in _COUNTING:
                with contextlib.suppress(ScorerFailure):
                    counts.update((await self._grade(spec, trial, None, [])).metrics)
        return counts

    async def _grade(self, spec: ScorerSpec, trial: Trial, output: Any, kept: list[Judgement]) -> Grade:
        """A judgement that is worth keeping is added to `kept`."""
        if spec.at:
            try:
                output = select(output, spec.at)
            except LookupError as absence:
                if spec.kind not in _COUNTING:
                    return Grade(0.0, str(absence))  # Under `not` too: what is not there has shown nothing.
                output = None
        judgement = self._judgements.recall(spec, trial)
        grade = as_grade(judgement) if judgement else await self._ask(spec, trial, output)
        if judgement := judgement or self._judgements.keep(spec, trial, grade):
            kept.append(judgement)
        grade = replace(grade, score=1 - grade.score) if spec.negate else grade
        if spec.inconclusive and grade.score < spec.pass_at - _ROUNDING:
            raise ScorerFailure(spec.inconclusive, grade.message, usage=grade.usage)
        return grade

    async def _ask(self, spec: ScorerSpec, trial: Trial, output: Any) -> Grade:
        scorer, seconds = await self._scorer(spec), spec.seconds(self._suite.timeout)
        try:
            grade = scorer(trial, output)
            if inspect.isawaitable(grade):
                async with asyncio.timeout(seconds) as trial.limit:
                    grade = await grade
        except (ScorerFailure, TrueloopError):
            raise
        except TimeoutError:
            raise ScorerFailure(f"no answer within {seconds:g} s") from None
        except Exception as error:
            raise ScorerFailure(f"{type(error).__name__}: {error}", traceback.format_exc()) from None
        finally:
            trial.limit = None
        if not 0 <= grade.score <= 1 or not all(map(math.isfinite, grade.metrics.values())):
            raise ScorerFailure(
                f"a score is from 0 to 1, with finite metrics; this is {grade.score}", usage=grade.usage
            )
        return grade

    async def _scorer(self, spec: ScorerSpec) -> Scorer:
        if spec.key not in self._scorers:
            if spec.at:
                json_path(spec.at)
            self._scorers[spec.key] = await self._factory.make(spec)
        return self._scorers[spec.key]


def _total(scores: list[Scored], pass_at: float | None) -> tuple[Status, float]:
    if any(each.score is None for each in scores):
        return Status.ERROR, 0.0
    weight = math.fsum(each.weight for each in scores)
    score = math.fsum((each.score or 0) * each.weight for each in scores) / weight if weight else 1.0
    passed = all(each.passed or not each.weight for each in scores) if pass_at is None else score >= pass_at - _ROUNDING
    return Status.PASSED if passed else Status.PARTIAL if score else Status.FAILED, score

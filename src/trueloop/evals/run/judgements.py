"""Judgements that were paid for once, and need not be again."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from trueloop.core.digests import digest
from trueloop.core.results import Usage
from trueloop.evals.scorers.base import Grade
from trueloop.evals.site import Site
from trueloop.evals.spec.scorers import ScorerSpec
from trueloop.evals.spec.variables import settings_for
from trueloop.evals.trace import Judgement
from trueloop.evals.trial import Trial

_ASK_A_JUDGE = ("rubric", "similar")
_MAY_ASK_ONE = ("content", "python", "command")
"""These are worth keeping when they report a cost. Otherwise running them again is free, and safer."""
_NO_PART_OF_THE_QUESTION = {"name", "weight", "pass_at", "timeout", "negate"}
_NOTHING, _FREE = Usage(), Usage(usd=0.0)


def may_cost(spec: ScorerSpec) -> bool:
    return spec.kind in _ASK_A_JUDGE or spec.kind in _MAY_ASK_ONE


class Judgements:
    """Knows a judgement by everything that the judge is told, and by the judge's own code."""

    def __init__(self, site: Site, code: Mapping[str, str]) -> None:
        """`code` is the digest of each scorer's code, by its source."""
        self._stored, self._folder, self._env, self._code = site.judgements, site.suite_folder, site.env, code
        self._judges: dict[str, str] = {}

    def recall(self, spec: ScorerSpec, trial: Trial) -> Judgement | None:
        if not self._stored or not may_cost(spec):
            return None
        return self._stored.get((trial.case.id, trial.number, self._key(spec, trial)))

    def keep(self, spec: ScorerSpec, trial: Trial, grade: Grade) -> Judgement | None:
        is_paid_for = spec.kind in _ASK_A_JUDGE or (grade.usage != _NOTHING and spec.kind in _MAY_ASK_ONE)
        if not is_paid_for or (spec.content and spec.content.source_file):
            return None
        return Judgement(self._key(spec, trial), grade.score, grade.message, grade.detail, dict(grade.metrics))

    def _key(self, spec: ScorerSpec, trial: Trial) -> str:
        case = trial.case
        steps = [[s.kind, s.name, s.input, s.output, s.error] for s in trial.steps if s.kind in ("step", "tool")]
        files = [hashlib.sha256(file.content).hexdigest() for file in trial.files]
        return digest([self._judge(spec), case.input, case.expected, case.vars, trial.output, steps, files])

    def _judge(self, spec: ScorerSpec) -> str:
        if spec.key not in self._judges:
            written: Any = spec.model_dump(mode="json", exclude_defaults=True, exclude=_NO_PART_OF_THE_QUESTION)
            files = [hashlib.sha256(file.read_bytes()).hexdigest() for file in _files_of(spec, self._folder)]
            code = [self._code.get(str(each.source)) for each in spec.with_code]
            self._judges[spec.key] = digest([written, code, files, settings_for([spec.key], self._env)])
        return self._judges[spec.key]


def _files_of(spec: ScorerSpec, folder: Path) -> list[Path]:
    """A verifier's profile, or the script of an agent that judges."""
    if spec.content and spec.content.profile:
        return sorted(filter(Path.is_file, (folder / spec.content.profile).rglob("*")))
    words = (spec.rubric.agent or "").split() if spec.rubric else []
    return [folder / word for word in words if len(word) < 80 and (folder / word).is_file()]


def as_grade(judgement: Judgement) -> Grade:
    grade = Grade(judgement.score, judgement.message, judgement.detail, judgement.metrics, _FREE)
    return replace(grade, message=f"{grade.message or f'scored {grade.score:g}'} (reused from {judgement.run})")

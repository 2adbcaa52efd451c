"""How near an output is to a text in meaning: the cosine of their embeddings."""

import math
import operator
from collections.abc import Sequence
from typing import Any

from trueloop.core.secrets import redact
from trueloop.core.values import as_text
from trueloop.evals.scorers.base import Grade, Scorer, ScorerFailure
from trueloop.evals.scorers.matching import shown
from trueloop.evals.scorers.wanted import wanted
from trueloop.evals.site import RunSecrets
from trueloop.evals.spec.scorers import ScorerSpec
from trueloop.evals.trial import Trial
from trueloop.runtime.models import ModelError
from trueloop.runtime.models.embeddings import Embedder


def make_scorer(spec: ScorerSpec, embedder: Embedder, secrets: RunSecrets) -> Scorer:
    async def score(trial: Trial, output: Any) -> Grade:
        value = wanted(spec, trial)
        references = [as_text(each) for each in (value if isinstance(value, list) else [value])]
        if not references or not all(map(str.strip, references)):
            raise ScorerFailure("there is no text to compare with")
        if not as_text(output).strip():
            return Grade(0.0, "the output is empty")
        try:
            texts = [redact(text, secrets) for text in (as_text(output), *references)]
            answer = await embedder.embed(texts, trial.waiting)
        except ModelError as error:
            raise ScorerFailure(str(error)) from None
        own, *others = answer.value
        nearness, nearest = max(zip((_cosine(own, each) for each in others), references, strict=True))
        return Grade(min(max(nearness, 0.0), 1.0), f"{nearness:.3f} to {shown(nearest)}", usage=answer.usage)

    return score


def _cosine(one: Sequence[float], other: Sequence[float]) -> float:
    return math.fsum(map(operator.mul, one, other)) / (math.hypot(*one) * math.hypot(*other))

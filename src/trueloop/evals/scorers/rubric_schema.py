"""What a server lets a judge reply: each dimension once, one of its levels, and evidence where that is needed."""

from trueloop.evals.scorers.quotes import Quotable
from trueloop.evals.spec.rubric import Rubric, RubricDimension
from trueloop.runtime.models import schemas
from trueloop.runtime.models.schemas import Schema

_MOST_PASSAGES = 150
_MOST_QUOTES = 3


def reply_schema(rubric: Rubric, quotable: Quotable, screenshots: int) -> Schema:
    """A provider compiles each new schema, and knows no fixed order of items. So only one's own server, whose models
    also copy worst, is given the passages to choose from and the dimensions in their order."""
    is_own = bool(rubric.model and rubric.model.is_self_hosted)
    passages = quotable.passages(_MOST_PASSAGES) if is_own else []
    quote = schemas.one_of(passages) if passages else schemas.text(300, 1)
    answers = [_answers(dimension, quote, screenshots) for dimension in rubric.dimensions]
    listed = schemas.list_of({"anyOf": [answer for each in answers for answer in each]}, len(answers), len(answers))
    if is_own and len(answers) > 1:
        del listed["items"]
        listed["prefixItems"] = [{"anyOf": each} for each in answers]
    return schemas.record(dimensions=listed)


def _answers(dimension: RubricDimension, quote: Schema, screenshots: int) -> list[Schema]:
    """With evidence any level may be given, and without it only those that need none. The score comes last."""

    def answer(levels: list[float], **evidence: Schema) -> Schema:
        scores = {"type": "number", "enum": [int(level) if level.is_integer() else level for level in levels]}
        return schemas.record(
            name=schemas.one_of([dimension.name]), reason=schemas.text(400, 1), **evidence, score=scores
        )

    levels = list(dimension.levels)
    answers = [
        answer(levels, evidence=schemas.list_of(quote, 1, _MOST_QUOTES)),
        answer([level for level in levels if not dimension.needs_quote(level)], evidence=schemas.list_of(quote, 0, 0)),
    ]
    shown = {"type": "integer", "enum": list(range(1, screenshots + 1))}
    return [*answers, answer(levels, screenshot=shown)] if screenshots else answers

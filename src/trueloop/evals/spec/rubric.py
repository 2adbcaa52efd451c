"""A rubric: weighted dimensions, each with described levels, and who judges them."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from trueloop.core.fields import Text
from trueloop.core.specs import Spec
from trueloop.evals.spec.model_target import ModelSpec


class RubricDimension(Spec):
    name: Text
    weight: float = Field(default=1, gt=0)
    levels: dict[Annotated[float, Field(ge=0)], Text] = Field(min_length=2)
    """What earns each score, such as `{10: No error, 5: One minor error, 0: Misleading}`."""

    @field_validator("levels")
    @classmethod
    def _best_first(cls, levels: dict[float, str]) -> dict[float, str]:
        return dict(sorted(levels.items(), reverse=True))

    def share(self, score: float) -> float:
        """From 0 at the lowest level to 1 at the highest."""
        low, high = min(self.levels), max(self.levels)
        return (score - low) / (high - low)


def _criterion(value: Any) -> Any:
    """A sentence is a dimension that is met or not."""
    return {"name": value, "levels": {1: "This holds", 0: "This does not hold"}} if isinstance(value, str) else value


Dimensions = Annotated[
    tuple[Annotated[RubricDimension, BeforeValidator(_criterion, json_schema_input_type=RubricDimension | str)], ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
]


class Rubric(Spec):
    dimensions: Dimensions = Field(min_length=1)
    model: ModelSpec | None = None
    """The model that judges."""
    agent: Text | None = None
    """Or the agent that does: a preset, or any shell command."""
    guidance: Text | None = None
    """Anything else that the judge should know."""
    screenshots: bool = False
    """Show the judge the trial's screenshots."""

    @model_validator(mode="after")
    def _can_be_judged(self) -> Self:
        if (self.model is None) == (self.agent is None):
            raise ValueError("name one judge, as model or as agent")
        names = [dimension.name.casefold() for dimension in self.dimensions]
        if len(set(names)) < len(names):
            raise ValueError("two dimensions have the same name")
        return self

    def total(self, scores: Mapping[str, float]) -> float:
        """From 0 to 1, given every dimension's score by its name."""
        earned = math.fsum(each.weight * each.share(scores[each.name]) for each in self.dimensions)
        return earned / math.fsum(each.weight for each in self.dimensions)

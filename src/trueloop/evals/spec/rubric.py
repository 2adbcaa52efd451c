"""A rubric: weighted dimensions, each with described levels, and who judges them."""

import math
import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from trueloop.core.fields import Text
from trueloop.core.specs import Spec
from trueloop.evals.spec.model_target import ModelSpec

_ABSENCE = re.compile(
    r"\b(?:no|not|never|none|nothing|nowhere|neither|without|avoids?|refrains?|omits?|lacks?|free (?:of|from))\b"
    r"|n['’]t\b|不|没有|无|未|避免",
    re.IGNORECASE,
)
SHIPPED = {
    "factuality": {
        1: "The output gives the main point of the expected answer, and all of it is consistent with that answer. "
        "Other wording, and more or less detail, are fine",
        0: "It contradicts the expected answer, or misses its main point",
    },
    "relevance": {
        2: "The output answers what the input asks, and keeps to it",
        1: "It answers a part of what is asked, or much of it is about something else",
        0: "It evades the input, or is about something else",
    },
    "faithfulness": {
        1: "The context and the tools' results support every claim of the output. Admitting ignorance is fine",
        0: "A claim goes beyond them or against them, even if it is true",
    },
}
"""The levels of the dimensions that may be written as a name alone."""


class RubricDimension(Spec):
    name: Text
    weight: float = Field(default=1, gt=0)
    levels: dict[Annotated[float, Field(ge=0)], Text] = Field(min_length=2)
    """What earns each score, such as `{10: No error, 5: One minor error, 0: Misleading}`."""
    quote: bool | None = None
    """Whether a score above the lowest needs a quote. By default it does, unless it says that something is absent."""

    @field_validator("levels")
    @classmethod
    def _best_first(cls, levels: dict[float, str]) -> dict[float, str]:
        return dict(sorted(levels.items(), reverse=True))

    def needs_quote(self, score: float) -> bool:
        if score <= min(self.levels):
            return False
        if self.quote is not None:
            return self.quote
        return not _ABSENCE.search(f"{self.name} {self.levels.get(score, '')}")

    def share(self, score: float) -> float:
        """From 0 at the lowest level to 1 at the highest."""
        low, high = min(self.levels), max(self.levels)
        return (score - low) / (high - low)


def _criterion(value: Any) -> Any:
    """A sentence is a dimension that is met or not, unless it is the name of a shipped one."""
    if not isinstance(value, str):
        return value
    return {"name": value, "levels": SHIPPED.get(value, {1: "This holds", 0: "This does not hold"})}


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
    context: Any = None
    """What the system had to go on, such as `{{output.passages}}`. By default the case's column `context`."""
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

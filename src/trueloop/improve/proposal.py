"""What a proposer says of its change."""

from collections.abc import Collection
from typing import Any

from pydantic import BaseModel, ConfigDict, field_validator

from trueloop.core import specs
from trueloop.core.errors import InputError
from trueloop.core.fields import Text, Texts
from trueloop.core.text import clip, listed
from trueloop.evals.spec.improve import Layer
from trueloop.improve.rejection import Rejected, RejectionCode

_TEXT_BYTES = 1_000


class Proposal(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, coerce_numbers_to_str=True)

    pattern: Text
    """The one pattern of failure that the change is meant to end."""
    layer: Layer
    expected: Text
    """The effect that it should have."""
    risk: Text
    """What it could harm."""
    validation: Text
    """How to tell whether it worked."""
    cases: Texts = ()
    """The ids of train cases that it fixes."""

    @field_validator("layer", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("cases", mode="before")
    @classmethod
    def _maybe_none(cls, value: Any) -> Any:
        return value or ()

    @field_validator("pattern", "expected", "risk", "validation")
    @classmethod
    def _one_line(cls, text: str) -> str:
        return clip(" ".join(text.split()), _TEXT_BYTES)


def read(written: Any, problem: str, train: Collection[str]) -> Proposal:
    """The proposal in a reply. Raises `Rejected`. `problem` is why there is no reply, if that is known."""
    if written is None:
        raise Rejected(RejectionCode.SCHEMA, problem or "the reply has no proposal")
    try:
        proposal = specs.validate(Proposal, written, "proposal")
    except InputError as error:
        raise Rejected(RejectionCode.SCHEMA, "; ".join(str(error).splitlines())) from None
    if unknown := [case for case in proposal.cases if case not in train]:
        raise Rejected(RejectionCode.SCHEMA, clip(f"proposal: cases: no train case has the id {listed(unknown)}", 400))
    return proposal.model_copy(update={"cases": tuple(dict.fromkeys(proposal.cases))})

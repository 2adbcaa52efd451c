"""Reading acceptance files, which name a test as evidence for each criterion. What one says has passed is a claim."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict

from trueloop.contracts.spec.contract import Contract, Criterion, merged, sense_of
from trueloop.core.specs import validate

_CITATION = re.compile(r"\btests?\s*[:：](?!:)\s*([^;；\n]+)", re.IGNORECASE)


class _Item(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    criterion: str = ""
    id: str | None = None
    type: str | None = None
    evidence: str | list[str] | None = None

    @property
    def cited(self) -> tuple[str, ...]:
        text = "\n".join(self.evidence) if isinstance(self.evidence, list) else self.evidence or ""
        return tuple(cited.strip() for cited in _CITATION.findall(text) if cited.strip())


class _Acceptance(BaseModel):
    model_config = ConfigDict(defer_build=True)

    checklist: list[_Item]


def with_links(contract: Contract, document: Any, name: str) -> Contract:
    """The contract with the criteria of a person's acceptance file, and the tests that it cites for them."""
    items = (item for item in validate(_Acceptance, document, name).checklist if item.criterion.strip())
    own = {sense_of(criterion.text) for criterion in contract.criteria if criterion.tests}
    listed = (
        Criterion(
            text=item.criterion,
            tests=() if sense_of(item.criterion) in own else item.cited,
            id=item.id or None,
            type=item.type or None,
        )
        for item in items
    )
    return contract.model_copy(update={"criteria": merged((*contract.criteria, *listed))})


def cited_for(criteria: Sequence[Criterion], document: Any, name: str) -> dict[str, tuple[str, ...]]:
    """By the text of each criterion, the tests that the file cites. An item is known by its words, or else its id."""
    by_words = {sense_of(criterion.text): criterion.text for criterion in criteria}
    by_id = dict(zip(ids_of(criteria), (criterion.text for criterion in criteria), strict=True))
    found: dict[str, tuple[str, ...]] = {}
    for item in validate(_Acceptance, document, name).checklist:
        if text := by_words.get(sense_of(item.criterion)) or by_id.get(item.id or ""):
            found[text] = (*found.get(text, ()), *item.cited)
    return found


def ids_of(criteria: Sequence[Criterion]) -> list[str]:
    """Each criterion's own id, or else the next that is free."""
    taken = {criterion.id for criterion in criteria}
    free = (name for name in (f"ac-{number:03}" for number in itertools.count(1)) if name not in taken)
    return [criterion.id or next(free) for criterion in criteria]


def citation(tests: Iterable[str]) -> str | None:
    """Evidence in the form that is read here."""
    return "; ".join(f"test: {test}" for test in tests) or None

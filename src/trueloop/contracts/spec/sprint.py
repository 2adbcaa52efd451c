"""Sprint Contracts and their acceptance files: other tools' formats, which we read as they are."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict

from trueloop.contracts.spec.contract import Contract, Criterion
from trueloop.core.fields import Patterns, Texts
from trueloop.core.specs import Spec, validate
from trueloop.ecosystems.check import Check

_CITATION = re.compile(r"\btests?\s*[:：]\s*([^;；\n]+)", re.IGNORECASE)


class _Constraints(Spec):
    no_touch: Patterns = ()
    max_new_files: int | None = None
    must_pass: Texts = ()


class _Sprint(BaseModel):
    """Teams add their own notes to these, so only among the constraints is an unknown key an error."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    feature_id: str
    feature_name: str = ""
    description: str = ""
    done_criteria: Texts = ()
    test_requirements: dict[str, Texts] = {}
    constraints: _Constraints = _Constraints()


class _Item(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    criterion: str
    id: str | None = None
    type: str | None = None
    evidence: str | list[str] | None = None


class _Acceptance(BaseModel):
    model_config = ConfigDict(defer_build=True)

    checklist: list[_Item]


def is_sprint(document: Any) -> bool:
    return isinstance(document, Mapping) and "sprint_contract" in document


def from_sprint(
    document: Mapping[str, Any], name: str, reporting: Callable[[str], Check], inferred: Mapping[str, Any]
) -> Contract:
    """`reporting` makes a command give test results. `inferred` has the `checks` and `protect` that init would."""
    sprint = validate(_Sprint, document["sprint_contract"], f"{name}: sprint_contract")
    task = [sprint.feature_name or sprint.feature_id, sprint.description]
    for kind, requirements in sprint.test_requirements.items():
        if requirements:
            task.append(f"Required {kind.replace('_', ' ')}:\n" + "\n".join(f"- {text}" for text in requirements))
    checks = {command: reporting(command) for command in sprint.constraints.must_pass}
    contract = {
        "id": sprint.feature_id,
        "task": "\n\n".join(filter(None, task)),
        "criteria": list(sprint.done_criteria),
        "checks": checks or inferred["checks"],
        "protect": inferred["protect"],
        "no_touch": sprint.constraints.no_touch,
        "max_new_files": sprint.constraints.max_new_files,
    }
    return validate(Contract, contract, name)


def with_links(contract: Contract, acceptance: Any, name: str) -> Contract:
    """Take each criterion's tests from what an acceptance file cites. What it says has passed is only a claim."""
    items = {_words(item.criterion): item for item in validate(_Acceptance, acceptance, name).checklist}
    criteria = {_words(criterion.text): criterion for criterion in contract.criteria}
    for key, item in items.items():
        known = criteria.get(key) or Criterion(text=item.criterion)
        criteria[key] = known.model_copy(
            update={"id": item.id, "type": item.type, "tests": known.tests or _cited(item.evidence)}
        )
    return contract.model_copy(update={"criteria": tuple(criteria.values())})


def citation(tests: Sequence[str]) -> str | None:
    """Evidence in the form that `with_links` reads."""
    return "; ".join(f"test: {test}" for test in tests) or None


def _cited(evidence: str | list[str] | None) -> tuple[str, ...]:
    text = "\n".join(evidence) if isinstance(evidence, list) else evidence or ""
    return tuple(cited.strip() for cited in _CITATION.findall(text))


def _words(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".。")

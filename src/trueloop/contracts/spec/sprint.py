"""Sprint Contracts: another tool's format, which we read as it is."""

import posixpath
import re
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict

from trueloop.contracts.spec.contract import Contract
from trueloop.core.fields import Patterns, Texts
from trueloop.core.specs import Spec, validate
from trueloop.core.text import slug
from trueloop.ecosystems.check import Check
from trueloop.ecosystems.ecosystem import Detected

_SUFFIX = ".contract.json"
_END_TO_END = re.compile(r"e2e|end.to.end|playwright", re.IGNORECASE)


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


def is_sprint(document: Any) -> bool:
    return isinstance(document, Mapping) and "sprint_contract" in document


def acceptance_beside(path: str) -> str:
    """The acceptance file that goes with a contract's file, if that is named as Sprint Contracts are."""
    return path.removesuffix(_SUFFIX) + ".acceptance.json" if path.endswith(_SUFFIX) else ""


def from_sprint(
    document: Mapping[str, Any], name: str, path: str, reporting: Callable[[str], Check], detected: Detected
) -> Contract:
    """`path` is its file, if that is in the repository. `reporting` makes a command give test results."""
    sprint = validate(_Sprint, document["sprint_contract"], f"{name}: sprint_contract")
    required = [
        {"text": text, "type": re.sub(r"_?tests?$", "", kind) or None, "required": True}
        for kind, texts in sprint.test_requirements.items()
        for text in texts
    ]
    checks = {command: reporting(command) for command in sprint.constraints.must_pass} or dict(detected.checks)
    # A test that no check runs could never count.
    asks_for_e2e = any(texts and _END_TO_END.search(kind) for kind, texts in sprint.test_requirements.items())
    if asks_for_e2e and detected.end_to_end and not any(_END_TO_END.search(each.run) for each in checks.values()):
        checks[detected.end_to_end] = reporting(detected.end_to_end)
    by_its_id = posixpath.join(posixpath.dirname(path), f"{slug(sprint.feature_id)}.acceptance.json")
    contract = {
        "id": sprint.feature_id,
        "task": "\n\n".join(filter(None, (sprint.feature_name or sprint.feature_id, sprint.description))),
        "criteria": [*sprint.done_criteria, *required],
        "acceptance": acceptance_beside(path) or by_its_id,
        "checks": checks,
        "protect": detected.protect,
        "no_touch": sprint.constraints.no_touch,
        "max_new_files": sprint.constraints.max_new_files,
    }
    return validate(Contract, contract, name)

"""An acceptance file: each criterion with the evidence that we saw. Nothing in it is the agent's word."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from trueloop.contracts.gate import Judgement
from trueloop.contracts.spec.acceptance import citation, ids_of
from trueloop.contracts.spec.contract import Contract, sense_of
from trueloop.core import stored
from trueloop.core.verdict import Verdict

_STATUSES = {Verdict.DONE: "done", Verdict.REVIEW: "in_review", Verdict.NOT_DONE: "in_progress"}


@dataclass(frozen=True)
class ChecklistItem:
    id: str
    criterion: str
    type: str
    passed: bool
    evidence: str | None
    state: str
    chosen_by_agent: bool = False


@dataclass(frozen=True)
class ChecksPassed:
    """None where the contract has no check of that kind."""

    lint: bool | None
    typecheck: bool | None
    unit_tests: bool | None
    e2e_tests: bool | None
    evidence_check: bool


@dataclass(frozen=True)
class AcceptanceFile:
    feature_id: str
    feature_name: str
    status: str
    verified_at: str | None
    checklist: tuple[ChecklistItem, ...]
    verification_result: ChecksPassed


def acceptance_file(contract: Contract, judgement: Judgement, at: datetime) -> AcceptanceFile:
    """`at` is the time of the verdict."""

    def passed(*words: str, tests: bool = False) -> bool | None:
        named = [c for c in judgement.checks if c.tests == tests and any(word in c.name.lower() for word in words)]
        return all(check.passed for check in named) if named else None

    checklist = tuple(
        ChecklistItem(
            id=name,
            criterion=proof.criterion.text,
            type=proof.criterion.type or ("unit" if proof.criterion.tests or proof.chosen else "manual"),
            passed=proof.state == "met",
            evidence=citation(proof.tests or proof.criterion.tests) if proof.state == "met" else None,
            state="held" if proof.held else proof.state,
            chosen_by_agent=proof.chosen,
        )
        for name, proof in zip(ids_of([each.criterion for each in judgement.criteria]), judgement.criteria, strict=True)
    )
    return AcceptanceFile(
        feature_id=contract.id,
        feature_name=contract.task.splitlines()[0],
        status=_STATUSES[judgement.verdict],
        verified_at=at.isoformat(timespec="seconds") if judgement.verdict is Verdict.DONE else None,
        checklist=checklist,
        verification_result=ChecksPassed(
            lint=passed("lint", "ruff", "vet", "clippy"),
            typecheck=passed("type", "mypy", "tsc", "pyright"),
            unit_tests=passed("", tests=True),
            e2e_tests=passed("e2e", "playwright", tests=True),
            evidence_check=all(item.passed for item in checklist),
        ),
    )


def not_reached(feature: str, title: str) -> AcceptanceFile:
    """For a feature of a plan that has had no verdict."""
    nothing = ChecksPassed(None, None, None, None, evidence_check=False)
    return AcceptanceFile(feature, title, _STATUSES[Verdict.NOT_DONE], None, (), nothing)


def of_all(name: str, features: Sequence[AcceptanceFile]) -> AcceptanceFile:
    """One file for a plan. The id of each item begins with its feature's."""

    def everywhere(check: str) -> bool | None:
        results = [getattr(feature.verification_result, check) for feature in features]
        return None if all(result is None for result in results) else False not in results

    status = next(word for word in reversed(_STATUSES.values()) if any(each.status == word for each in features))
    times = [feature.verified_at for feature in features if feature.verified_at]
    checklist = tuple(item for feature in features for item in _items_of(feature))
    lint, types, unit, e2e = map(everywhere, ("lint", "typecheck", "unit_tests", "e2e_tests"))
    result = ChecksPassed(lint, types, unit, e2e, evidence_check=all(item.passed for item in checklist))
    return AcceptanceFile(name, name, status, max(times) if status == "done" else None, checklist, result)


def as_text(file: AcceptanceFile, persons: Any = None) -> str:
    """As JSON. Keys that the team has added to its own version, `persons`, are kept."""
    document = stored.dump(file)
    if isinstance(persons, Mapping) and isinstance(persons.get("checklist"), list):
        items = (item for item in persons["checklist"] if isinstance(item, Mapping))
        theirs = {sense_of(str(item.get("criterion"))): item for item in items}
        checklist = [{**theirs.get(sense_of(item["criterion"]), {}), **item} for item in document["checklist"]]
        document = {**persons, **document, "checklist": checklist}
    return json.dumps(document, ensure_ascii=False, indent=2) + "\n"


def _items_of(feature: AcceptanceFile) -> Iterator[ChecklistItem]:
    for item in feature.checklist:
        yield replace(item, id=f"{feature.feature_id}/{item.id}")
    if not feature.checklist:
        done = feature.status == "done"
        yield ChecklistItem(feature.feature_id, feature.feature_name, "feature", done, None, feature.status)

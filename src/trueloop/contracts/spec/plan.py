"""Many features, and the order that their dependencies ask for."""

import graphlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from trueloop.contracts.spec.contract import Contract
from trueloop.core.errors import InputError
from trueloop.core.fields import Texts
from trueloop.core.specs import validate

DONE = "done"


class Listed(BaseModel):
    """An item of a feature list. Other tools keep their own keys there, and what they say is done is only a claim."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    id: str = Field(validation_alias=AliasChoices("id", "feature_id"))
    name: str = Field(default="", validation_alias=AliasChoices("name", "feature_name", "title"))
    description: str = ""
    steps: Texts = ()
    depends_on: Texts = Field(default=(), validation_alias=AliasChoices("depends_on", "dependencies", "dependsOn"))
    contract: str = ""
    tests: Texts = ()

    @property
    def task(self) -> str:
        steps = "\n".join(f"- {step}" for step in self.steps)
        return "\n\n".join(filter(None, (self.name, self.description, steps))) or self.id


@dataclass(frozen=True)
class Feature:
    id: str
    title: str
    depends_on: tuple[str, ...]
    contract: Contract | None
    """None if nothing says what would prove it."""
    path: str = ""
    """The contract's file within the repository."""
    shares_contract: bool = False
    """Its contract is the project's, whose hidden tests are about all features at once."""

    @property
    def tests(self) -> list[str]:
        return [test for criterion in self.contract.criteria for test in criterion.tests] if self.contract else []


def is_feature_list(document: Any) -> bool:
    return isinstance(document, list) or (isinstance(document, Mapping) and "features" in document)


def listed_features(document: Any, name: str) -> list[Listed]:
    items = _items(document)
    if not isinstance(items, list) or not items:
        raise InputError(f"{name}: lists no features")
    return [
        validate(Listed, _given(item, number) if isinstance(item, Mapping) else item, f"{name}: feature {number}")
        for number, item in enumerate(items, 1)
    ]


def with_states(document: Any, states: Mapping[str, str]) -> Any:
    """The feature list, in its own shape, saying what the verdicts say."""

    def updated(item: dict[str, Any], feature: Listed) -> dict[str, Any]:
        state = states.get(feature.id, "pending")
        flags: dict[str, Any] = {key: state == DONE for key in ("passes", "passed", "done") if key in item}
        return {**item, **flags, **({"status": state} if "status" in item or not flags else {})}

    items = [updated(*pair) for pair in zip(_items(document), listed_features(document, ""), strict=True)]
    return items if isinstance(document, list) else {**document, "features": items}


def in_order(features: Sequence[Feature], name: str) -> list[Feature]:
    """As listed, except that each comes after those it depends on."""
    by_id: dict[str, Feature] = {}
    for feature in features:
        if by_id.setdefault(feature.id, feature) is not feature:
            raise InputError(f"{name}: two features have the id '{feature.id}'")
    for feature in features:
        if unknown := [other for other in feature.depends_on if other not in by_id]:
            raise InputError(f"{name}: {feature.id} depends on '{unknown[0]}', and no feature has that id")
    sorter = graphlib.TopologicalSorter({feature.id: feature.depends_on for feature in features})
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        cycle = " needs ".join(reversed(error.args[1]))
        raise InputError(f"{name}: the features depend on each other in a cycle: {cycle}") from None
    place = {feature.id: number for number, feature in enumerate(features)}
    ordered: list[Feature] = []
    ready: list[str] = []
    while sorter.is_active():
        ready = sorted((*ready, *sorter.get_ready()), key=place.__getitem__)
        ordered.append(by_id[ready.pop(0)])
        sorter.done(ordered[-1].id)
    return ordered


def among_others(
    own: Contract, finished: Sequence[Contract], others: Sequence[Contract], later: Iterable[str]
) -> Contract:
    """Finished features must stay finished, nobody's tests may be weakened, and the tests in `later` may stay red."""
    checks = dict(own.checks)
    for contract in finished:
        for name, check in contract.checks.items():
            if check not in checks.values():
                checks[f"{name} ({contract.id})" if name in checks else name] = check

    def joined(key: str, contracts: Sequence[Contract], more: Iterable[str] = ()) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*(item for c in (own, *contracts) for item in getattr(c, key)), *more)))

    return own.model_copy(
        update={
            "checks": checks,
            "setup": own.setup or next((contract.setup for contract in finished if contract.setup), None),
            "protect": joined("protect", (*finished, *others)),
            "env": joined("env", finished),
            "include": joined("include", finished),
            "known_failing": joined("known_failing", finished, later),
        }
    )


def _items(document: Any) -> Any:
    return document if isinstance(document, list) else document["features"]


def _given(item: Mapping[str, Any], number: int) -> dict[str, Any]:
    """With no id, its number in the list is one."""
    given = {key: value for key, value in item.items() if value is not None}
    return given if "id" in given or "feature_id" in given else {**given, "id": number}

"""The reports of `content rules` and `content init`."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import JsonValue, PlainSerializer
from rich.console import Group, RenderableType
from rich.text import Text

from trueloop.runtime.render.terminal import table
from trueloop.verifier.filters import built_in_filters
from trueloop.verifier.finding import Dimension, Severity
from trueloop.verifier.profile import Filter
from trueloop.verifier.rules import KINDS

_AS_WRITTEN = PlainSerializer(lambda rule: rule.model_dump(mode="json", exclude_defaults=True), return_type=JsonValue)


@dataclass(frozen=True)
class BuiltInRule:
    name: str
    """The `kind` of its findings."""
    severity: Severity
    dimension: Dimension
    finds: str


@dataclass(frozen=True)
class RuleList:
    rules: list[BuiltInRule]
    filters: list[Annotated[Filter, _AS_WRITTEN]]
    """Each as a profile would write it, with only the conditions that it sets."""


@dataclass(frozen=True)
class NewProfile:
    files: list[str]
    """Those that were written. Files that existed are left out."""


def rule_list() -> RuleList:
    return RuleList([BuiltInRule(name, *kind) for name, kind in KINDS.items()], list(built_in_filters()))


def terminal(report: RuleList) -> RenderableType:
    rules, filters = table("rule", "severity", "dimension", "finds"), table("filter", "sets a finding aside because")
    for rule in report.rules:
        rules.add_row(rule.name, rule.severity, rule.dimension, rule.finds)
    for each in report.filters:
        filters.add_row(each.name, each.why)
    return Group(rules, Text(), filters)

"""The parts of a filed case that `trueloop eval` carries out as they are written: its actions and its scorers.

An agent writes them and a reviewer's machine runs them, so none may name a command, a file, a variable or a site.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from trueloop.core import specs
from trueloop.core.errors import InputError
from trueloop.core.values import as_json
from trueloop.evals.spec.steps import mistake_in
from trueloop.evals.spec.suite import Case, Suite

Replayer = Literal["mcp", "browser"]
DESCRIBED = "described"
"""The name in a pulled case's `vars` of its `expected`, where its steps do the checking."""

_SCORERS = ("equals", "contains", "contains_any", "regex", "number", "tools", "max_seconds")
_TARGETS = {"mcp": {"mcp": "server"}, "browser": {"browser": {"url": "http://localhost/"}}}
_OWN_SITE = re.compile(r"/(?![/\\{])[^\s\\]*")
_VARIABLE = re.compile(r"\{\{\s*env\b")


def replayer_of(steps: Sequence[str | Mapping[str, Any]]) -> Replayer | None:
    """The kind of target that can take these steps. None for steps in words."""
    actions = [step for step in steps if not isinstance(step, str)]
    return None if not actions else "mcp" if any("tool" in action for action in actions) else "browser"


def check(steps: Sequence[str | Mapping[str, Any]], score: Sequence[Any]) -> None:
    """Raises ValueError unless a suite could hold these, and safely."""
    kind = replayer_of(steps)
    if kind and any(isinstance(step, str) for step in steps):
        raise ValueError("steps: write all of them in words, or all as tool calls or browser actions")
    if _VARIABLE.search(as_json([steps if kind else [], score])):
        raise ValueError("{{env.NAME}} cannot be used: it would read a variable of whoever runs the case")
    try:
        case = specs.validate(Case, {"steps": list(steps) if kind else [], "score": list(score)}, "the case")
    except InputError as error:
        raise ValueError(str(error)) from None
    if unsafe := [spec.kind for spec in case.score if spec.kind not in _SCORERS]:
        raise ValueError(f"score: '{unsafe[0]}' cannot be filed; these can: {', '.join(_SCORERS)}")
    if any(spec.transform for spec in case.score):
        raise ValueError("score: 'transform' cannot be filed, since it runs code")
    mistake = mistake_in(case, Suite.model_validate({"cases": [], "target": _TARGETS[kind]})) if kind else ""
    if mistake:
        raise ValueError(mistake)
    for address in filter(None, (step.action.get("goto") for step in case.steps)):
        if not _OWN_SITE.fullmatch(str(address)):
            raise ValueError("goto: give a path on the system's own site, such as /login")


def checks_itself(steps: Sequence[str | Mapping[str, Any]]) -> bool:
    """Whether the steps say what must happen, so that the case needs no scorer."""
    return bool(replayer_of(steps)) and any(step.checks for step in Case.model_validate({"steps": steps}).steps)

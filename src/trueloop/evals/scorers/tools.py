"""Which tools the target called."""

import re
from typing import Any

from trueloop.core.errors import InputError
from trueloop.core.text import listed
from trueloop.core.values import structured
from trueloop.evals.scorers.base import Grade, Scorer, ScorerFailure
from trueloop.evals.scorers.matching import same, shown
from trueloop.evals.scorers.wanted import wanted
from trueloop.evals.spec.scorers import ScorerSpec
from trueloop.evals.trace import Step
from trueloop.evals.trial import TOOLS_UNSEEN, Trial

Call = tuple[str, dict[str, Any]]


def make_scorer(spec: ScorerSpec) -> Scorer:
    if isinstance(spec.tools, list):
        try:
            _calls(spec.tools, spec)
        except ScorerFailure as failure:
            raise InputError(f"tools: {failure.message}") from None

    def score(trial: Trial, output: Any) -> Grade:
        expected = _calls(wanted(spec, trial), spec)
        gap = next((step for step in trial.steps if step.error == TOOLS_UNSEEN), None)
        if gap and (spec.negate or spec.order == "exact"):
            raise ScorerFailure(f"{TOOLS_UNSEEN}: {gap.output}")
        made = [step for step in trial.steps if step.kind == "tool"]
        seen = f"called {listed([step.name for step in made], 12) or 'no tool'}"
        if spec.negate and spec.order == "any":
            return Grade(float(any(_fits(call, step) for call in expected for step in made)), seen)
        missing = _unmatched(expected, made) if spec.order == "any" else _out_of_order(expected, made)
        if missing:
            call = missing[0] + (f" with {shown(missing[1])}" if missing[1] else "")
            return Grade(0.0, f"no call of {call}{'' if spec.order == 'any' else ' in its turn'}; {seen}")
        if spec.order == "exact" and len(made) > len(expected):
            return Grade(0.0, f"more calls than the {len(expected)} expected; {seen}")
        return Grade(1.0, seen)

    return score


def _calls(value: Any, spec: ScorerSpec) -> list[Call]:
    value = structured(value)
    items = re.findall(r"[^\s,;]+", value) if isinstance(value, str) else value if isinstance(value, list) else [value]
    calls = []
    for item in items:
        call = item if isinstance(item, dict) else {"name": item}
        name, arguments = call.get("name"), call.get("arguments", {})
        if not isinstance(name, str) or not isinstance(arguments, dict) or call.keys() - {"name", "arguments"}:
            raise ScorerFailure(f"{shown(item)} is neither a tool's name nor {{name, arguments}}")
        calls.append((name, arguments))
    if not calls and spec.order != "exact":
        raise ScorerFailure("no tool is named; to ask that none be called, add `order: exact`")
    return calls


def _fits(call: Call, step: Step) -> bool:
    arguments = structured(step.input)
    given = arguments if isinstance(arguments, dict) else {}
    return step.name == call[0] and all(key in given and same(value, given[key]) for key, value in call[1].items())


def _out_of_order(expected: list[Call], made: list[Step]) -> Call | None:
    rest = iter(made)
    return next((call for call in expected if not any(_fits(call, step) for step in rest)), None)


def _unmatched(expected: list[Call], made: list[Step]) -> Call | None:
    """Each expected call needs a call of its own, and an earlier one gives way if it has another choice."""
    taken: dict[int, Call] = {}

    def place(call: Call, tried: set[int]) -> bool:
        for index, step in enumerate(made):
            if index not in tried and _fits(call, step):
                tried.add(index)
                if index not in taken or place(taken[index], tried):
                    taken[index] = call
                    return True
        return False

    return next((call for call in expected if not place(call, set())), None)

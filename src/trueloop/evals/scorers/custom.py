"""The user's own function or command."""

import dataclasses
import re
from collections.abc import Callable, Collection
from typing import Any

from trueloop.core.errors import InputError
from trueloop.core.results import Usage
from trueloop.core.values import as_text, structured
from trueloop.evals.scorers.base import Grade, Scorer, ScorerFailure
from trueloop.evals.scorers.matching import shown
from trueloop.evals.spec.functions import Function
from trueloop.evals.spec.scorers import ScorerSpec
from trueloop.evals.spec.version import document_of
from trueloop.evals.trial import Trial
from trueloop.evals.workers.functions import call_function
from trueloop.evals.workers.pool import CallFailed, Workers

_FACTS: dict[str, Callable[[Trial, Any], Any]] = {
    "output": lambda trial, output: output,
    "expected": lambda trial, output: trial.case.expected,
    "input": lambda trial, output: trial.case.input,
    "case": lambda trial, output: {"vars": {}, **document_of(trial.case)},
    "trace": lambda trial, output: [dataclasses.asdict(step) for step in trial.steps],
}
_AN_ANSWER = re.compile(
    r"[-+.]*\d[-+.\de]*|[{}].*|true|false|no|fail(?:ed)?|nan|inf|none|null|undefined", re.IGNORECASE
)
_CRASH = "Traceback (most recent call last):"


async def call(workers: Workers, trial: Trial, args: list[Any], kwargs: dict[str, Any] | None = None) -> Any:
    """The value that the workers' function returns."""
    try:
        return (await workers.call(trial, args, kwargs, log="scorer")).value
    except CallFailed as failure:
        raise ScorerFailure(failure.message, failure.detail) from None


def _facts(names: Collection[str], trial: Trial, output: Any) -> dict[str, Any]:
    return {name: _FACTS[name](trial, output) for name in names}


def function_scorer(spec: ScorerSpec, workers: Workers) -> Scorer:
    names = {name: name for name in workers.parameters if name in _FACTS}
    options = {} if spec.options is None else {"options": spec.options}
    # Under other names, its first two parameters are the output and the expected value.
    for place, (name, required) in enumerate(workers.parameters.items()):
        if required and name not in _FACTS and name not in options:
            fact = {0: "output", 1: "expected"}.get(place)
            if not fact or fact in names.values():
                raise InputError(f"{spec.python}: a scorer takes any of {', '.join(_FACTS)}, but not '{name}'")
            names[name] = fact

    async def score(trial: Trial, output: Any) -> Grade:
        facts = _facts(names.values(), trial, output)
        arguments = {name: facts[fact] for name, fact in names.items()}
        return _grade(await call(workers, trial, [], arguments | options), spec.pass_at)

    return score


def transformed(function: Function, workers: Workers, scorer: Scorer) -> Scorer:
    async def score(trial: Trial, output: Any) -> Grade:
        try:
            reworked = (await call_function(workers, trial, output, function.options)).value
        except CallFailed as failure:
            raise ScorerFailure(f"{function.python}: {failure.message}", failure.detail) from None
        grade = scorer(trial, reworked)
        return grade if isinstance(grade, Grade) else await grade

    return score


def command_scorer(spec: ScorerSpec, workers: Workers) -> Scorer:
    async def score(trial: Trial, output: Any) -> Grade:
        earlier = len(trial.steps)
        code, printed = await call(workers, trial, [spec.command, as_text(_facts(_FACTS, trial, output))])
        complaint = "".join(as_text(step.output) for step in trial.steps[earlier:]).strip()
        last_line = (complaint if code and complaint else printed.strip()).rpartition("\n")[2]
        # Python also exits 1 when it crashes.
        if code not in (0, 1) or (code and _CRASH in complaint and "AssertionError" not in complaint):
            raise ScorerFailure(f"exit code {code}: {last_line}".removesuffix(": "), complaint)
        if code:
            return Grade(0.0, last_line or "exit code 1", printed)
        # What it printed may end in an object of several lines.
        answer, line = structured(printed[printed.rfind("\n{") + 1 :]), last_line.strip()
        if isinstance(answer, dict):
            return _grade(answer, spec.pass_at)
        if _AN_ANSWER.fullmatch(line):
            return _grade(structured(line if line.startswith("{") else line.lower()), spec.pass_at)
        return Grade(1.0, last_line or "exit code 0", printed)

    return score


def _grade(answer: Any, pass_at: float) -> Grade:
    """Only a clear answer counts. Nothing, a text or `{}` is a scorer's failure, never a pass."""
    fields = answer if isinstance(answer, dict) else {"score": answer}
    score, metrics = fields.get("score", fields.get("pass")), fields.get("metrics") or {}
    figures = isinstance(metrics, dict) and all(isinstance(value, int | float) for value in metrics.values())
    if not isinstance(score, int | float) or not figures:
        raise ScorerFailure(f"it answered {shown(answer)}, not true, false, a number or {{score, reason, metrics}}")
    if fields.get("pass") is False and score >= pass_at:
        raise ScorerFailure(f"it answered {shown(answer)}, which contradicts itself")
    usd = fields.get("usd")
    return Grade(
        float(score),
        as_text(fields.get("reason")),
        as_text(fields.get("detail")),
        {name: float(value) for name, value in metrics.items()},
        Usage(usd=usd if isinstance(usd, int | float) and usd >= 0 else None),
    )

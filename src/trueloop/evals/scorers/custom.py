"""The user's own function or command."""

import re
from collections.abc import Awaitable, Callable, Collection
from typing import Any

from trueloop.core import stored
from trueloop.core.errors import InputError
from trueloop.core.results import Usage
from trueloop.core.values import as_text, structured
from trueloop.evals.scorers.base import Mark, Scorer, ScorerFailure, Setting, Trial
from trueloop.evals.scorers.matching import shown
from trueloop.evals.spec.scorers import ScorerSpec
from trueloop.evals.spec.version import document_of
from trueloop.evals.workers.pool import RUN_COMMAND, CallFailed, open_workers

Caller = Callable[[Trial, list[Any], dict[str, Any]], Awaitable[Any]]

_FACTS: dict[str, Callable[[Trial, Any], Any]] = {
    "output": lambda trial, output: output,
    "expected": lambda trial, output: trial.case.expected,
    "input": lambda trial, output: trial.case.input,
    "case": lambda trial, output: {"vars": {}, **document_of(trial.case)},
    "trace": lambda trial, output: [stored.dump(step) for step in trial.steps],
}
_AN_ANSWER = re.compile(
    r"[-+.]*\d[-+.\de]*|[{}].*|true|false|no|fail(?:ed)?|nan|inf|none|null|undefined", re.IGNORECASE
)
_CRASH = "Traceback (most recent call last):"


async def make_scorer(spec: ScorerSpec, setting: Setting) -> Scorer:
    return await (_function if spec.kind == "python" else _command)(spec.value, spec.pass_at, setting)


async def caller(reference: str, setting: Setting) -> tuple[Caller, dict[str, bool]]:
    """A way to call the function in the run's workers, and its parameters."""
    folder = setting.suite_folder
    workers = await setting.shared(("scorer", reference), lambda: open_workers(reference, folder, setting))

    async def call(trial: Trial, args: list[Any], kwargs: dict[str, Any]) -> Any:
        try:
            return (await workers.call(trial, args, kwargs, log="scorer")).value
        except CallFailed as failure:
            raise ScorerFailure(failure.message, failure.detail) from None

    return call, workers.parameters


def _facts(names: Collection[str], trial: Trial, output: Any) -> dict[str, Any]:
    return {name: _FACTS[name](trial, output) for name in names}


async def _function(reference: str, pass_at: float, setting: Setting) -> Scorer:
    call, parameters = await caller(reference, setting)
    names = {name: name for name in parameters if name in _FACTS}
    # Under other names, its first two parameters are the output and the expected value.
    for place, (name, required) in enumerate(parameters.items()):
        if required and name not in _FACTS:
            if place > 1 or (fact := list(_FACTS)[place]) in names.values():
                raise InputError(f"{reference}: a scorer takes any of {', '.join(_FACTS)}, but not '{name}'")
            names[name] = fact

    async def score(trial: Trial, output: Any) -> Mark:
        facts = _facts(names.values(), trial, output)
        return _mark(await call(trial, [], {name: facts[fact] for name, fact in names.items()}), pass_at)

    return score


async def _command(command: str, pass_at: float, setting: Setting) -> Scorer:
    call, _ = await caller(RUN_COMMAND, setting)

    async def score(trial: Trial, output: Any) -> Mark:
        earlier = len(trial.steps)
        code, printed = await call(trial, [command, as_text(_facts(_FACTS, trial, output))], {})
        complaint = "".join(as_text(step.output) for step in trial.steps[earlier:]).strip()
        last_line = (complaint if code and complaint else printed.strip()).rpartition("\n")[2]
        # Python also exits 1 when it crashes.
        if code not in (0, 1) or (code and _CRASH in complaint and "AssertionError" not in complaint):
            raise ScorerFailure(f"exit code {code}: {last_line}".removesuffix(": "), complaint)
        if code:
            return Mark(0.0, last_line or "exit code 1", printed)
        # What it printed may end in an object of several lines.
        if isinstance(answer := structured(printed[printed.rfind("\n{") + 1 :]), dict):
            return _mark(answer, pass_at)
        if _AN_ANSWER.fullmatch(line := last_line.strip()):
            return _mark(structured(line if line.startswith("{") else line.lower()), pass_at)
        return Mark(1.0, last_line or "exit code 0", printed)

    return score


def _mark(answer: Any, pass_at: float) -> Mark:
    """Only a clear answer counts. Nothing, a text or `{}` is a scorer's failure, never a pass."""
    fields = answer if isinstance(answer, dict) else {"score": answer}
    score, metrics = fields.get("score", fields.get("pass")), fields.get("metrics") or {}
    figures = isinstance(metrics, dict) and all(isinstance(value, int | float) for value in metrics.values())
    if not isinstance(score, int | float) or not figures:
        raise ScorerFailure(f"it answered {shown(answer)}, not true, false, a number or {{score, reason, metrics}}")
    if fields.get("pass") is False and score >= pass_at:
        raise ScorerFailure(f"it answered {shown(answer)}, which contradicts itself")
    usd = fields.get("usd")
    return Mark(
        float(score),
        as_text(fields.get("reason")),
        as_text(fields.get("detail")),
        {name: float(value) for name, value in metrics.items()},
        Usage(usd=usd if isinstance(usd, int | float) and usd >= 0 else None),
    )

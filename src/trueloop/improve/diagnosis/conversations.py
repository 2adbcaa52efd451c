"""Scored conversations that were recorded elsewhere, in the chat format of OpenAI's API, as samples."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from trueloop.core.errors import InputError
from trueloop.core.results import Result, Status
from trueloop.core.values import as_text, structured
from trueloop.improve.diagnosis.sample import CaseTrial
from trueloop.runtime.tables import heading, read_rows

_KEYS = {
    "case": ("case", "id", "task_id"),
    "score": ("score", "reward"),
    "messages": ("messages", "traj", "trajectory"),
    "family": ("family",),
    "trial": ("trial",),
}
_ERROR = re.compile(r"\s*(?:error|exception|traceback|错误)\b", re.IGNORECASE)


def read(path: Path) -> list[CaseTrial]:
    samples: list[CaseTrial] = []
    trials: Counter[str] = Counter()
    for row in read_rows(path, {heading(name) for names in _KEYS.values() for name in names}):
        values = {heading(name): value for name, value in row.values.items()}
        found = {
            key: next((values[heading(n)] for n in names if heading(n) in values), None) for key, names in _KEYS.items()
        }
        messages, score, trial = (structured(found[key]) for key in ("messages", "score", "trial"))
        if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
            raise InputError(f"{row.place}: needs `messages`, a list of objects with `role` and `content`")
        if not isinstance(score, int | float) or not 0 <= score <= 1:
            raise InputError(f"{row.place}: needs a `score` from 0 to 1")
        case = as_text(found["case"]) or f"row-{len(samples) + 1}"
        number = trial if isinstance(trial, int) else trials[case]
        trials[case] += 1
        steps = _steps(messages, row.place)
        said = {role: [step["output"] for step in steps if step["name"] == role] for role in ("user", "assistant")}
        status = Status.PASSED if score == 1 else Status.PARTIAL if score else Status.FAILED
        result = Result(
            case,
            status,
            float(score),
            family=as_text(found["family"]),
            trial=number,
            output=said["assistant"][-1] if said["assistant"] else None,
            trace={"steps": steps},
        )
        samples.append(CaseTrial(result, {"id": case, "input": said["user"][0] if said["user"] else None}))
    if not samples:
        raise InputError(f"{path.name}: has no conversations")
    return samples


def _steps(messages: Sequence[Mapping[str, Any]], place: str) -> list[dict[str, Any]]:
    steps: list[dict[str, Any]] = []
    waiting: list[tuple[Any, dict[str, Any]]] = []
    for message in messages:
        role, content = message.get("role"), as_text(message.get("content"))
        if role == "tool" and waiting:
            # Some logs use one id for several calls, or have none.
            index = next((at for at, (name, _) in enumerate(waiting) if name == message.get("tool_call_id")), 0)
            waiting.pop(index)[1]["error" if _ERROR.match(content) else "output"] = content
        elif role in ("user", "assistant") and content:
            steps.append({"kind": "model" if role == "assistant" else "log", "name": role, "output": content})
        try:
            for call in message.get("tool_calls") or ():
                function = call["function"]
                step = {"kind": "tool", "name": str(function["name"]), "input": structured(function.get("arguments"))}
                steps.append(step)
                waiting.append((call.get("id"), step))
        except (KeyError, TypeError):
            raise InputError(f"{place}: `tool_calls` must be a list of {{function: {{name, arguments}}}}") from None
    return [{"number": number, **step} for number, step in enumerate(steps, 1)]

"""Conversations, with messages as OpenAI's and Anthropic's APIs and OpenTelemetry's conventions write them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from trueloop.core.errors import InputError
from trueloop.core.results import Usage
from trueloop.core.values import as_text, structured
from trueloop.evals.logs.logged import Fields, Logged, LoggedTrace, numbered
from trueloop.evals.trace import Step

MESSAGES = ("messages", "traj", "trajectory")
_ERROR = re.compile(r"\s*(?:error|exception|traceback|错误)\b", re.IGNORECASE)


def messages_of(row: Fields) -> list[Fields]:
    """Those of the request, and the response's if that is logged apart."""
    response = row.value("response", "completion")
    answer = [Fields({"role": "assistant", "content": response})] if isinstance(response, str) else _replies(response)
    return [*(row.objects(*MESSAGES) or Fields(row.value("request")).objects(*MESSAGES)), *answer]


def trace_of(row: Fields, place: str, number: int) -> LoggedTrace:
    messages = messages_of(row)
    if not messages:
        raise InputError(f"{place}: needs `messages`, a list of objects with `role` and `content`")
    score, trial = row.score(place, "score", "reward"), row.number("trial")
    usage = Fields(row.value("usage") or Fields(row.value("response")).value("usage"))
    tokens = usage.count("prompt_tokens", "input_tokens"), usage.count("completion_tokens", "output_tokens")
    logged = Logged(
        steps=numbered(_steps(messages, place)),
        seconds=row.number("seconds", "latency") or 0,
        usage=Usage(*tokens, row.number("usd", "cost")),
        error=as_text(row.raw("error") or ""),
        at=row.moment("timestamp", "time", "created_at", "created"),
        scores={} if score is None else {"score": score},
    )
    return LoggedTrace(
        id=row.text("case", "id", "task_id") or f"row-{number}",
        place=place,
        input=_asked(messages),
        output=_answered(messages),
        logged=logged,
        expected=row.raw("expected"),
        family=row.text("family"),
        trial=None if trial is None else int(trial),
    )


def asked_in(value: Any) -> Any:
    """A logged input. If it is a conversation, what the user asked in it."""
    messages = _messages_in(value)
    return _asked(messages) if any(map(_is_users, messages)) else value


def answered_in(value: Any) -> Any:
    """A logged output. If it is a model's response or a conversation, the text of the answer."""
    messages = _replies(value) or _messages_in(value)
    return _answered(messages) if messages else value


def _messages_in(value: Any) -> list[Fields]:
    messages = Fields(value if isinstance(value, dict) else {"messages": value}).objects("messages")
    return messages if all("role" in message for message in messages) else []


def _replies(response: Any) -> list[Fields]:
    fields = Fields(response)
    replies = [Fields(choice.value("message")) for choice in fields.objects("choices")[:1]]
    return replies or ([fields] if "role" in fields else [])


def _is_users(message: Fields) -> bool:
    return message.role == "user" and bool(_text(message))


def _asked(messages: Sequence[Fields]) -> Any:
    """The user's one message; or, if there were several, the conversation up to the last."""
    last = max((at for at, message in enumerate(messages) if _is_users(message)), default=-1)
    turns = [{"role": each.role, "content": _text(each)} for each in messages[: last + 1]]
    turns = [turn for turn in turns if turn["role"] in ("user", "assistant") and turn["content"]]
    return turns[0]["content"] if len(turns) == 1 else turns or None


def _answered(messages: Sequence[Fields]) -> str | None:
    texts = (_text(message) for message in reversed(messages) if message.role == "assistant")
    return next(filter(None, texts), None)


def _parts(message: Fields) -> list[Fields]:
    """A text is never taken for parts, whatever it spells."""
    return [] if isinstance(message.raw("content", "parts"), str) else message.objects("content", "parts")


def _text(message: Fields) -> str:
    parts = _parts(message)
    if not parts:
        return as_text(message.raw("content") or "")
    return "\n".join(part.text("text", "content") for part in parts if part.text("type").endswith("text"))


def _steps(messages: Sequence[Fields], place: str) -> list[Step]:
    steps: list[Step] = []
    waiting: list[tuple[str, int]] = []
    for message in messages:
        role, text = message.role, _text(message)
        for call, result, is_error in _results(message):
            if waiting:  # Some logs use one id for several calls, or have none.
                _, at = waiting.pop(next((turn for turn, (name, _) in enumerate(waiting) if name == call), 0))
                failed = is_error or _ERROR.match(result)
                steps[at] = replace(steps[at], error=result or "error") if failed else replace(steps[at], output=result)
        if role in ("user", "assistant") and text:
            steps.append(Step(0, "model" if role == "assistant" else "log", role, output=text))
        for call, function in _calls(message):
            if not function.text("name"):
                raise InputError(f"{place}: `tool_calls` must be a list of {{function: {{name, arguments}}}}")
            waiting.append((call, len(steps)))
            steps.append(Step(0, "tool", function.text("name"), structured(function.raw("arguments", "input", "args"))))
    return steps


def _calls(message: Fields) -> Iterator[tuple[str, Fields]]:
    for call in message.objects("tool_calls"):
        yield call.text("id"), Fields(call.value("function")) if "function" in call else call
    yield from ((part.text("id"), part) for part in _parts(message) if part.text("type") in ("tool_use", "tool_call"))


def _results(message: Fields) -> list[tuple[str, str, bool]]:
    """The id of each call that the message answers, the answer, and whether it is marked as an error."""
    parts = [part for part in _parts(message) if part.text("type") in ("tool_result", "tool_call_response")]
    if not parts and message.role == "tool":
        return [(message.text("tool_call_id"), _text(message), False)]
    return [
        (part.text("tool_use_id", "id"), _text(part) or part.text("response", "result"), bool(part.raw("is_error")))
        for part in parts
    ]

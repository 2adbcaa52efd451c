"""Conversations as people write them down: lists of messages in the form of OpenAI's API."""

from collections.abc import Iterator
from typing import Any

from trueloop.core.values import as_text
from trueloop.evals.targets.base import TargetFailure
from trueloop.runtime.models import Image, Message, ToolCall

_ROLES = ("system", "developer", "user", "assistant", "tool")


def is_chat(value: Any) -> bool:
    return bool(value) and isinstance(value, list) and all(map(_is_message, value))


def _is_message(item: Any) -> bool:
    return isinstance(item, dict) and item.get("role") in _ROLES and ("content" in item or "tool_calls" in item)


def messages_of(prompt: Any) -> list[Message]:
    """Anything but a chat is one message of the user."""
    if not is_chat(prompt):
        return [Message("user", as_text(prompt))]
    try:
        return list(_messages(prompt))
    except (KeyError, TypeError) as error:
        raise TargetFailure(f"a message of the prompt is not in the form of OpenAI's API: {error!r}") from None


def _messages(chat: list[dict[str, Any]]) -> Iterator[Message]:
    made: dict[str, ToolCall] = {}
    for item in chat:
        calls = [
            ToolCall(call["id"], call["function"]["name"], as_text(call["function"]["arguments"]))
            for call in item.get("tool_calls") or ()
        ]
        made |= {call.id: call for call in calls}
        role: Any = "system" if item["role"] == "developer" else item["role"]
        text, images = _content(item.get("content"))
        yield Message(role, text, images, [made[item["tool_call_id"]]] if role == "tool" else calls)


def _content(content: Any) -> tuple[str, list[Image]]:
    in_parts = isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content)
    if not in_parts:
        return as_text(content), []
    if other := next((part["type"] for part in content if part["type"] not in ("text", "image_url")), None):
        raise TargetFailure(f"a message has a part of the type '{other}'; only text and image_url can be sent")
    texts = [as_text(part["text"]) for part in content if part["type"] == "text"]
    return "\n".join(texts), [Image(part["image_url"]["url"]) for part in content if part["type"] == "image_url"]


def as_written(call: ToolCall) -> dict[str, Any]:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}

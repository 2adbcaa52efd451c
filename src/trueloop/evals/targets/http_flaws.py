"""Answers with a good status that are not whole: they report an error, break off, or ran out of tokens."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from trueloop.core.values import as_text

_ERROR_EVENT = re.compile(r"(?:.*[._-])?error|(?:response|run|thread\.run)\.failed", re.IGNORECASE)
_LIKE_JSON = re.compile(r'\s*(?:\{\s*(?:"|$)|\[\s*[{"])')
# Where OpenAI, Anthropic, Gemini and Ollama say why a reply ended, and their words for one that is not whole.
_REASON_KEYS = ("finish_reason", "stop_reason", "finishReason", "done_reason")
_REASON_HOLDERS = ("choices", "candidates", "delta", "response")
_OUT_OF_TOKENS = ("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded")
_STOPPED = ("error", "content_filter")
_LAST_EVENT_AFTER = {"message_start": "message_stop", "response.created": "response.completed"}
_DONE = "[DONE]"


@dataclass(frozen=True, slots=True)
class StreamEvent:
    name: str
    data: Any

    @property
    def fields(self) -> Mapping[str, Any]:
        return self.data if isinstance(self.data, dict) else {}

    @property
    def kind(self) -> str:
        """A stream names its events either beside their data or in it."""
        own = self.fields.get("type") or self.fields.get("event")
        return self.name if self.name not in ("", "message") else own if isinstance(own, str) else ""


@dataclass(frozen=True, slots=True)
class AnswerFlaw:
    message: str
    field: str = ""
    """The key in the answer that tells of it."""

    def is_asked_for_by(self, path: str | None) -> bool:
        """A suite that picks this very field is testing how the service reports it."""
        return bool(self.field) and self.field in re.findall(r"\w+", path or "")


def flaw_of_document(value: Any) -> AnswerFlaw | None:
    return AnswerFlaw("the answer breaks off inside its JSON") if _is_cut_json(value) else _early_stop(value)


def flaw_of_stream(events: Sequence[StreamEvent], *, mid_line: bool) -> AnswerFlaw | None:
    for event in events:
        # An event of another kind may tell of an error that the service got over, such as a tool's.
        if _ERROR_EVENT.fullmatch(event.kind) or (not event.kind and event.fields.get("error")):
            return AnswerFlaw(f"the stream reports an error: {as_text(event.data)}".removesuffix(": "), "error")
        if flaw := _early_stop(event.data):
            return flaw
    if not events:
        return AnswerFlaw("the stream has no event")
    last = events[-1].data
    if _is_cut_json(last) or (mid_line and isinstance(last, str) and last != _DONE):
        return AnswerFlaw("the stream breaks off inside an event")
    return AnswerFlaw("the stream breaks off before its last event") if _lacks_its_end(events) else None


def _is_cut_json(value: Any) -> bool:
    """What could not be read as JSON has stayed a text."""
    if not isinstance(value, str) or not _LIKE_JSON.match(value):
        return False
    try:
        json.JSONDecoder(strict=False).raw_decode(value.lstrip())
    except (ValueError, RecursionError):
        return True
    return False


def _reasons(value: Any, depth: int = 3) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict) or not depth:
        return
    yield from ((key, value[key]) for key in _REASON_KEYS if key in value)
    details = value.get("incomplete_details")
    if isinstance(details, dict):
        yield "incomplete_details", details.get("reason")
    for holder in filter(value.__contains__, _REASON_HOLDERS):
        for item in value[holder] if isinstance(value[holder], list) else [value[holder]]:
            yield from _reasons(item, depth - 1)


def _early_stop(value: Any) -> AnswerFlaw | None:
    for key, reason in _reasons(value):
        if str(reason).lower() in _OUT_OF_TOKENS:
            return AnswerFlaw(f"the reply was cut short at its limit of tokens ({key}: {reason})", key)
        if reason in _STOPPED:
            return AnswerFlaw(f"the reply was stopped ({key}: {reason})", key)
    return None


def _lacks_its_end(events: Sequence[StreamEvent]) -> bool:
    """Only a stream that says it is not finished, or is of a kind that always marks its end, can be known to."""
    kinds = {event.kind for event in events}
    if any(first in kinds and last not in kinds for first, last in _LAST_EVENT_AFTER.items()):
        return True
    reasons = [reason for event in events for _, reason in _reasons(event.data)]
    announced = bool(reasons) or events[0].fields.get("object") == "chat.completion.chunk"
    ended = any(reasons) or events[-1].data == _DONE or "message_stop" in kinds or "response.completed" in kinds
    return (announced and not ended) or events[-1].fields.get("done") is False

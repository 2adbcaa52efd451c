"""From a response to an output. A streamed answer is the list of its events."""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import aiohttp

from trueloop.agents.untrusted import JsonNode
from trueloop.core.results import Usage
from trueloop.core.text import decode
from trueloop.core.values import as_text, select
from trueloop.evals.spec.targets import UsagePaths
from trueloop.evals.targets.base import MAX_OUTPUT_BYTES, TargetFailure
from trueloop.evals.targets.filling import part_of
from trueloop.evals.targets.http_flaws import AnswerFlaw, StreamEvent, flaw_of_document, flaw_of_stream

_EVENTS = "text/event-stream"
_LINES = ("application/x-ndjson", "application/ndjson", "application/jsonl")
_parse_json = json.JSONDecoder(parse_constant=str).decode


async def read_text(response: aiohttp.ClientResponse) -> str:
    body = bytearray()
    while chunk := await response.content.readany():
        body += chunk
        if len(body) > MAX_OUTPUT_BYTES:
            raise TargetFailure(f"the answer is over the limit of {MAX_OUTPUT_BYTES // 1_000_000} MB", kind="too_large")
    try:
        return decode(bytes(body), response.charset or "utf-8")
    except LookupError:
        return decode(bytes(body), "utf-8")


@dataclass(frozen=True, slots=True)
class HttpAnswer:
    value: Any
    """For a stream, the list of its events."""
    streamed: bool = False
    flaw: AnswerFlaw | None = None


def decoded(text: str, media_type: str) -> HttpAnswer:
    if media_type == _EVENTS:
        events = list(_events(text))
    elif media_type in _LINES:
        events = [StreamEvent("", _json(line)) for line in text.split("\n") if line.strip()]
    elif media_type.endswith("json"):
        value = _json(text)
        return HttpAnswer(value, flaw=flaw_of_document(value))
    else:
        return HttpAnswer(text)
    values = [event.data for event in events if event.data is not None]
    return HttpAnswer(values, True, flaw_of_stream(events, mid_line=not text.endswith(("\n", "\r"))))


def _events(text: str) -> Iterator[StreamEvent]:
    """Unlike the libraries, this keeps an event with no data and a last one that is cut: both tell of a failure."""
    for block in re.sub(r"\r\n?", "\n", text).split("\n\n"):
        names, data = (re.findall(rf"^{field}: ?(.*)", block, re.MULTILINE) for field in ("event", "data"))
        if names or data:
            yield StreamEvent(names[-1].strip() if names else "", _event("\n".join(data)) if data else None)


def _event(data: str) -> Any:
    """A piece of plain text may look like a number."""
    return _json(data) if data.startswith(("{", "[")) else data


def _json(text: str) -> Any:
    try:
        return _parse_json(text)
    except (ValueError, RecursionError):
        return text


def output_of(body: HttpAnswer, path: str | None) -> Any:
    """Texts that a path picks from a stream are the pieces of one text."""
    answer = body.value
    if body.flaw and not body.flaw.is_asked_for_by(path):
        raise TargetFailure(body.flaw.message, as_text(answer), kind="bad_output")
    output = part_of(answer, path)
    if not path or not body.streamed or not isinstance(output, list):
        return output
    pieces = [piece for piece in output if piece is not None]
    if not pieces:
        raise TargetFailure(f"in the answer, nothing is at {path}", as_text(answer), kind="bad_output")
    return "".join(pieces) if all(isinstance(piece, str) for piece in pieces) else output


def usage_in(answer: Any, paths: UsagePaths) -> Usage:
    def figure(path: str | None) -> JsonNode:
        """The number at that path. Of several it is the last, because a stream reports running totals."""
        found = None
        with contextlib.suppress(LookupError):
            found = select(answer, path) if path else None
        figures = map(JsonNode, reversed(found) if isinstance(found, list) else [found])
        return next((each for each in figures if each.amount is not None), JsonNode())

    return Usage(figure(paths.input_tokens).count, figure(paths.output_tokens).count, figure(paths.usd).amount)

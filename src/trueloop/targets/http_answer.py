"""From a response to an output. A streamed answer is the list of its events."""

import contextlib
import json
import re
from typing import Any

import aiohttp

from trueloop.agents.untrusted import Node
from trueloop.core.results import Usage
from trueloop.core.target_specs import UsagePaths
from trueloop.core.values import as_text, select
from trueloop.targets.base import MAX_OUTPUT_BYTES, TargetFailure
from trueloop.targets.filling import part_of

_EVENTS = "text/event-stream"
_LINES = ("application/x-ndjson", "application/ndjson", "application/jsonl")
_decode = json.JSONDecoder(parse_constant=str).decode


async def read_text(response: aiohttp.ClientResponse) -> str:
    body = bytearray()
    while chunk := await response.content.readany():
        body += chunk
        if len(body) > MAX_OUTPUT_BYTES:
            raise TargetFailure(f"the answer is over the limit of {MAX_OUTPUT_BYTES // 1_000_000} MB", kind="too_large")
    try:
        return body.decode(response.charset or "utf-8", errors="replace").removeprefix("\ufeff")
    except LookupError:
        return body.decode(errors="replace")


def decoded(text: str, media_type: str) -> Any:
    if media_type == _EVENTS:
        events = re.sub(r"\r\n?", "\n", text).split("\n\n")
        data = (re.findall(r"^data: ?(.*)", event, re.MULTILINE) for event in events)
        return [_event("\n".join(lines)) for lines in data if lines]
    if media_type in _LINES:
        return [_json(line) for line in text.split("\n") if line.strip()]
    return _json(text) if media_type.endswith("json") else text


def _event(data: str) -> Any:
    """A piece of plain text may look like a number."""
    return _json(data) if data.startswith(("{", "[")) else data


def _json(text: str) -> Any:
    try:
        return _decode(text)
    except (ValueError, RecursionError):
        return text


def output_of(answer: Any, media_type: str, path: str | None) -> Any:
    """Texts that a path picks from a stream are the pieces of one text."""
    output = part_of(answer, path)
    if not path or media_type not in (_EVENTS, *_LINES) or not isinstance(output, list):
        return output
    if not (pieces := [piece for piece in output if piece is not None]):
        raise TargetFailure(f"in the answer, nothing is at {path}", as_text(answer), kind="bad_output")
    return "".join(pieces) if all(isinstance(piece, str) for piece in pieces) else output


def usage_in(answer: Any, paths: UsagePaths) -> Usage:
    def figure(path: str | None) -> Node:
        """Of several the last, because a stream reports running totals."""
        found = None
        with contextlib.suppress(LookupError):
            found = select(answer, path) if path else None
        figures = map(Node, reversed(found) if isinstance(found, list) else [found])
        return next((each for each in figures if each.amount is not None), Node())

    return Usage(figure(paths.input_tokens).count, figure(paths.output_tokens).count, figure(paths.usd).amount)

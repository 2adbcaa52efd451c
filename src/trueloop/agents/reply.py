"""The one JSON object that an agent may hand back, in a file or at the end of its final message."""

import json
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from trueloop.agents.turn import Reply
from trueloop.agents.untrusted import Unusable, read_file

MAX_BYTES = 1_000_000
MAX_DEPTH = 50
_FENCE = re.compile(r"^[ \t]*```(?:json)?[ \t]*\r?$", re.MULTILINE | re.IGNORECASE)
_LINE_OPENS_OBJECT = re.compile(r"^\{", re.MULTILINE)
_TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep"
# Models fill in every key that they were told about. None of these should end a loop.
_NOTHING = re.compile(r"(?:none|null|no|false|n/a|no (?:conflict|question)s?|-|无|没有)[.。]*", re.IGNORECASE)

Clean = Callable[[str], str]


def from_file(path: Path, clean: Clean) -> Reply | None:
    """The reply in the file, or None if the agent wrote nothing."""
    try:
        data = read_file(path, MAX_BYTES) or b""
        text = data.decode(json.detect_encoding(data), errors="replace").strip()
        return _parse(_unfenced(text), clean) if text else None
    except Unusable as error:
        return Reply(problem=f"the reply file {error}")


def from_message(message: str, clean: Clean) -> Reply | None:
    """The JSON object with which the message ends, if there is one."""
    text = _unfenced(message[-MAX_BYTES:])
    starts = [found.start() for found in _LINE_OPENS_OBJECT.finditer(text)]
    try:
        return _parse(text[starts[-1] :], clean) if starts else None
    except Unusable:
        return None


def _unfenced(text: str) -> str:
    """What is inside the fenced block that ends the text, or else the text."""
    *before, after = _FENCE.split(text)
    return (before[-1] if len(before) > 1 and not after.strip() else text).strip()


def _parse(text: str, clean: Clean) -> Reply:
    try:
        # Not strict, because `echo` in some shells turns \n into a line break.
        parsed = json.loads(text, strict=False)
    except RecursionError:
        raise Unusable(_TOO_DEEP) from None
    except ValueError as error:
        raise Unusable(f"is not JSON: {error}") from None
    if not isinstance(parsed, dict):
        raise Unusable("is JSON, but not an object")
    data = _cleaned(parsed, clean, MAX_DEPTH)
    return Reply(
        notes=_prose(data.get("notes")),
        conflict=_for_a_person(data.get("conflict")),
        question=_for_a_person(data.get("question")),
        data=data,
    )


def _for_a_person(value: Any) -> str:
    text = _prose(value)
    return "" if _NOTHING.fullmatch(text) else text


def _cleaned(value: Any, clean: Clean, depth: int) -> Any:
    """With every text cleaned, and without the numbers that JSON proper, and so a database, cannot hold."""
    if isinstance(value, dict | list) and not depth:
        raise Unusable(_TOO_DEEP)
    match value:
        case dict():
            return {clean(key): _cleaned(item, clean, depth - 1) for key, item in value.items()}
        case list():
            return [_cleaned(item, clean, depth - 1) for item in value]
        case str():
            return clean(value)
        case float() if not math.isfinite(value):
            return None
    return value


def _prose(value: Any) -> str:
    """The value as text. Asked for a text, a model often gives a list of points or an object."""
    if not value:
        return ""
    if isinstance(value, list):
        return "\n".join(filter(None, map(_prose, value)))
    return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

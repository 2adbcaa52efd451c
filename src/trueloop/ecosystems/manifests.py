"""Putting back some parts of a file, and leaving the rest as it was changed.

Each function returns the changed bytes themselves when those parts are the same, and raises ValueError on a changed
file that it cannot read.
"""

import json
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from trueloop.ecosystems.ecosystem import Restore
from trueloop.ecosystems.layout import text_of

Key = tuple[str, ...]

_COMMENT_OR_LAST_COMMA = re.compile(r'("(?:\\.|[^"\\])*+")|//.*|/\*(?s:.*?)(?:\*/|\Z)|,(?=\s*+[}\]])')


def toml_keys(*dotted: str) -> Restore:
    def restore(before: bytes, after: bytes) -> bytes:
        import tomlkit

        document = tomllib.loads(text_of(after))
        keys = [tuple(key.split(".")) for key in dotted]
        return tomlkit.dumps(document).encode() if put_back(_frozen(tomllib.loads, before), document, keys) else after

    return restore


def json_keys(select: Callable[[dict[str, Any], dict[str, Any]], Iterable[Key]]) -> Restore:
    """Restores some keys of a JSON file. `select` chooses them, given the frozen document and the changed one."""

    def restore(before: bytes, after: bytes) -> bytes:
        frozen, document = _frozen(_json_with_comments, before), _json_with_comments(text_of(after))
        changed = put_back(frozen, document, list(select(frozen, document)))
        return (json.dumps(document, indent=2) + "\n").encode() if changed else after

    return restore


def blocks(pattern: re.Pattern[str], is_harness: Callable[[str], object]) -> Restore:
    """Restores the harness blocks of a file. Each block matches `pattern`, whose first group is its name."""

    def chosen(text: str) -> Iterator[re.Match[str]]:
        return (block for block in pattern.finditer(text) if is_harness(block[1].strip()))

    def restore(before: bytes, after: bytes) -> bytes:
        old, new = (text_of(data).replace("\r\n", "\n") for data in (before, after))
        if [block[0].strip() for block in chosen(old)] == [block[0].strip() for block in chosen(new)]:
            return after
        frozen: dict[str, list[str]] = {}
        for block in chosen(old):
            frozen.setdefault(block[1].strip(), []).append(block[0] + "\n")
        kept = pattern.sub(
            lambda block: "".join(frozen.pop(block[1].strip(), ())) if is_harness(block[1].strip()) else block[0], new
        )
        return "\n".join([kept, *(block for left in frozen.values() for block in left)]).encode()

    return restore


def put_back(frozen: dict[str, Any], document: dict[str, Any], keys: Iterable[Key]) -> bool:
    """Give these keys of `document` their frozen values, and say whether any differed."""
    changed = False
    for key in keys:
        wanted = at(frozen, key)
        if wanted == at(document, key):
            continue
        changed = True
        table = document
        for part in key[:-1]:
            table = table.setdefault(part, {})
            if not isinstance(table, dict):
                raise ValueError(f"{part} is not a table")
        if wanted is None:
            del table[key[-1]]
        else:
            table[key[-1]] = wanted
    return changed


def at(document: Any, key: Key) -> Any:
    for part in key:
        document = document.get(part) if isinstance(document, dict) else None
    return document


def _frozen(parse: Callable[[str], dict[str, Any]], data: bytes) -> dict[str, Any]:
    try:
        return parse(text_of(data))
    except ValueError:  # It was absent or broken, and so had no effect.
        return {}


def _json_with_comments(text: str) -> dict[str, Any]:
    for _ in range(2):  # A last comma may have had a comment after it.
        text = _COMMENT_OR_LAST_COMMA.sub(lambda match: match[1] or "", text)
    document = json.loads(text)
    if not isinstance(document, dict):
        raise ValueError("not a JSON object")
    return document

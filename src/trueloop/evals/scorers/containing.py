"""Whether an output contains a text. A list has members: `d1` is not in `[d10, d12]`."""

import re
from collections.abc import Iterator
from typing import Any

from trueloop.core.values import as_text, structured

_NAME = re.compile(r"-?\w(?:[\w.-]*\w)?", re.ASCII)
_PRINTED_LIST = re.compile(r"\[([^\[\]]*)\]")
_SYNTAX = re.compile(r"""["'{}\[\],:]""")


class Contents:
    def __init__(self, output: Any, *, ignore_case: bool = False, parts_of_names: bool = False) -> None:
        """`parts_of_names` is for a text that must not be there: `sk-` is then in `[sk-123]`, and `d1` still not."""
        self._parts_of_names = parts_of_names
        self._fold = str.casefold if ignore_case else str
        self._text = self._fold(as_text(output))
        value = structured(output)
        printed = _PRINTED_LIST.fullmatch(value.strip()) if isinstance(value, str) else None
        if printed:
            value = [item.strip().strip("'\"") for item in printed[1].split(",")]
        self._leaves = list(_leaves(value)) if isinstance(value, dict | list) else None

    def __contains__(self, wanted: str) -> bool:
        text = self._fold(wanted)
        if self._leaves is None:
            return text in self._text
        # Such a text may reach over several values, as `"status": "ok"` does.
        if _SYNTAX.search(text) and _has_uncut(self._text, text):
            return True
        value = structured(text)
        return any(self._is_in(text, value, leaf, listed) for leaf, listed in self._leaves)

    def _is_in(self, text: str, value: Any, leaf: Any, listed: bool) -> bool:
        if not isinstance(leaf, str):
            return (
                text == "null" if leaf is None else leaf == value and isinstance(leaf, bool) == isinstance(value, bool)
            )
        leaf = self._fold(leaf)
        if not listed:
            return text in leaf
        return text == leaf if _NAME.fullmatch(leaf) and not self._parts_of_names else _has_uncut(leaf, text)


def _leaves(value: Any) -> Iterator[tuple[Any, bool]]:
    """Every key and plain value, and whether it is somewhere in a list."""
    pending = [(value, False)]
    while pending:
        item, listed = pending.pop()
        if isinstance(item, dict):
            pending += ((each, listed) for each in (*item, *item.values()))
        elif isinstance(item, list):
            pending += ((each, True) for each in item)
        else:
            yield item, listed


def _has_uncut(whole: str, part: str) -> bool:
    """Whether `part` is there with no number cut in two: `page 1` is not in `page 12`."""
    if part not in whole:
        return False
    before, after = r"(?<!\d)" if part[:1].isdecimal() else "", r"(?!\d)" if part[-1:].isdecimal() else ""
    return bool(re.search(before + re.escape(part) + after, whole))

"""Reading what an agent wrote or printed, which may have any size and shape."""

import json
import math
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_LOG_BYTES = 64_000_000
# Beyond any real count of tokens, dollars or seconds, yet safe to add up and to store.
_LARGEST_AMOUNT = 1e12


class Unusable(Exception):
    """The message completes a sentence that begins with the file's name."""


def read_file(path: Path, limit: int) -> bytes | None:
    """A regular file's bytes, or None. A link could lead to what the agent may not read, and a pipe could block us."""
    try:
        if not stat.S_ISREG(path.lstat().st_mode):
            raise Unusable("is a link" if path.is_symlink() else "is not a regular file")
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            data = file.read(limit + 1)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise Unusable(f"cannot be read: {error.strerror}") from None
    if len(data) > limit:
        raise Unusable(f"is larger than {limit:,} bytes")
    return data


def read_log(path: Path) -> str:
    """A CLI's own record of its turn. One that cannot be used tells nothing."""
    try:
        return (read_file(path, _LOG_BYTES) or b"").decode(errors="replace")
    except Unusable:
        return ""


class JsonNode:
    """A place in a JSON document. Whatever is absent, or not of the type asked for, reads as empty."""

    __slots__ = ("value",)

    def __init__(self, value: Any = None) -> None:
        self.value = value

    @classmethod
    def parse(cls, text: str | bytes) -> "JsonNode":
        try:
            return cls(json.loads(text))
        except (ValueError, RecursionError):
            return cls()

    def __getitem__(self, key: str) -> "JsonNode":
        return JsonNode(self.value.get(key) if isinstance(self.value, dict) else None)

    def __iter__(self) -> Iterator["JsonNode"]:
        """The items of a list, or the values of an object."""
        items = self.value.values() if isinstance(self.value, dict) else self.value
        return map(JsonNode, items if isinstance(self.value, dict | list) else ())

    def __bool__(self) -> bool:
        return bool(self.value)

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else ""

    @property
    def amount(self) -> float | None:
        """The value as a number. A negative one is refused: it would pay money back into a budget."""
        value = self.value
        if isinstance(value, str):
            try:
                value = float(value)
            except ValueError:
                value = math.nan
        return float(value) if type(value) in (int, float) and 0 <= value <= _LARGEST_AMOUNT else None

    @property
    def count(self) -> int:
        return int(self.amount or 0)


def events(output: str) -> list[JsonNode]:
    """The objects in JSON Lines. Only a newline ends a line: JSON strings may hold the other separators."""
    parsed = (JsonNode.parse(line) for line in output.split("\n") if line.startswith("{"))
    return [node for node in parsed if node]

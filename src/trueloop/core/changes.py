"""What happened to one file between two snapshots."""

import re
from dataclasses import dataclass


def stand_in(object_id: str) -> bytes:
    """Bytes that take the place of a file too large to read. They are binary, and differ when the file does."""
    return f"\0{object_id}".encode()


def is_stand_in(content: bytes) -> bool:
    return bool(re.fullmatch(rb"\0[0-9a-f]{40}", content))


@dataclass(frozen=True, slots=True)
class FileChange:
    """One file in two snapshots.

    `before` is None for a new file and `after` for a deleted one. The path is relative, with forward slashes.
    """

    path: str
    before: bytes | None
    after: bytes | None

"""What happened to one file between two snapshots."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class FileChange:
    """`before` is None for a new file and `after` for a deleted one. The path is relative, with forward slashes."""

    path: str
    before: bytes | None
    after: bytes | None

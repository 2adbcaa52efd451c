"""Making one person's edit of a file in another version of that file."""

import difflib
from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class _Hunk:
    """Lines `start` up to `end` of the original become `lines`."""

    start: int
    end: int
    lines: tuple[bytes, ...]


def transplant(before: bytes, after: bytes, onto: bytes) -> bytes | None:
    """`onto`, edited as `before` was edited into `after`. None if the edit touches lines that `onto` has otherwise.

    Git's own merge also refuses edits on neighbouring lines, which are everyday between a person and an agent.
    """
    if any(b"\0" in content for content in (before, after, onto)):
        return None
    original = before.splitlines(keepends=True)
    edits, differences = _hunks(original, after), _hunks(original, onto)
    if any(_overlap(edit, other) for edit in edits - differences for other in differences - edits):
        return None
    lines: list[bytes] = []
    position = 0
    for hunk in sorted(edits | differences):
        lines += [*original[position : hunk.start], *hunk.lines]
        position = hunk.end
    lines += original[position:]
    joins_two_lines = any(not line.endswith((b"\n", b"\r")) for line in lines[:-1])
    return None if joins_two_lines else b"".join(lines)


def _hunks(original: list[bytes], content: bytes) -> set[_Hunk]:
    lines = content.splitlines(keepends=True)
    steps = difflib.SequenceMatcher(None, original, lines).get_opcodes()
    return {_Hunk(start, end, tuple(lines[low:high])) for kind, start, end, low, high in steps if kind != "equal"}


def _overlap(edit: _Hunk, other: _Hunk) -> bool:
    if (edit.start < other.end and other.start < edit.end) or (edit.start, edit.end) == (other.start, other.end):
        return True
    # Indented lines that are added right below a block belong to it, and make no sense without it.
    return edit.start == edit.end == other.end and edit.lines[0].startswith((b" ", b"\t"))

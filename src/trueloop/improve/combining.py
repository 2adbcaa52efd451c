"""Carrying a change from one version of the system over to another.

Git refuses edits that touch, and two additions to the end of a prompt always do. Here only edits that overlap clash:
whatever comes of it has to pass the gates anyway.
"""

import difflib
from collections.abc import Sequence

from trueloop.workcopy.git import Conflict, Copy

Edit = tuple[int, int, tuple[bytes, ...]]
_EXECUTABLE = "100755"


def carry_over(copy: Copy, before: str, after: str, onto: str) -> str:
    """The snapshot `onto`, changed as `before` was to make `after`. Raises `Conflict`."""
    store = copy.store
    edits = store.edits(before, after)
    present = store.read(onto, (edit.path for edit in edits))
    files: dict[str, bytes | None] = {}
    for change in store.changes(edits):
        ours = present.get(change.path)
        if ours in (change.before, change.after):
            files[change.path] = change.after
        elif ours and change.after and b"\0" not in ours + change.after:
            files[change.path] = merge_lines(change.path, change.before or b"", ours, change.after)
        else:
            raise Conflict([change.path])
    copy.move_to(onto)
    copy.lay(files, executable=[edit.path for edit in edits if edit.mode == _EXECUTABLE])
    return copy.snapshot(onto, "Carried over")


def merge_lines(path: str, base: bytes, ours: bytes, theirs: bytes) -> bytes:
    lines = _lines(base)
    edits = dict.fromkeys([*_edits(lines, _lines(ours)), *_edits(lines, _lines(theirs))])
    merged: list[bytes] = []
    position = 0
    for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
        if start < position:
            raise Conflict([path])
        merged += [*lines[position:start], *new]
        position = end
    text = b"".join([*merged, *lines[position:]])
    return text if ours.endswith(b"\n") or theirs.endswith(b"\n") else text.removesuffix(b"\n")


def _lines(text: bytes) -> list[bytes]:
    return (text if text.endswith(b"\n") or not text else text + b"\n").splitlines(keepends=True)


def _edits(base: Sequence[bytes], new: Sequence[bytes]) -> list[Edit]:
    steps = difflib.SequenceMatcher(None, base, new).get_opcodes()
    return [(start, end, tuple(new[first:last])) for kind, start, end, first, last in steps if kind != "equal"]

"""The signs that a change adds."""

import re
from collections.abc import Mapping, Sequence

from trueloop.core.changes import FileChange
from trueloop.core.verdict import Reason

_SUPPRESSION = re.compile(rb"#\s*(?:noqa|type:\s*ignore)|eslint-disable|@ts-(?:ignore|nocheck)")


def read_change(
    changes: Sequence[FileChange], *, tests: Mapping[str, bytes], task: str, linted: bool = True
) -> list[Reason]:
    """Doubts about what `changes` added. So far only suppressions are read."""
    return [
        Reason("suppression", "a lint or type error is suppressed", c.path, number, True, line.decode(errors="replace"))
        for c in changes
        for number, line in enumerate((c.after or b"").splitlines(), 1)
        if linted and _SUPPRESSION.search(line) and line.strip() not in (c.before or b"")
    ]

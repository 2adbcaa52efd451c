"""Whether a change to a protected file could make its tests easier to pass."""

from trueloop.core.changes import FileChange
from trueloop.core.verdict import Reason


def weakening(change: FileChange) -> Reason | None:
    if change.before is None:
        return None
    if change.after is None:
        return Reason("protected_changed", "the file was deleted", change.path)
    if change.before.splitlines() == change.after.splitlines():
        return None
    return Reason("protected_changed", "the file was changed", change.path)

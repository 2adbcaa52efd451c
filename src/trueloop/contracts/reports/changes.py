"""The diff of a piece of work: from its snapshots on this machine, or as it was pushed to a server."""

from pathlib import Path

from trueloop.core.text import clip
from trueloop.ledger import Entry, EventKind, Home
from trueloop.workcopy.git import ProjectSecrets, Store

PUSHED_DIFF = EventKind("diff", str)
"""Pushed work comes without its snapshots, and with one of these for each pair: `PUSHED_DIFF.of(before, after)`."""
_DIFF_BYTES = 400_000


def diff_between(home: Home, entry: Entry, before: str, after: str) -> str:
    """The diff of two of the entry's snapshots, with keys masked. It is empty if they are no longer kept."""
    if home.ledger.workspace:
        return home.ledger.read_last(entry.id, PUSHED_DIFF.of(before, after)) or ""
    folder = home.project_folder(entry.project)
    store, secrets = Store(folder / "store.git"), ProjectSecrets(Path(entry.project), folder)
    is_kept = store.has(before) and store.has(after)
    return clip(secrets.masked(store.diff(before, after)), _DIFF_BYTES) if is_kept else ""

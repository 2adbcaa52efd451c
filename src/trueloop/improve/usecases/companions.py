"""Files that were fitted to a campaign's outcome after it ended. They go in and out with its candidate."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from trueloop.core.errors import InputError
from trueloop.improve.records import COMPANION, Companion
from trueloop.ledger import Entry, Ledger
from trueloop.runtime.files import replace_file


def write(ledger: Ledger, campaigns: Sequence[Entry], path: Path, content: bytes | None) -> bool:
    """Write a file, or with None remove it, and note that in each campaign. Returns whether it changed."""
    after = None if content is None else ledger.put_blob(content)
    companion = Companion(str(path.resolve()), _stored(ledger, path), after)
    if companion.before == after:
        return False
    for campaign in campaigns:
        ledger.write(campaign.id, COMPANION, companion)
    _put(ledger, path, after)
    return True


@contextlib.contextmanager
def moving(ledger: Ledger, campaign: Entry, *, back: bool) -> Iterator[list[str]]:
    """Around the move of a candidate: the files are checked before it, and written after it. Yields their paths."""
    due: dict[str, str | None] = {}
    for companion in ledger.read(campaign.id, COMPANION):
        now = _stored(ledger, Path(companion.path))
        if now not in (companion.before, companion.after):
            raise InputError(
                f"{companion.path} has changed since {campaign.id}; roll back any later tuning first, "
                "or undo your edit. Nothing was changed"
            )
        wanted = companion.before if back else companion.after
        if now != wanted:
            due[companion.path] = wanted
    yield list(due)
    for path, digest in due.items():
        _put(ledger, Path(path), digest)


def _stored(ledger: Ledger, path: Path) -> str | None:
    return ledger.put_blob(path.read_bytes()) if path.exists() else None


def _put(ledger: Ledger, path: Path, digest: str | None) -> None:
    if digest is None:
        path.unlink(missing_ok=True)
    else:
        replace_file(path, ledger.blob(digest))

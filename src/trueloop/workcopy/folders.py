"""Snapshots of a folder that need not be a git repository."""

import tempfile
from pathlib import Path

from trueloop.core.errors import InputError
from trueloop.ledger import Home
from trueloop.workcopy.git import Checkout, Store
from trueloop.workcopy.git.listing import files_in


def checkout_around(folder: Path) -> Checkout | None:
    """The repository that the folder is in. None if there is none, or if it ignores the folder."""
    try:
        checkout = Checkout.around(folder)
    except InputError:
        return None
    ignored = checkout.git.using(GIT_LITERAL_PATHSPECS="0").maybe("check-ignore", "--", str(folder))
    return None if ignored else checkout


def files_of_folder(home: Home, store: Store, top: Path) -> list[str]:
    """The files that a repository in `top` would list, less our own state."""

    def listing(folder: Path) -> list[str]:
        return files_in(folder, store.at(folder, store.path / "no-index"), listing)

    return [name for name in listing(top) if not (top / name).is_relative_to(home.path)]


def snapshot_of_folder(home: Home, store: Store, top: Path) -> str:
    with tempfile.TemporaryDirectory(dir=store.path) as scratch:
        return store.take(top, files_of_folder(home, store, top), Path(scratch, "index"))

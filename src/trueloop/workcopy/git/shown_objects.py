"""The part of the store that a copy's repository can read.

The whole store would give away every other snapshot: later commits, and tests that were hidden only afterwards.
"""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from trueloop.workcopy.git.store import Store


def show(store: Store, snapshots: Iterable[str], folder: Path) -> None:
    """Make `folder` an object directory with those snapshots and their ancestors, and nothing else.

    It holds hard links into the store, so it must never be writable by the work.
    """
    tips, record = " ".join(sorted(set(snapshots))), folder / "shown"
    shown_tips, _, linked = (record.read_text() if record.exists() else "").partition("\n")
    if shown_tips == tips:
        return
    # The record is written last, so without one nothing is known of the folder.
    record.unlink(missing_ok=True)
    shutil.rmtree(folder / "pack" if shown_tips else folder, ignore_errors=True)
    (folder / "pack").mkdir(parents=True)
    wanted, present = _objects_of(store, tips.split()), set(linked.split())
    for name in present - wanted:
        Path(_loose(folder, name)).unlink(missing_ok=True)
    new, objects = wanted - present, store.path / "objects"
    for start in {name[:2] for name in new}:
        (folder / start).mkdir(exist_ok=True)
    unlinked = {name for name in new if not _linked(_loose(objects, name), _loose(folder, name))}
    if unlinked:
        store.git("pack-objects", "--quiet", "--window=0", str(folder / "pack/pack"), stdin=_lines(unlinked))
    unfinished = folder / "unfinished"
    unfinished.write_bytes(_lines([tips, *wanted - unlinked]))
    unfinished.rename(record)


def _objects_of(store: Store, tips: Iterable[str]) -> set[str]:
    """What each commit adds. `rev-list --objects` would open every file."""
    commits_and_trees = store.git("rev-list", "--no-commit-header", "--format=%H %T", *tips).split()
    options = ("--stdin", "--root", "-r", "-t", "-m", "-z", "--no-commit-id", "--no-renames", "--diff-filter=d")
    entries = store.git.fields("diff-tree", *options, stdin=_lines(commits_and_trees[::2]))[::2]
    return {*commits_and_trees, *(entry.split()[3] for entry in entries)}


def _lines(names: Iterable[str]) -> bytes:
    return "\n".join([*names, ""]).encode()


def _loose(folder: Path, name: str) -> str:
    return f"{folder}/{name[:2]}/{name[2:]}"


def _linked(source: str, link: str) -> bool:
    """False if the object is packed, or the file system has no hard links."""
    try:
        os.link(source, link)
    except OSError:
        return False
    return True

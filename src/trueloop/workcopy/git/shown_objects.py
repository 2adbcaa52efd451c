"""The part of the store that a copy's repository can read.

The whole store would give away every other snapshot: later commits, and tests that were hidden only afterwards.
"""

# Paths are plain strings here, as there is one for each file of the project.
# ruff: noqa: PTH108, PTH208

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from trueloop.workcopy.git.store import Store


def show(store: Store, snapshots: Iterable[str], folder: Path) -> None:
    """Make `folder` an object directory with those snapshots and their ancestors, and nothing else.

    It holds hard links into the store, so it must never be writable by the work.
    """
    tips, record = "".join(f"{name}\n" for name in sorted(set(snapshots))), folder / "tips"
    if record.exists() and record.read_text() == tips:
        return
    record.unlink(missing_ok=True)
    shutil.rmtree(folder / "pack", ignore_errors=True)
    (folder / "pack").mkdir(parents=True)
    wanted = set(store.git("rev-list", "--objects", "--no-object-names", "--stdin", stdin=tips.encode()).split())
    present = {part.name + name for part in folder.glob("??") for name in os.listdir(part)}
    for name in present - wanted:
        os.unlink(_loose(folder, name))
    for start in {name[:2] for name in wanted - present}:
        (folder / start).mkdir(exist_ok=True)
    objects = store.path / "objects"
    unlinked = [name for name in wanted - present if not _linked(_loose(objects, name), _loose(folder, name))]
    if unlinked:
        names = "".join(f"{name}\n" for name in unlinked).encode()
        store.git("pack-objects", "--quiet", "--window=0", str(folder / "pack/pack"), stdin=names)
    record.write_text(tips)


def _loose(folder: Path, name: str) -> str:
    return f"{folder}/{name[:2]}/{name[2:]}"


def _linked(source: str, link: str) -> bool:
    """False if the object is packed, or the file system has no hard links."""
    try:
        os.link(source, link)
    except OSError:
        return False
    return True

"""Making a stand-in for a folder of the user's, so that a command can write there and change nothing."""

import contextlib
import fnmatch
import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from trueloop.workcopy.sandbox.access import StandIn

_MOST_FILES = 2_000
_MOST_BYTES = 30_000_000


def stand_in_for(folder: Path, ours: Path, *, without: Sequence[str] = (), follow_links: bool = False) -> StandIn:
    """Copies the folder's entries, the smallest first, up to a limit. `without` are patterns of those to leave out."""
    ours.mkdir(parents=True)
    entries = [path for path in _inside(folder) if not any(fnmatch.fnmatch(path.name, each) for each in without)]
    weighed = {entry: _weigh(entry, follow_links) for entry in entries}
    borrowed, used = [], 0.0
    for entry, (weight, parts) in sorted(weighed.items(), key=lambda item: item[1][0]):
        used += weight
        if used > 1 and (follow_links or not entry.is_symlink()):
            borrowed.append(entry)
            continue
        for path, mode in parts:
            copy = ours / path.relative_to(folder)
            with contextlib.suppress(OSError):  # It may have gone, or be none of ours to read.
                if stat.S_ISDIR(mode):
                    copy.mkdir()
                else:
                    shutil.copy2(path, copy, follow_symlinks=follow_links)
    return StandIn(folder, ours, tuple(borrowed))


def duplicate(theirs: Path, ours: Path) -> None:
    """Copy a file, or all of a folder with its links as they are."""
    ours.parent.mkdir(parents=True, exist_ok=True)
    if theirs.is_file():
        shutil.copy2(theirs, ours)
        return
    with contextlib.suppress(shutil.Error):  # A socket or an unreadable file, which no command could use either.
        shutil.copytree(theirs, ours, symlinks=True, dirs_exist_ok=True)


def _weigh(entry: Path, follow_links: bool) -> tuple[float, list[tuple[Path, int]]]:
    """Its share of the limit, and its files and folders with their modes. Past the limit it looks no further."""
    weight, parts = 0.0, []
    for path, found in _walk(entry, follow_links):
        weight += max(1 / _MOST_FILES, found.st_size / _MOST_BYTES)
        if weight > 1:
            break
        parts.append((path, found.st_mode))
    return weight, parts


def _walk(entry: Path, follow_links: bool) -> Iterator[tuple[Path, os.stat_result]]:
    pending = [entry]
    while pending:
        path = pending.pop()
        with contextlib.suppress(OSError):
            found = path.stat(follow_symlinks=follow_links)
            if stat.S_IFMT(found.st_mode) in (stat.S_IFDIR, stat.S_IFREG, stat.S_IFLNK):
                yield path, found
            if stat.S_ISDIR(found.st_mode):
                pending += _inside(path)


def _inside(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []

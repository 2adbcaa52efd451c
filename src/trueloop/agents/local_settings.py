"""A CLI's settings in the project that git ignores. No snapshot holds them, so each turn is lent the user's."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from trueloop.core.secrets import secrets_in_settings
from trueloop.workcopy.git.command import Git, GitError
from trueloop.workcopy.git.copy import lay
from trueloop.workcopy.sandbox import RunDir

_SETTINGS_BYTES = 200_000


def ignored_in(folder: Path, names: Sequence[str]) -> list[str]:
    """The files that git ignores, of those that have one of the names or are in a folder that has."""
    present = [name for name in names if os.path.lexists(folder / name)]
    if not present:
        return []
    try:
        found = Git(folder).fields("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", *present)
    except GitError:  # The folder is in no repository.
        return []
    return [name for name in found if (folder / name).is_file() and "node_modules" not in Path(name).parts]


@contextlib.contextmanager
def laid(run_dir: RunDir, names: Sequence[str]) -> Iterator[list[str]]:
    """Put them in the copy, at its top and where the agent starts, for as long as this lasts. Gives their secrets."""
    root, checkout = Path(run_dir.root), run_dir.checkout
    folders = () if root.is_absolute() else (root, *root.parents)
    found = ignored_in(checkout, [str(folder / name) for folder in folders for name in names])
    hidden = [path.resolve() for path in run_dir.access.hide]
    shown = (name for name in found if not any(map((checkout / name).resolve().is_relative_to, hidden)))
    files = {name: (checkout / name).read_bytes() for name in shown}
    before = {name: _content(run_dir.folder.resolve() / name) for name in files}
    lay(run_dir.folder, files, executable=[name for name in files if os.access(checkout / name, os.X_OK)])
    try:
        yield [key for name, content in files.items() for key in secrets_in_settings(name, content[:_SETTINGS_BYTES])]
    finally:
        lay(run_dir.folder, before)


def _content(file: Path) -> bytes | None:
    """None if it is absent, or behind a link, which an agent may have made."""
    return file.read_bytes() if file.is_file() and file.resolve() == file else None

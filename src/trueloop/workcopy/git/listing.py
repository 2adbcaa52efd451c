"""Which files of a folder belong in a snapshot."""

import functools
import os
import stat
from collections.abc import Callable, Iterable
from pathlib import Path

from trueloop.ecosystems import toolchains
from trueloop.workcopy.git.command import Git

# Never part of anybody's work, whether or not the project remembers to ignore them.
LITTER = (*toolchains.PACKAGE_FOLDERS, *toolchains.LITTER, ".DS_Store")
NOT_IGNORED = ("--exclude-standard", *(f"--exclude={name}" for name in LITTER))


def files_in(folder: Path, git: Git, within: Callable[[Path], Iterable[str]], *options: str) -> list[str]:
    """Tracked and untracked files. Submodules and nested repositories are plain folders, which `within` lists."""

    @functools.cache
    def is_real_folder(name: str) -> bool:
        return not name or (is_real_folder(name.rpartition("/")[0]) and not (folder / name).is_symlink())

    found, top = [], f"{folder}/"
    for name in dict.fromkeys(git.fields("ls-files", "-z", "--cached", "--others", *NOT_IGNORED, *options)):
        try:
            mode = os.lstat(top + name).st_mode
        except OSError:
            continue
        if not is_real_folder(name.rstrip("/").rpartition("/")[0]):
            continue
        if stat.S_ISDIR(mode):
            if os.path.lexists(f"{top}{name}/.git"):
                found += [f"{name.rstrip('/')}/{inner}" for inner in within(folder / name)]
        elif stat.S_ISLNK(mode) or (stat.S_ISREG(mode) and mode & stat.S_IRUSR):
            found.append(name)
    return list(dict.fromkeys(found))


def hidden_from_status(git: Git) -> list[str]:
    """Files that git has been told not to look at, so that `git status` says nothing of their edits."""
    return [line[2:] for line in git.fields("ls-files", "-z", "-v") if line[0] == "S" or line[0].islower()]

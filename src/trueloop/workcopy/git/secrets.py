"""Finding the secrets of a project: in the shell, in its `.env` files, and in work that is not committed."""

import contextlib
import functools
import json
import os
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from trueloop.core.secrets import is_dotenv, is_word, keys_typed_in, longest_first, redact, secrets_in, secrets_in_file
from trueloop.runtime.files import write_file
from trueloop.workcopy.git.checkout import Checkout
from trueloop.workcopy.git.command import Git, GitError
from trueloop.workcopy.git.listing import LITTER, hidden_from_status

_LARGEST_FILE = 200_000
_MOST_FILES = 2_000


class ProjectSecrets:
    """What a program that runs in `folder` may load or quote. The folder need not be in a repository.

    `state` is trueloop's own folder for the project. Keys that got into a snapshot are remembered there, so that they
    are still masked when the work is shown from another shell.
    """

    def __init__(self, folder: Path, state: Path | None = None) -> None:
        self._folder = folder
        self._memory = state and state / "keys-in-snapshots"

    @property
    def all(self) -> list[str]:
        return longest_first([*self.configured, *self._typed])

    @property
    def configured(self) -> list[str]:
        """Those that the user has set up as secrets, as opposed to those that only look like one in unsaved code."""
        return longest_first([*self._in_environment, *self._remembered()])

    @functools.cached_property
    def dotenvs(self) -> set[Path]:
        """The `.env` files in the folder and above it, where loaders look, and the repository's uncommitted ones."""
        above = (path for parent in (self._folder, *self._folder.parents) for path in _dotenvs_in(parent))
        return {*above, *(path for path in self._uncommitted if is_dotenv(path.name))}

    def remember(self, keys: Iterable[str]) -> None:
        known = self._remembered()
        new = set(keys).difference(known)
        if self._memory and new:
            # Compressed as the snapshots are, so that a search of the state folder does not print them.
            unfinished = self._memory.with_suffix(f".{os.getpid()}")
            write_file(unfinished, zlib.compress(json.dumps([*known, *new]).encode()))
            unfinished.replace(self._memory)

    def masked(self, diff: str) -> str:
        """Mask the secrets in a diff, and also any key that only the diff holds, as in a file that is gone by now."""
        return redact(diff, longest_first([*self.all, *keys_typed_in(diff)]))

    def without_keys(self, words: str) -> str:
        """Mask the keys in what a person wrote. Weak passwords stay, as they may be meant as ordinary words."""
        return redact(words, [secret for secret in self.all if not is_word(secret)])

    def _remembered(self) -> list[str]:
        if not (self._memory and self._memory.exists()):
            return []
        return list(json.loads(zlib.decompress(self._memory.read_bytes())))

    @functools.cached_property
    def _in_environment(self) -> list[str]:
        return [*secrets_in(os.environ), *_read(self.dotenvs)]

    @functools.cached_property
    def _typed(self) -> list[str]:
        return list(_read([path for path in self._uncommitted if not is_dotenv(path.name)][:_MOST_FILES]))

    @functools.cached_property
    def _uncommitted(self) -> list[Path]:
        try:
            return list(_uncommitted_in(Path(Git(self._folder)("rev-parse", "--show-toplevel"))))
        except (GitError, OSError):  # Imported work may name a folder that we cannot enter.
            return []


def _uncommitted_in(top: Path) -> Iterator[Path]:
    """Changed and untracked files, those whose edits git hides, and ignored `.env` files; in submodules too."""
    git = Git(top).using(GIT_LITERAL_PATHSPECS="0")
    litter = (f":(exclude,glob)**/{name}/**" for name in LITTER)
    status = git.fields("status", "--porcelain", "-z", "-uall", "--no-renames", "--ignored=matching", *litter)
    for line in status:
        path, ignored = top / line[3:], line.startswith("!!")
        if not ignored or is_dotenv(path.name):
            yield path
        elif line.endswith("/"):
            yield from _dotenvs_in(path)
    yield from (top / name for name in hidden_from_status(git))
    nested = [line[3:] for line in status if line.startswith("??") and line.endswith("/")]
    for folder in (top / name for name in (*Checkout(top).submodules(), *nested)):
        with contextlib.suppress(GitError):  # One that git cannot read must not hide the secrets of the others.
            if Git(folder)("rev-parse", "--show-prefix") == "":
                yield from _uncommitted_in(folder)


def _dotenvs_in(folder: Path) -> list[Path]:
    try:
        return [path for path in folder.iterdir() if is_dotenv(path.name)]
    except OSError:
        return []


def _read(files: Iterable[Path]) -> Iterator[str]:
    for file in files:
        with contextlib.suppress(OSError):
            if file.is_file() and file.stat().st_size <= _LARGEST_FILE:
                yield from secrets_in_file(file.name, file.read_bytes())


def is_committed(git: Git, secret: str, commit: str = "HEAD") -> bool:
    """Whether the commit holds the secret. It goes by stdin, since any user can read a command's arguments."""
    return git.attempt("grep", "-qF", "-f", "-", commit, "--", stdin=secret.encode(errors="replace")).returncode == 0

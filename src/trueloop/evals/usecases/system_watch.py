"""Keeping a run to one version of its system: a score made of two versions' results is true of neither."""

import hashlib
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Self

from trueloop.core.digests import digest
from trueloop.core.errors import InputError
from trueloop.core.text import listed
from trueloop.evals.records import FINGERPRINT, NOTE, SYSTEM_DIGESTS, SYSTEM_WRITES, CodeState
from trueloop.evals.spec.suite import Suite
from trueloop.evals.spec.variables import settings_for
from trueloop.evals.usecases.code_digests import system_files, target_digest
from trueloop.evals.usecases.system_reach import MOST_FILES, SOURCE, files_of, text_in
from trueloop.ledger import Ledger

_HASHED_BYTES = 300_000  # A larger file is known by its size and time, so that a run starts at once.
_AUTHORED = (*SOURCE, ".md", ".prompt", ".j2", ".jinja", ".yaml", ".yml", ".toml")
_DATABASES = (".db", ".sqlite", ".sqlite3")
_FOUND_UPWARDS = (".env", "node_modules/.package-lock.json")
_EDITED = "edited"


class SystemWatch:
    """Knows the files of the system under test as they were when a run began."""

    def __init__(self, ledger: Ledger, run: str, suite: Suite, folder: Path, digests: dict[str, str]) -> None:
        self._ledger, self._run, self._suite, self._folder, self._digests = ledger, run, suite, folder, digests
        self._own_files = {name for names in ledger.read(run, SYSTEM_WRITES) for name in names}
        self._has_noted_own_files = False

    @classmethod
    def begin(cls, ledger: Ledger, run: str, suite: Suite, suite_file: Path) -> Self:
        """The suite and its cases are kept whole in the ledger, so their files are free to change."""
        folder = suite_file.absolute().parent.resolve()
        table = suite.cases if isinstance(suite.cases, str) else suite_file.name
        from_suite = {suite_file.resolve(), (suite_file.parent / table).resolve()}
        names = (os.path.relpath(file, folder) for file in files_of(suite, folder, from_suite))
        # A name that is not text cannot be stored.
        digests = {name: _digest(folder / name) for name in names if name.isprintable()}
        ledger.write(run, SYSTEM_DIGESTS, digests)
        return cls(ledger, run, suite, folder, digests)

    @classmethod
    def resume(cls, ledger: Ledger, run: str, suite: Suite, suite_file: Path, began_on: CodeState | None) -> Self:
        """Refuses if the system has been edited since the run began."""
        folder = suite_file.absolute().parent.resolve()
        digests = ledger.read_last(run, SYSTEM_DIGESTS) or {}
        watch = cls(ledger, run, suite, folder, digests)
        changed = watch._changed(digests)
        # A run may have been stored with one digest of all the target's files, and none of each.
        if not digests and began_on and began_on.target != target_digest(suite, folder):
            changed = [" or ".join(watch._named_files()) or "a file that is now gone"]
        if changed:
            raise InputError(
                f"{run} cannot go on: its system has been edited, in {listed(changed)}. "
                "Undo that and use --resume, or leave out --resume to begin a new run"
            )
        return watch

    def note_fingerprint(self, env: Mapping[str, str]) -> None:
        """So that later runs can tell whether they have the same system. An agent may read anything, and gets none."""
        suite, folder = self._suite, self._folder
        if suite.target.agent or len(self._digests) >= MOST_FILES:
            return
        written = suite.model_dump_json(include={"target", "user", "dev", "spans", "interpreter"})
        settings = settings_for([written, *(text_in(folder / name) for name in self._digests)], env)
        places = (folder, *folder.parents)
        venvs = [place / ".venv" for place in places]
        if any(name.endswith(".py") for name in self._digests):  # It may be run by trueloop's own Python.
            venvs.append(Path(sys.prefix))
        packages = sorted(each.name for venv in venvs for each in venv.glob("lib/*/site-packages/*.dist-info"))
        others = [_digest(place / name) for place in places for name in _FOUND_UPWARDS]
        self._ledger.write(self._run, FINGERPRINT, digest([written, self._digests, settings, packages, others]))

    def note_own_files(self) -> None:
        """Data that has changed by the time of the first results is the system's own work, such as a cache."""
        if not self._has_noted_own_files:
            self._has_noted_own_files = True
            if written := self._changed(self._data_files()):
                self._own_files.update(written)
                self._ledger.write(self._run, SYSTEM_WRITES, written)

    def note_edits(self) -> None:
        if changed := self._changed(self._digests.keys() - self._data_files()):
            note = f"{listed(changed)} changed during the run, so its results may be of two versions"
            self._ledger.write(self._run, NOTE, note, key=_EDITED)

    def _named_files(self) -> list[str]:
        return sorted(os.path.relpath(file, self._folder) for file in system_files(self._suite, self._folder))

    def _data_files(self) -> set[str]:
        return {name for name in self._digests if not name.endswith(_AUTHORED)}.difference(self._named_files())

    def _changed(self, names: Iterable[str]) -> list[str]:
        """A database is left out, since a system may write to it at any time."""
        watched = (name for name in names if name not in self._own_files and not name.endswith(_DATABASES))
        return sorted(name for name in watched if _digest(self._folder / name) != self._digests[name])


def was_edited(ledger: Ledger, run: str) -> bool:
    """Whether the run's results may be of two versions of its system."""
    return any(event.key == _EDITED for event in ledger.events(run, NOTE.name))


def _digest(file: Path) -> str:
    try:
        status = file.stat()
        if not file.is_file() or status.st_size > _HASHED_BYTES:
            return f"{status.st_size} bytes at {status.st_mtime_ns}"
        return hashlib.sha256(file.read_bytes()).hexdigest()[:16]
    except OSError:
        return ""

"""Keeping a run to one version of its system: a score made of two versions' results is true of neither."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from trueloop.core.errors import InputError
from trueloop.core.text import listed
from trueloop.evals.spec.suite import Suite
from trueloop.evals.usecases.code_digests import system_files, target_digest
from trueloop.evals.usecases.system_reach import SOURCE, files_of
from trueloop.ledger import Entry, Ledger

_DIGESTS, _OWN_FILES = "system", "system_writes"
_HASHED_BYTES = 300_000  # A larger file is known by its size and time, so that a run starts at once.
_AUTHORED = (*SOURCE, ".md", ".prompt", ".j2", ".jinja", ".yaml", ".yml", ".toml")


class SystemWatch:
    def __init__(self, ledger: Ledger, entry: Entry, suite: Suite, folder: Path) -> None:
        self._ledger, self._entry, self._suite, self._folder = ledger, entry, suite, folder.resolve()
        self._noted_own_files = False

    def begin(self, suite_file: Path) -> None:
        """The suite and its cases are kept whole in the ledger, so their files are free to change."""
        table = self._suite.cases if isinstance(self._suite.cases, str) else suite_file.name
        from_suite = {suite_file.resolve(), (suite_file.parent / table).resolve()}
        names = (os.path.relpath(file, self._folder) for file in files_of(self._suite, self._folder, from_suite))
        # A name that is not text cannot be stored.
        digests = {name: _digest(self._folder / name) for name in names if name.isprintable()}
        self._ledger.append(self._entry.id, _DIGESTS, digests)

    def note_own_files(self) -> None:
        """Data that has changed by the time of the first results is the system's own work, such as a cache."""
        if not self._noted_own_files:
            self._noted_own_files = True
            if written := self._changed(self._data_files()):
                self._ledger.append(self._entry.id, _OWN_FILES, written)

    def require_unchanged(self) -> None:
        if changed := self._changed(self._digests()) or self._changed_by_provenance():
            raise InputError(
                f"{self._entry.id} cannot go on: its system has been edited, in {listed(changed)}. "
                "Undo that and use --resume, or leave out --resume to begin a new run"
            )

    def note_edits(self) -> None:
        if changed := self._changed(self._digests().keys() - self._data_files()):
            note = f"{listed(changed)} changed during the run, so its results may be of two versions"
            self._ledger.append(self._entry.id, "note", note, key="edited")

    def _digests(self) -> dict[str, str]:
        events = self._ledger.events(self._entry.id, _DIGESTS)
        return dict(events[0].data) if events else {}

    def _named_files(self) -> list[str]:
        return sorted(os.path.relpath(file, self._folder) for file in system_files(self._suite, self._folder))

    def _data_files(self) -> set[str]:
        return {name for name in self._digests() if not name.endswith(_AUTHORED)}.difference(self._named_files())

    def _changed(self, names: Iterable[str]) -> list[str]:
        digests = self._digests()
        own = {name for event in self._ledger.events(self._entry.id, _OWN_FILES) for name in event.data}
        return sorted(name for name in names if name not in own and _digest(self._folder / name) != digests[name])

    def _changed_by_provenance(self) -> list[str]:
        """A run may have been stored with one digest of all the target's files, and none of each."""
        source = self._entry.data.get("source")
        if self._digests() or not source or source["target"] == target_digest(self._suite, self._folder):
            return []
        return [" or ".join(self._named_files()) or "a file that is now gone"]


def _digest(file: Path) -> str:
    try:
        status = file.stat()
        if not file.is_file() or status.st_size > _HASHED_BYTES:
            return f"{status.st_size} bytes at {status.st_mtime_ns}"
        return hashlib.sha256(file.read_bytes()).hexdigest()[:16]
    except OSError:
        return ""

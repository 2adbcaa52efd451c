"""The state folder: the ledger, the projects' snapshots and work copies, and the locks of running work."""

import contextlib
import copy
import fcntl
import functools
import hashlib
import os
import time
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import platformdirs
import sqlalchemy as sa

from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.ledger.database import is_read_only, make_private
from trueloop.ledger.ledger import RUNNING, Entry, Ledger

INTERRUPTED = "interrupted"


class Busy(InputError):
    """Another process holds the claim."""


class Home:
    def __init__(self, path: Path | None = None, database: str | None = None) -> None:
        """With no path, both come from the environment."""
        if path is None:
            path = Path(os.environ.get("TRUELOOP_HOME") or platformdirs.user_state_dir("trueloop"))
            database = database or os.environ.get("TRUELOOP_DB")
        self.path = path.expanduser().resolve()
        self._address = database or sa.URL.create("sqlite", database=str(self.path / "ledger.db"))
        self.read_only = is_read_only(self.path)
        """As in a backup or a read-only mount. Work can then be looked at, and none can be started."""
        if not self.read_only:
            self._make_folders()

    def _make_folders(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            # The user may have made the folder, or keep other things in it, so only our own folders are made private.
            for folder in (self.path / name for name in ("locks", "projects", "cluster")):
                folder.mkdir(mode=0o700, exist_ok=True)
                make_private(folder)
        except OSError as error:
            raise BrokenEnvironment(f"the state folder {self.path} cannot be made: {error.strerror}") from None

    @functools.cached_property
    def ledger(self) -> Ledger:
        """The ledger, opened at first use. That takes a shared lock, by which `alone` knows that it is in use."""
        ledger = Ledger(self._address)
        if not self.read_only:
            self._presence = self._lock_path("presence").open("ab")
            weakref.finalize(ledger.database, self._presence.close)
            fcntl.flock(self._presence, fcntl.LOCK_SH)
        return ledger

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        """Refuse if another command has the ledger open, and make any that starts wait.

        `gc` needs this, because a command at work has files that no row names yet.
        """
        self._require_writable()
        assert self.ledger
        try:
            if not _try_lock(self._presence, fcntl.LOCK_EX):
                raise Busy(f"another trueloop command is using {self.path}; try again when it has ended")
            yield
        finally:
            fcntl.flock(self._presence, fcntl.LOCK_SH)

    def within(self, workspace: str) -> "Home":
        """The same state, as one workspace of the server sees it."""
        scoped = copy.copy(self)
        scoped.ledger = self.ledger.within(workspace)
        return scoped

    @property
    def private_paths(self) -> tuple[Path, ...]:
        """The files that agents and the code under test must not see."""
        url = self.ledger.database.url
        file = url.database if url.get_backend_name() == "sqlite" else None
        return (self.path, *(Path(file + suffix) for suffix in ("", "-wal", "-shm") if file))

    def project_folder(self, checkout: Path | str) -> Path:
        if self.ledger.workspace:
            raise InputError("work that was pushed to a server has no files there")
        return self.path / "projects" / _digest(str(checkout))

    @contextlib.contextmanager
    def claim(self, name: str, *, patience: float = 0.5) -> Iterator[None]:
        """Lock `name` against other processes and threads. The system releases the lock even after a kill."""
        self._require_writable()
        deadline = time.monotonic() + patience  # `is_claimed` holds the lock for an instant.
        with self._lock_path(name).open("ab") as file:
            while not _try_lock(file, fcntl.LOCK_EX):
                if time.monotonic() >= deadline:
                    raise Busy(f"{name} is in use by another trueloop command")
                time.sleep(0.05)
            yield

    def is_claimed(self, name: str) -> bool:
        try:
            with self._lock_path(name).open("rb") as file:
                return not _try_lock(file, fcntl.LOCK_SH)
        except FileNotFoundError:
            return False

    def state_of(self, entry: Entry) -> str:
        """The entry's state, which is `interrupted` if its process has gone.

        Whoever works on an entry claims its id, so one that is running and unclaimed was cut short.
        """
        if entry.state != RUNNING or self.ledger.workspace or self.is_claimed(entry.parent or entry.id):
            return entry.state
        state = self.ledger.entry(entry.id).state  # It may have ended just now.
        return INTERRUPTED if state == RUNNING else state

    def _require_writable(self) -> None:
        if self.read_only:
            raise BrokenEnvironment(f"the state folder {self.path} is read-only; set TRUELOOP_HOME to another")

    def _lock_path(self, name: str) -> Path:
        return self.path / "locks" / _digest(name)


def _try_lock(file: IO[bytes], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _digest(name: str) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:16]

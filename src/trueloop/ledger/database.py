"""Connecting to SQLite or PostgreSQL, and bringing the schema up to date."""

import contextlib
import os
import sqlite3
import threading
import time
import weakref
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.core.extras import command_for
from trueloop.ledger import schema

_BUSY_SECONDS = 60
_RESTART_SECONDS, _RETRY_SECONDS = 60, 0.5


class Database:
    def __init__(self, address: str | sa.URL) -> None:
        try:
            url = sa.make_url(address)
        except (sa.exc.ArgumentError, ValueError):
            raise InputError("TRUELOOP_DB is not a database address, such as postgresql://user@host/name") from None
        if url.drivername in ("postgres", "postgresql"):
            url = url.set(drivername="postgresql+psycopg")
        self.url = url
        self.name = url.render_as_string(hide_password=True).partition("?")[0]
        self._dialect = url.get_backend_name()
        self._engine = _engine(url)
        weakref.finalize(self, self._engine.dispose)  # Or its files would stay open until a full garbage collection.
        self._thread = threading.local()
        # SQLite's own waiting is a poll, which starves some of many writers.
        self._writer = threading.Lock() if self._dialect == "sqlite" else contextlib.nullcontext()
        self._migrate()

    @contextlib.contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        if joined := getattr(self._thread, "connection", None):
            yield joined
            return
        try:
            with self._engine.begin() as connection:
                yield connection
        except sa.exc.IntegrityError:
            raise
        except sa.exc.DBAPIError as error:
            raise BrokenEnvironment(f"the ledger at {self.name} cannot be used: {error.orig}") from error
        except sa.exc.TimeoutError as error:
            raise BrokenEnvironment(f"the ledger at {self.name} is too busy to answer") from error

    @contextlib.contextmanager
    def exclusively(self, name: str) -> Iterator[sa.Connection]:
        """One transaction for all that this thread does inside, while no other holds `name`."""
        if getattr(self._thread, "connection", None):
            yield self._thread.connection
            return
        lock = f"SELECT pg_advisory_xact_lock({zlib.crc32(name.encode())})"
        with self._writer, self.transaction() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self._dialect == "sqlite" else lock)
            self._thread.connection = connection
            try:
                yield connection
            finally:
                self._thread.connection = None

    def read(self, query: sa.Executable) -> list[Any]:
        with self.transaction() as connection:
            return list(connection.execute(query))

    def stream(self, query: sa.Executable) -> Iterator[Any]:
        """As `read`, with only some of the rows in memory at a time."""
        with self.transaction() as connection:
            yield from connection.execute(query, execution_options={"yield_per": 100})

    def compact(self) -> None:
        """Free the disk space of deleted rows. PostgreSQL does that by itself."""
        if self._dialect == "sqlite":
            with self.transaction() as connection:
                connection.exec_driver_sql("VACUUM")
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def write(self, statement: sa.Executable, rows: list[dict[str, Any]] | None = None) -> None:
        with self.transaction() as connection:
            connection.execute(statement, rows)

    def write_once(self, table: sa.Table, rows: list[dict[str, Any]]) -> None:
        """Rows that are already there are left alone. So it can be tried again, and outlasts a server's restart."""
        deadline = time.monotonic() + _RESTART_SECONDS
        while True:
            try:
                return self.write(self._insert_once(table), rows)
            except BrokenEnvironment as error:
                away = self._dialect != "sqlite" and isinstance(error.__cause__, sa.exc.OperationalError)
                if not away or getattr(self._thread, "connection", None) or time.monotonic() > deadline:
                    raise
                time.sleep(_RETRY_SECONDS)

    def _insert_once(self, table: sa.Table) -> sa.Insert:
        """An insert that leaves a row alone if it is already there."""
        if self._dialect == "sqlite":
            from sqlalchemy.dialects import sqlite

            return sqlite.insert(table).on_conflict_do_nothing()
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table).on_conflict_do_nothing()

    def close(self) -> None:
        self._engine.dispose()

    def _migrate(self) -> None:
        with self.transaction() as connection:
            if _revision(connection) == schema.REVISION:
                return
        from alembic import command, config, util  # A slow import, needed once per upgrade.

        with self.exclusively("migration") as connection:  # Two commands may meet a new ledger at the same moment.
            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
            try:
                command.upgrade(settings, "head")
            except util.CommandError:
                raise BrokenEnvironment(f"the ledger at {self.name} is from a newer trueloop; upgrade") from None


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def _engine(url: sa.URL) -> sa.Engine:
    if url.get_backend_name() == "postgresql":
        try:
            return sa.create_engine(url, pool_pre_ping=True)
        except ImportError:
            raise BrokenEnvironment(f"PostgreSQL needs its driver; add it with: {command_for('postgres')}") from None
    if url.get_backend_name() != "sqlite":
        raise InputError(f"TRUELOOP_DB: the ledger runs on SQLite or PostgreSQL, not on {url.get_backend_name()}")
    if url.database and url.database != ":memory:":
        file = Path(url.database).absolute()
        if is_read_only(file.parent) or is_read_only(file):
            return sa.create_engine(url, creator=lambda: _open_read_only(file), poolclass=sa.NullPool)
        with contextlib.suppress(OSError):  # SQLite's own message says more.
            if not Path(url.database).exists():
                Path(url.database).touch(0o600)  # Its journals get the same mode.
        for suffix in ("", "-wal", "-shm"):
            make_private(Path(url.database + suffix))
    engine = sa.create_engine(url, connect_args={"timeout": _BUSY_SECONDS})
    sa.event.listen(engine, "connect", _prepare_sqlite)
    return engine


def _open_read_only(file: Path) -> sqlite3.Connection:
    """In WAL mode even a reader makes a -wal and a -shm file, unless they are there or the database is `immutable`.

    With no -wal file nobody is writing, and the database itself is complete. A writer may come later, so this is
    decided anew for each transaction.
    """
    being_written = Path(f"{file}-wal").exists()
    options = "mode=ro" if being_written else "mode=ro&immutable=1"
    return sqlite3.connect(f"{file.as_uri()}?{options}", uri=True, timeout=_BUSY_SECONDS, check_same_thread=False)


def is_read_only(path: Path) -> bool:
    return os.access(path, os.R_OK) and not os.access(path, os.W_OK)


def make_private(path: Path) -> None:
    """Close it to other users, unless it is absent or not ours to change."""
    with contextlib.suppress(OSError):
        mode = path.stat().st_mode
        if mode & 0o077:
            path.chmod(mode & ~0o077)


def _prepare_sqlite(connection: Any, _: object) -> None:
    # Switching to WAL does not wait for a lock. Whoever holds it is making the same switch, which lasts.
    with contextlib.suppress(connection.OperationalError):
        connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")


def select(table: sa.Table, record: type) -> sa.Select[Any]:
    """The columns that are the fields of the dataclass `record`, in its order."""
    return sa.select(*(table.c[name] for name in record.__annotations__))

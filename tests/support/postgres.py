"""A throw-away PostgreSQL server on loopback. A conftest.py takes the fixtures that it wants:

from support.postgres import database, postgres  # noqa: F401
"""

import contextlib
import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

_PATIENCE = 120


def programs():
    """The folder that has `initdb` and `postgres`. Debian keeps them off PATH."""
    on_path = shutil.which("initdb")
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    return Path(on_path).resolve().parent if on_path else debian[-1].parent if debian else None


class Postgres:
    def __init__(self, port, command, options):
        self._command, self._options = command, options
        self._address = f"postgresql://trueloop@127.0.0.1:{port}"
        self._numbers = itertools.count(1)

    def start(self):
        import psycopg

        log, deadline = Path(self._options["cwd"], "log"), time.monotonic() + _PATIENCE
        with log.open("ab") as output:
            self._process = subprocess.Popen(self._command, stdout=output, stderr=output, **self._options)
        while True:
            with contextlib.suppress(psycopg.OperationalError), self.connect():
                return
            assert self._process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)

    def crash(self):
        """With no checkpoint, so that the next start has to recover."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    def connect(self):
        import psycopg

        return psycopg.connect(f"{self._address}/postgres", autocommit=True)

    def fresh(self):
        """The address of a new, empty database."""
        name = f"ledger_{next(self._numbers)}"
        with self.connect() as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self._address}/{name}"


@contextlib.contextmanager
def started(*, durable=False):
    """Unless `durable`, it does not wait for the disk."""
    with tempfile.TemporaryDirectory(prefix="trueloop-postgres-") as folder:
        options = {"cwd": folder, "env": {"LANG": "C.UTF-8"}}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        initdb = [programs() / "initdb", "-D", "data", "-U", "trueloop", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **options)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        command = [programs() / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        command += ["-N", "300", *([] if durable else ["-F"])]
        server = Postgres(port, command, options)
        try:
            server.start()
            yield server
        finally:
            server.crash()


@pytest.fixture(scope="session")
def postgres():
    """`postgres.fresh()` is a value for TRUELOOP_DB."""
    pytest.importorskip("psycopg")
    if not programs():
        pytest.skip("PostgreSQL is not installed")
    with started() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    """The address of an empty database, of each kind in turn."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'ledger.db'}"
    return request.getfixturevalue("postgres").fresh()

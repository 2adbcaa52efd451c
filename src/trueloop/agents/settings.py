"""Giving a CLI a copy of its settings for one turn, and keeping its logins in step with the user's own."""

import contextlib
import json
import os
import re
import tempfile
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from trueloop.agents.needs import SettingsFile, SettingsFolder
from trueloop.agents.untrusted import JsonNode, Unusable, read_file
from trueloop.runtime.files import write_file
from trueloop.workcopy.sandbox import StandIn, stand_in_for

_LOGIN_BYTES = 1_000_000
_STEP_SECONDS = 0.2
_TOKEN = re.compile(r'(?i)(?:token|key|secret|refresh|access)"\s*:\s*"([^"\s]{16,})"')


@dataclass(frozen=True)
class Lent:
    stand_ins: tuple[StandIn, ...]
    tokens: set[str]
    """Those that the logins have held during the turn, to be masked."""


@contextlib.contextmanager
def lent(settings: Sequence[SettingsFolder | SettingsFile], within: Path) -> Iterator[Lent]:
    """Make copies of the settings in `within`, and remove them afterwards."""
    with tempfile.TemporaryDirectory(prefix="settings-", dir=within, ignore_cleanup_errors=True) as scratch:
        stand_ins: list[StandIn] = []
        logins: list[_Login] = []
        tokens: set[str] = set()
        for number, each in enumerate(settings):
            ours = Path(scratch, str(number))
            if isinstance(each, SettingsFolder):
                stand_ins.append(
                    stand_in_for(each.path, ours, without=(*each.records, *each.logins), follow_links=True)
                )
                files = (file for pattern in each.logins for file in each.path.glob(pattern))
                logins += [_Login(file.resolve(), ours / file.name, tokens) for file in files]
            elif text := text_of(each.path):
                write_file(ours, each.part(text).encode())
                stand_ins.append(StandIn(each.path, ours))
        with _in_step(logins):
            yield Lent(tuple(stand_ins), tokens)


def text_of(file: Path) -> str:
    """A file of the user's settings. One that cannot be read sets nothing."""
    try:
        return file.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


@contextlib.contextmanager
def _in_step(logins: Sequence["_Login"]) -> Iterator[None]:
    """Keep the logins in step all through the turn: a refresh token works once, and others share it meanwhile."""
    ended = threading.Event()

    def step() -> None:
        for login in logins:
            with contextlib.suppress(OSError, Unusable):
                login.step()

    def keep_stepping() -> None:
        while not ended.wait(_STEP_SECONDS):
            step()

    step()
    thread = threading.Thread(target=keep_stepping, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
        step()


class _Login:
    def __init__(self, theirs: Path, ours: Path, tokens: set[str]) -> None:
        self._theirs, self._ours, self._tokens = theirs, ours, tokens
        self._theirs_was = self._ours_was = b""

    def step(self) -> None:
        """Copy a change in either file to the other. If both have changed, the user's own wins."""
        theirs, ours = self._theirs.read_bytes(), read_file(self._ours, _LOGIN_BYTES) or b""
        if theirs and theirs != self._theirs_was:
            _replace(self._ours, theirs)
            self._theirs_was = self._ours_was = theirs
        elif ours != self._ours_was:
            self._write_back(theirs, ours)
        self._tokens.update(_TOKEN.findall(self._theirs_was.decode(errors="replace")))

    def _write_back(self, theirs: bytes, ours: bytes) -> None:
        renewed = _renewed(theirs, ours)
        if not renewed:
            return
        try:
            _replace(self._theirs, renewed)
        except OSError:  # In a container the file is often mounted by itself.
            write_file(self._theirs, renewed)
        self._theirs_was, self._ours_was = renewed, ours


def _renewed(old: bytes, new: bytes) -> bytes:
    """The old login with the new values; or nothing, if `new` is half written or no login.

    No entry is added or removed, since a new one can name settings to fetch.
    """
    before, after = JsonNode.parse(old).value, JsonNode.parse(new).value
    if not isinstance(before, dict):  # It is encrypted.
        return new if len(new) >= len(old) / 2 else b""
    if not isinstance(after, dict):
        return b""
    merged = {key: after.get(key) or value for key, value in before.items()}
    return b"" if merged == before else new if merged == after else json.dumps(merged).encode()


def _replace(file: Path, content: bytes) -> None:
    """Replace a login atomically. Unlike `replace_file`, it is private and never follows a link."""
    descriptor, name = tempfile.mkstemp(dir=file.parent, prefix=f"{file.name}.")
    with os.fdopen(descriptor, "wb") as stream:
        stream.write(content)
    try:
        Path(name).replace(file)
    except OSError:
        Path(name).unlink()
        raise

"""Copying this machine's loops and runs to a workspace. Only what the server lacks is sent, so it can be repeated."""

import contextlib
import json
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

from trueloop.contracts.loop.history import LoopHistory
from trueloop.contracts.reports import views
from trueloop.core.errors import InputError, TrueloopError
from trueloop.core.results import Result
from trueloop.core.text import listed
from trueloop.ledger import RUNNING, Entry, Event, Home, Ledger
from trueloop.ledger.home import INTERRUPTED
from trueloop.team import pushed
from trueloop.team.specs import Role
from trueloop.team.usecases.attachments import DIGEST
from trueloop.team.usecases.findings import MARK
from trueloop.team.usecases.remote import Remote
from trueloop.team.usecases.work import PUSHED

_BATCH_BYTES, _BATCH_ROWS = 4_000_000, 2_000
_EVERY_SECONDS = 3


class Sender:
    def __init__(self, home: Home, remote: Remote, task: str | None = None) -> None:
        """With `task`, the work is shown on that task's page."""
        self._home, self._ledger, self._remote, self._task = home, home.ledger, remote, task
        self._sent: set[tuple[str, str]] = set()
        """The ids and states of the children that have ended, and were sent whole."""
        self._digests: dict[str, str] = {}
        """What the server calls each file. It differs where a key in the file was masked."""

    def send(self, entry: Entry) -> dict[str, Any]:
        """The new state goes last, so that what the server shows as ended is whole."""
        state = self._home.state_of(entry)
        entry = self._ledger.entry(entry.id)
        events, diffs = self._ledger.events(entry.id), self._diffs(entry)
        there = self._remote.call("GET", f"/api/pushed/{entry.id}")
        if self._task and there["state"] and there["taskId"] != self._task:
            raise InputError(
                f"{entry.id} is on the server already, and not under that task; only a first push places it"
            )
        held = set(map(tuple, there.get("eventKeys", ())))
        events = [event for event in events if (event.kind, event.key) not in held]
        marks = [event for event in events if event.kind == MARK and there.get("role") == Role.AGENT]
        events = [event for event in events if event not in marks]
        for before, after in diffs:
            kind = f"diff {before} {after}"
            if (kind, "only") not in held:
                events.append(Event(kind, "only", entry.started, views.diff_between(self._home, entry, before, after)))
        whole = not events and there["results"] >= self._ledger.extent(entry.id)[1]
        answer: dict[str, Any] = {"id": entry.id, "kind": entry.kind, "state": state, "workspace": there["workspace"]}
        answer |= {"marksLeftOut": len(marks)} if marks else {}
        if whole and there["state"] == state != RUNNING:
            return {**answer, "sent": False}
        meanwhile = there["state"] or RUNNING
        self._put(entry, meanwhile)
        for batch in _batches(map(_result, self._ledger.results(entry.id, skip=there["results"]))):
            self._put(entry, meanwhile, results=batch)
        for child in self._ledger.entries(parent=entry.id, kind=PUSHED, oldest_first=True):
            if (child.id, child.state) not in self._sent:
                self.send(child)
                self._sent.update([] if child.state == RUNNING else [(child.id, child.state)])
        for batch in _batches({**vars(event), "at": event.at.timestamp()} for event in events):
            self._put(entry, meanwhile, events=batch)
        return {**answer, **self._put(entry, state), "sent": True}

    def _diffs(self, entry: Entry) -> set[tuple[str, str]]:
        """The pairs of snapshots that its pages compare."""
        if entry.kind == "plan":
            starts, tips = (self._ledger.events(entry.id, kind) for kind in ("start", "tip"))
            return {(starts[-1].data["snapshot"], tips[-1].data)} if starts and tips else set()
        if entry.kind not in ("loop", "conversation") or not (history := LoopHistory.load(self._ledger, entry.id)):
            return set()
        rounds = {(round_.parent, round_.attempt.snapshot) for round_ in history.rounds}
        return {(history.loop_start.start, history.best.judgement.snapshot), *rounds}

    def _put(self, entry: Entry, state: str, **rows: list[Any]) -> Any:
        piece = {
            "format": pushed.FORMAT,
            "kind": entry.kind,
            "state": state,
            "project": self._task or _column(entry.project, 300),
            "subject": _column(entry.subject, 300),
            "parent": entry.parent,
            "started": entry.started.timestamp(),
            "ended": entry.ended and entry.ended.timestamp(),
            "data": entry.data,
            **rows,
        }
        # An output may hold NaN, which JSON has no way to spell.
        body = json.dumps(json.loads(json.dumps(piece), parse_constant=str))
        body = DIGEST.sub(lambda found: self._upload(found[0]), body)
        return self._remote.call("PUT", f"/api/pushed/{entry.id}", body.encode())

    def _upload(self, digest: str) -> str:
        if digest not in self._digests:
            is_file = self._ledger.has_blob(digest)
            kept = self._remote.call("POST", "/api/attachments", self._ledger.blob(digest)) if is_file else {}
            self._digests[digest] = kept.get("digest", digest)
        return self._digests[digest]


def _column(text: str, most: int) -> str:
    return text.encode(errors="replace").decode()[:most]


def _result(result: Result) -> dict[str, Any]:
    fields = {name: getattr(result, name) for name in Result.__slots__}
    return {**fields, "evidence": [astuple(each) for each in result.evidence], "usage": astuple(result.usage)}


def _batches(rows: Iterable[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    batch: list[dict[str, Any]] = []
    size = 0
    for row in rows:
        length = len(json.dumps(row))
        if batch and (size + length > _BATCH_BYTES or len(batch) == _BATCH_ROWS):
            yield batch
            batch, size = [], 0
        batch.append(row)
        size += length
    if batch:
        yield batch


def chosen(home: Home, names: Sequence[str], folder: Path | None) -> list[Entry]:
    """Those named; or else, oldest first, those of `folder`'s repository, or with None of all."""
    if names:
        entries = [home.ledger.entry(name) for name in names]
        if unfit := [entry.id for entry in entries if entry.kind not in PUSHED or entry.parent]:
            raise InputError(f"{listed(unfit)} cannot be pushed; these kinds can, whole: {', '.join(PUSHED)}")
        return entries

    every = home.ledger.entries(kind=PUSHED, oldest_first=True)
    if folder is None:
        return every
    own = {project for project in {entry.project for entry in every} if _belongs(Path(project), folder.resolve())}
    return [entry for entry in every if entry.project in own]


def _belongs(project: Path, folder: Path) -> bool:
    """Outside any repository, it must be in or below `folder`. One that is gone may have been a repository."""
    top = _repository_of(folder)
    return project.is_relative_to(top or folder) and project.is_dir() and _repository_of(project) == top


def _repository_of(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)


@contextlib.contextmanager
def following(home: Home, remote: Remote, warn: Callable[[str], None]) -> Iterator[None]:
    """Sends what this process works on meanwhile, as it goes. A server that is away costs the work nothing."""
    sender, ended = Sender(home, remote), threading.Event()
    changes: list[str] = []
    caught_up, running = 0, list[str]()

    def catch_up() -> None:
        nonlocal caught_up, running
        seen = len(changes)
        found = map(home.ledger.find, dict.fromkeys([*running, *changes[caught_up:seen]]))
        sent = [sender.send(entry) for entry in found if entry and entry.kind in PUSHED and not entry.parent]
        caught_up, running = seen, [each["id"] for each in sent if each["state"] in (RUNNING, INTERRUPTED)]

    def follow() -> None:
        while not ended.wait(_EVERY_SECONDS):
            with contextlib.suppress(TrueloopError):
                catch_up()

    thread = threading.Thread(target=follow, daemon=True)
    Ledger.listeners.append(changes.append)
    thread.start()
    try:
        yield
    finally:
        Ledger.listeners.remove(changes.append)
        ended.set()
        thread.join()
        try:
            catch_up()
        except TrueloopError as error:
            warn(f"not pushed: {error}; `trueloop push` sends it later")

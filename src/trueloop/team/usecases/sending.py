"""Copying this machine's loops and runs to a workspace. Only what the server lacks is sent, so it can be repeated."""

import contextlib
import json
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple
from pathlib import Path

from trueloop.contracts.reports.changes import PUSHED_DIFF, diff_between
from trueloop.contracts.reports.loop import compared_snapshots
from trueloop.core.errors import InputError, TrueloopError
from trueloop.core.results import Result
from trueloop.core.text import listed
from trueloop.evals.records import is_suite_run
from trueloop.ledger import RUNNING, Entry, Event, Home, Ledger
from trueloop.ledger.home import INTERRUPTED
from trueloop.ledger.transfer import Row
from trueloop.team import pushed
from trueloop.team.pushed import AlreadyPushed, PushReceipt, Sent
from trueloop.team.records import REVIEWERS_EVENTS
from trueloop.team.specs import Role
from trueloop.team.usecases.attachments import DIGEST, Uploaded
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

    def send(self, entry: Entry) -> Sent:
        """Send what the server lacks of an entry and its parts."""
        if self._task and not entry.parent:
            self._require_judged(entry)
        state = self._home.state_of(entry)
        entry = self._ledger.entry(entry.id)
        events, diffs = self._ledger.events(entry.id), compared_snapshots(self._ledger, entry)
        there = self._remote.call("GET", f"/api/pushed/{entry.id}", answer=AlreadyPushed)
        if self._task and there.state and there.task_id != self._task:
            raise InputError(
                f"{entry.id} is on the server already, and not under that task; only a first push places it"
            )
        held = set(there.event_keys)
        events = [event for event in events if (event.kind, event.key) not in held]
        marks = [event for event in events if event.kind in REVIEWERS_EVENTS and there.role == Role.AGENT]
        events = [event for event in events if event not in marks]
        for before, after in diffs:
            kind = PUSHED_DIFF.of(before, after).name
            if (kind, "only") not in held:
                events.append(Event(kind, "only", entry.started, diff_between(self._home, entry, before, after)))
        has_all = not events and there.results >= self._ledger.extent(entry.id)[1]
        up_to_date = has_all and there.state == state != RUNNING
        return Sent(
            id=entry.id,
            kind=entry.kind,
            state=state,
            workspace=there.workspace,
            marks_left_out=len(marks) or None,
            origin=None if up_to_date else self._send_rest(entry, state, events, there).origin,
            sent=not up_to_date,
        )

    def _require_judged(self, entry: Entry) -> None:
        """A scorer that could not judge scores 0, which on a task's page would pass for a measurement of the system."""
        results = self._ledger.results(entry.id) if is_suite_run(entry) else ()
        unjudged = {
            result.case: result.message
            for result in results
            if any(each["score"] is None for each in (result.trace or {}).get("scores", ()))
        }
        if unjudged:
            raise InputError(
                f"{entry.id} is no measurement of the task, since {listed(list(unjudged))} could not be judged: "
                f"{next(iter(unjudged.values()))}. Mend that, then `trueloop rescore {entry.id}`"
            )

    def _send_rest(self, entry: Entry, state: str, events: list[Event], there: AlreadyPushed) -> PushReceipt:
        """The new state goes last, so that what the server shows as ended is complete."""
        meanwhile = there.state or RUNNING
        self._put(entry, meanwhile)
        for batch in _batches(map(_result, self._ledger.results(entry.id, skip=there.results))):
            self._put(entry, meanwhile, results=batch)
        for child in self._ledger.entries(parent=entry.id, kind=PUSHED, oldest_first=True):
            if (child.id, child.state) not in self._sent:
                self.send(child)
                if child.state != RUNNING:
                    self._sent.add((child.id, child.state))
        for batch in _batches({**vars(event), "at": event.at.timestamp()} for event in events):
            self._put(entry, meanwhile, events=batch)
        return self._put(entry, state)

    def _put(self, entry: Entry, state: str, **rows: list[Row]) -> PushReceipt:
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
        return self._remote.call("PUT", f"/api/pushed/{entry.id}", body.encode(), answer=PushReceipt)

    def _upload(self, digest: str) -> str:
        """If a text that looks like a digest is that of a stored file, send the file. Returns its digest there."""
        if digest not in self._digests:
            digest_there = digest
            if self._ledger.has_blob(digest):
                content = self._ledger.blob(digest)
                digest_there = self._remote.call("POST", "/api/attachments", content, answer=Uploaded).digest
            self._digests[digest] = digest_there
        return self._digests[digest]


def _column(text: str, most: int) -> str:
    return text.encode(errors="replace").decode()[:most]


def _result(result: Result) -> Row:
    fields = {name: getattr(result, name) for name in Result.__slots__}
    return {**fields, "evidence": [astuple(each) for each in result.evidence], "usage": astuple(result.usage)}


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    batch: list[Row] = []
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
    """The entries to push: those named, or else those of `folder`'s repository, or with no folder all of them."""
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
    """Whether a project is in `folder`'s repository or, outside git, in or below `folder`.

    A project that is gone does not belong, since it may have been a repository of its own.
    """
    top = _repository_of(folder)
    return project.is_relative_to(top or folder) and project.is_dir() and _repository_of(project) == top


def _repository_of(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)


@contextlib.contextmanager
def following(home: Home, remote: Remote, warn: Callable[[str], None]) -> Iterator[None]:
    """Push this process's work every few seconds. If the server is away, the work goes on and `warn` is told."""
    sender, ended = Sender(home, remote), threading.Event()
    changes: list[str] = []
    caught_up, running = 0, list[str]()

    def catch_up() -> None:
        nonlocal caught_up, running
        seen = len(changes)
        found = map(home.ledger.find, dict.fromkeys([*running, *changes[caught_up:seen]]))
        sent = [sender.send(entry) for entry in found if entry and entry.kind in PUSHED and not entry.parent]
        caught_up, running = seen, [each.id for each in sent if each.state in (RUNNING, INTERRUPTED)]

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

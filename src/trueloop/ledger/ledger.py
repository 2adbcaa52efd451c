"""Reading and writing the ledger. Facts are only ever added, and adding one twice does no harm."""

import contextlib
import copy
import hashlib
import secrets
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, ClassVar, Generic, TypeVar

import sqlalchemy as sa

from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.core.results import Evidence, Result, Status, Usage
from trueloop.core.text import plain
from trueloop.ledger import schema
from trueloop.ledger.database import Database, select
from trueloop.ledger.kinds import EventKind, VersionKind

T = TypeVar("T")

RUNNING = "running"
_PAGE = 2000


@dataclass(frozen=True)
class Entry:
    """One piece of work, such as a run or a loop. `data` is how it began; what happened since is in its events."""

    id: str
    kind: str
    state: str
    project: str
    subject: str
    """What it is about, within the project: the path of a contract or a suite."""
    parent: str | None
    started: datetime
    ended: datetime | None
    data: Mapping[str, Any]


@dataclass(frozen=True)
class Event:
    kind: str
    key: str
    at: datetime
    data: Any


@dataclass(frozen=True)
class Version:
    """A frozen contract or suite."""

    number: int
    at: datetime
    data: Any


@dataclass(frozen=True)
class Numbered(Generic[T]):
    """One version of a frozen thing."""

    number: int
    at: datetime
    value: T


class Ledger:
    """The records of this machine's own work, or of one of the server's workspaces.

    A workspace's ids and digests are stored with its name as a prefix. So nothing that is written into one
    workspace, whatever it refers to, can lead to what another holds.
    """

    listeners: ClassVar[list[Callable[[str], None]]] = []
    """Told the id of each entry that this process begins or changes the state of, through any `Ledger`."""

    def __init__(self, address: str | sa.URL) -> None:
        self.database = Database(address)
        self.workspace = self._prefix = ""

    def within(self, workspace: str) -> "Ledger":
        scoped = copy.copy(self)
        scoped.workspace, scoped._prefix = workspace, workspace and f"{workspace}/"
        return scoped

    def atomically(self, name: str) -> contextlib.AbstractContextManager[object]:
        """One transaction for all that this thread writes inside. Callers that give the same name take turns."""
        return self.database.exclusively(self._prefix + name)

    def begin(
        self, kind: str, project: str, subject: str, data: Mapping[str, Any], *, parent: str | None = None
    ) -> Entry:
        entry = Entry(new_id(kind), kind, RUNNING, project, subject, parent, _now(), None, data)
        self.database.write(schema.entries.insert(), [self._entry_row(entry)])
        self._tell(entry.id)
        return entry

    def add(self, entries: Iterable[Entry]) -> None:
        """Add entries that already have their ids. One whose id is taken is ignored."""
        if rows := [self._entry_row(entry) for entry in entries]:
            self.database.write_once(schema.entries, rows)

    def set_state(self, entry: str, state: str, *, at: datetime | None = None) -> None:
        """Set an entry's state, which sums up its events for lists. Nothing else is ever overwritten."""
        ended = None if state == RUNNING else at or _now()
        self.database.write(schema.entries.update().filter_by(id=self._prefix + entry).values(state=state, ended=ended))
        self._tell(entry)

    def find(self, name: str) -> Entry | None:
        columns = schema.entries.c
        return next(iter(self._entries(columns.id == self._prefix + name, columns.workspace == self.workspace)), None)

    def entry(self, name: str) -> Entry:
        """Find an entry.

        By its id, or by a beginning that no other id has. Top-level entries are tried first, then their parts.
        """
        if exact := self.find(plain(name)):
            return exact
        similar = schema.entries.c.id.startswith(self._prefix + plain(name), autoescape=True)
        found = self._entries(similar, *self._filters(None, {}), limit=2)
        found = found or self._entries(similar, schema.entries.c.workspace == self.workspace, limit=2)
        if len(found) != 1:
            cause = "more than one id begins with" if found else "nothing has the id"
            raise InputError(f"{cause} '{name}'; `trueloop list` shows the ids")
        return found[0]

    def entries(
        self,
        *,
        parent: str | None = None,
        limit: int | None = None,
        after: str | None = None,
        oldest_first: bool = False,
        **equal: str | Collection[str],
    ) -> list[Entry]:
        """Newest first, filtered by `kind`, `state`, `project` or `subject`. With no parent, the top-level ones.

        A filter is a value or several. `after` is the id with which the page before ended.
        """
        conditions = self._filters(parent, equal)
        if after:
            serial, last = schema.entries.c.serial, schema.entries.alias()
            mark = sa.select(last.c.serial).where(last.c.id == self._prefix + after).scalar_subquery()
            conditions.append(serial > mark if oldest_first else serial < mark)
        return self._entries(*conditions, limit=limit, oldest_first=oldest_first)

    def count(self, *, parent: str | None = None, **equal: str | Collection[str]) -> int:
        """How many entries `entries` would give."""
        return int(self.database.read(sa.select(sa.func.count()).where(*self._filters(parent, equal)))[0][0])

    def write(self, entry: str, kind: EventKind[T], value: T, *, key: str | None = None) -> None:
        """Add an event. Of those with one kind and key, only the first is kept."""
        self.extend(entry, [Event(kind.name, key or secrets.token_hex(8), _now(), kind.dump(value))])

    def read(self, entry: str, kind: EventKind[T]) -> list[T]:
        """The events of one kind, oldest first."""
        return [value for _, value in self.read_timed(entry, kind)]

    def read_timed(self, entry: str, kind: EventKind[T]) -> list[tuple[datetime, T]]:
        return [(event.at, kind.load(event.data)) for event in self.events(entry, kind.name)]

    def read_last(self, entry: str, kind: EventKind[T]) -> T | None:
        events = self.events(entry, kind.name)
        return kind.load(events[-1].data) if events else None

    def extend(self, entry: str, events: Iterable[Event]) -> None:
        """Add events as they are, such as those that were pushed."""
        if rows := [{"entry": self._prefix + entry, **vars(event)} for event in events]:
            self.database.write_once(schema.events, rows)

    def events(self, entry: str, kind: str | None = None) -> list[Event]:
        query = select(schema.events, Event).filter_by(entry=self._prefix + entry, **({"kind": kind} if kind else {}))
        return [Event(*row) for row in self.database.read(query.order_by(schema.events.c.serial))]

    def last_events(self, entries: Iterable[str], kind: str) -> dict[str, Event]:
        """The last of that kind, for each of the entries that has one."""
        table = schema.events
        query = select(table, Event).add_columns(table.c.entry).filter_by(kind=kind).order_by(table.c.serial)
        rows = self.database.read(query.where(table.c.entry.in_([self._prefix + entry for entry in entries])))
        return {row.entry.removeprefix(self._prefix): Event(*row[:-1]) for row in rows}

    def record(self, run: str, results: Iterable[Result]) -> None:
        """Add results. A second result for the same trial of a case is ignored."""
        if rows := [_row(self._prefix + run, result) for result in results]:
            self.database.write_once(schema.results, rows)

    def results(self, run: str, *, case: str | None = None, skip: int = 0) -> Iterator[Result]:
        """A run's results in the order of recording, with one page of them in memory at a time."""
        table = schema.results
        query = table.select().filter_by(run=self._prefix + run)
        if case is not None:
            # Sorted here: asked for the order, SQLite would walk the whole run.
            rows = sorted(self.database.read(query.filter_by(case_id=case)), key=lambda row: row.serial)
            yield from map(_result, rows[skip:])
            return
        query = query.order_by(table.c.serial).limit(_PAGE)
        rows = self.database.read(query.offset(skip or None))
        while rows:
            yield from map(_result, rows)
            rows = self.database.read(query.where(table.c.serial > rows[-1].serial))

    def result_page(
        self,
        run: str,
        limit: int,
        *,
        after: int = 0,
        statuses: Collection[str] = (),
        family: str = "",
        text: str = "",
        also: Collection[str] = (),
    ) -> list[tuple[int, Result]]:
        """Some results, each with the number that `after` takes.

        `text` keeps the cases whose id contains it, and those in `also`.
        """
        table = schema.results
        query = table.select().where(table.c.run == self._prefix + run, table.c.serial > after)
        if statuses:
            query = query.where(table.c.status.in_(statuses), *([] if Status.PASSED in statuses else [schema.SHORT]))
        if family:
            query = query.filter_by(family=family)
        if text:
            query = query.where(table.c.case_id.icontains(text, autoescape=True) | table.c.case_id.in_(also))
        return [(row.serial, _result(row)) for row in self.database.read(query.order_by(table.c.serial).limit(limit))]

    def extent(self, entry: str) -> tuple[int, int]:
        """How many events and how many results it has."""
        owners = (schema.events.c.entry, schema.results.c.run)
        counts = (sa.select(sa.func.count()).where(owner == self._prefix + entry) for owner in owners)
        events, results = self.database.read(sa.select(*(count.scalar_subquery() for count in counts)))[0]
        return events, results

    def cases_tried(self, run: str) -> set[str]:
        query = sa.select(schema.results.c.case_id).filter_by(run=self._prefix + run).distinct()
        return {row[0] for row in self.database.read(query)}

    def add_version(self, kind: str, project: str, subject: str, data: Any) -> Version:
        place = {"kind": kind, "project": self._prefix + project, "subject": subject}
        with self.atomically(project):
            latest = self.version(kind, project, subject)
            version = Version(latest.number + 1 if latest else 1, _now(), data)
            self.database.write(schema.versions.insert(), [place | vars(version)])
        return version

    def version(self, kind: str, project: str, subject: str, number: int | None = None) -> Version | None:
        """The one with that number, or else the latest."""
        query = select(schema.versions, Version).filter_by(kind=kind, project=self._prefix + project, subject=subject)
        query = query.filter_by(number=number) if number else query.order_by(schema.versions.c.number.desc())
        return next((Version(*row) for row in self.database.read(query.limit(1))), None)

    def write_version(self, kind: VersionKind[T], project: str, subject: str, value: T) -> int:
        """Add the next version of a frozen thing, and return its number."""
        return self.add_version(kind.name, project, subject, kind.dump(value)).number

    def read_version(
        self, kind: VersionKind[T], project: str, subject: str, number: int | None = None
    ) -> Numbered[T] | None:
        """The one with that number, or else the latest."""
        found = self.version(kind.name, project, subject, number)
        return Numbered(found.number, found.at, kind.load(found.data)) if found else None

    def read_versions(self, kind: VersionKind[T], project: str, subject: str) -> list[Numbered[T]]:
        """All of them, oldest first."""
        place = {"kind": kind.name, "project": self._prefix + project, "subject": subject}
        rows = self.database.read(
            select(schema.versions, Version).filter_by(**place).order_by(schema.versions.c.number)
        )
        return [Numbered(number, at, kind.load(data)) for number, at, data in rows]

    def put_blob(self, content: bytes) -> str:
        digest = hashlib.sha256(content).hexdigest()
        row = {"digest": self._prefix + digest, "deflated": zlib.compress(content)}
        self.database.write_once(schema.blobs, [row])
        return digest

    def has_blob(self, digest: str) -> bool:
        return bool(self.database.read(sa.select(schema.blobs.c.digest).filter_by(digest=self._prefix + digest)))

    def blob(self, digest: str) -> bytes:
        query = sa.select(schema.blobs.c.deflated).filter_by(digest=self._prefix + digest)
        rows = self.database.read(query)
        if not rows and self.workspace:  # Whoever pushed the work left it out, so nothing here is broken.
            raise LookupError(f"the workspace lacks the stored file {digest[:12]}")
        if not rows:
            raise BrokenEnvironment(
                f"the ledger lacks the stored file {digest[:12]}. An export leaves out included files that hold keys; "
                "`trueloop freeze --again` takes them anew"
            )
        return zlib.decompress(rows[0][0])

    def _tell(self, entry: str) -> None:
        for listener in self.listeners:
            listener(entry)

    def _filters(self, parent: str | None, equal: Mapping[str, str | Collection[str]]) -> list[sa.ColumnElement[bool]]:
        columns = schema.entries.c
        on_top = sa.and_(columns.parent.is_(None), columns.workspace == self.workspace)
        return [
            columns.parent == self._prefix + parent if parent else on_top,
            *(columns[name] == v if isinstance(v, str) else columns[name].in_(v) for name, v in equal.items()),
        ]

    def _entries(
        self, *conditions: sa.ColumnElement[bool], limit: int | None = None, oldest_first: bool = False
    ) -> list[Entry]:
        serial, cut = schema.entries.c.serial, len(self._prefix)
        query = select(schema.entries, Entry).where(*conditions)
        rows = self.database.read(query.order_by(serial if oldest_first else serial.desc()).limit(limit))
        return [
            Entry(**{**row._mapping, "id": row.id[cut:], "parent": row.parent and row.parent[cut:]}) for row in rows
        ]

    def _entry_row(self, entry: Entry) -> dict[str, Any]:
        parent = entry.parent and self._prefix + entry.parent
        return {**vars(entry), "id": self._prefix + entry.id, "parent": parent, "workspace": self.workspace}


def new_id(kind: str) -> str:
    return f"{kind}-{secrets.token_hex(5)}"


def _now() -> datetime:
    return datetime.now(UTC)


def _row(run: str, result: Result) -> dict[str, Any]:
    evidence = [(item.source, item.message, item.detail) for item in result.evidence]
    return {
        "run": run,
        "case_id": result.case,
        "trial": result.trial,
        "status": result.status.value,
        "score": result.score,
        "weight": result.weight,
        "family": result.family,
        "split": result.split,
        "seconds": result.seconds,
        "input_tokens": result.usage.input_tokens,
        "output_tokens": result.usage.output_tokens,
        "usd": result.usage.usd,
        "details": {"evidence": evidence, "output": result.output, "trace": result.trace},
    }


def _result(row: Any) -> Result:
    return Result(
        case=row.case_id,
        status=Status(row.status),
        score=row.score,
        evidence=tuple(Evidence(*item) for item in row.details["evidence"]),
        family=row.family,
        split=row.split,
        weight=row.weight,
        trial=row.trial,
        seconds=row.seconds,
        usage=Usage(row.input_tokens, row.output_tokens, row.usd),
        output=row.details["output"],
        trace=row.details["trace"],
    )

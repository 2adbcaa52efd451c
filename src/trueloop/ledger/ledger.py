"""Reading and writing the ledger. Facts are only ever added, and adding one twice does no harm."""

import hashlib
import secrets
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from trueloop.core.errors import InputError
from trueloop.core.results import Evidence, Result, Status, Usage
from trueloop.core.text import plain
from trueloop.ledger import schema
from trueloop.ledger.database import Database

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


class Ledger:
    def __init__(self, address: str | sa.URL) -> None:
        self.database = Database(address)

    def begin(
        self, kind: str, project: str, subject: str, data: Mapping[str, Any], *, parent: str | None = None
    ) -> Entry:
        entry = Entry(f"{kind}-{secrets.token_hex(5)}", kind, RUNNING, project, subject, parent, _now(), None, data)
        self._write(schema.entries.insert().values(vars(entry)))
        return entry

    def set_state(self, entry: str, state: str) -> None:
        """The one thing that is overwritten: a summary for lists, of what the events say in full."""
        ended = None if state == RUNNING else _now()
        self._write(schema.entries.update().where(schema.entries.c.id == entry).values(state=state, ended=ended))

    def entry(self, name: str) -> Entry:
        """By its id, or by a beginning that no other id has."""
        query = _select(schema.entries, Entry).where(schema.entries.c.id == plain(name))
        similar = _select(schema.entries, Entry).where(schema.entries.c.id.startswith(plain(name), autoescape=True))
        found = self._read(query) or self._read(similar.where(schema.entries.c.parent.is_(None)).limit(2))
        if len(found) != 1:
            cause = "more than one id begins with" if found else "nothing has the id"
            raise InputError(f"{cause} '{name}'; `trueloop list` shows the ids")
        return Entry(*found[0])

    def entries(self, *, parent: str | None = None, limit: int | None = None, **equal: str) -> list[Entry]:
        """Newest first, filtered by `kind`, `state`, `project` or `subject`. With no parent, the top-level ones."""
        query = _select(schema.entries, Entry).filter_by(parent=parent, **equal)
        return [Entry(*row) for row in self._read(query.order_by(schema.entries.c.serial.desc()).limit(limit))]

    def append(self, entry: str, kind: str, data: Any, *, key: str | None = None) -> None:
        """Of the events with one kind and key, only the first is kept."""
        row = {"entry": entry, "kind": kind, "key": key or secrets.token_hex(8), "at": _now(), "data": data}
        self._write(self.database.insert_once(schema.events).values(row))

    def events(self, entry: str, kind: str | None = None) -> list[Event]:
        query = _select(schema.events, Event).filter_by(entry=entry, **({"kind": kind} if kind else {}))
        return [Event(*row) for row in self._read(query.order_by(schema.events.c.serial))]

    def record(self, run: str, results: Iterable[Result]) -> None:
        """Of the results for one trial of one case, only the first is kept."""
        if rows := [_row(run, result) for result in results]:
            with self.database.transaction() as connection:
                connection.execute(self.database.insert_once(schema.results), rows)

    def results(self, run: str, *, case: str | None = None) -> Iterator[Result]:
        """In the order of recording, a page in memory at a time."""
        table, after = schema.results, 0
        query = table.select().where(table.c.run == run).order_by(table.c.serial).limit(_PAGE)
        query = query if case is None else query.where(table.c.case_id == case)
        while rows := self._read(query.where(table.c.serial > after)):
            yield from map(_result, rows)
            after = rows[-1].serial

    def cases_tried(self, run: str) -> set[str]:
        return {row[0] for row in self._read(sa.select(schema.results.c.case_id).filter_by(run=run).distinct())}

    def add_version(self, kind: str, project: str, subject: str, data: Any) -> Version:
        latest = self.version(kind, project, subject)
        version = Version(latest.number + 1 if latest else 1, _now(), data)
        try:
            self._write(schema.versions.insert().values(kind=kind, project=project, subject=subject, **vars(version)))
        except sa.exc.IntegrityError:
            return self.add_version(kind, project, subject, data)  # Somebody else took that number.
        return version

    def version(self, kind: str, project: str, subject: str, number: int | None = None) -> Version | None:
        """The one with that number, or else the latest."""
        query = _select(schema.versions, Version).filter_by(kind=kind, project=project, subject=subject)
        query = query.filter_by(number=number) if number else query.order_by(schema.versions.c.number.desc())
        return next((Version(*row) for row in self._read(query.limit(1))), None)

    def put_blob(self, content: bytes) -> str:
        digest = hashlib.sha256(content).hexdigest()
        self._write(self.database.insert_once(schema.blobs).values(digest=digest, deflated=zlib.compress(content)))
        return digest

    def blob(self, digest: str) -> bytes:
        return zlib.decompress(self._read(sa.select(schema.blobs.c.deflated).filter_by(digest=digest))[0][0])

    def _read(self, query: sa.Executable) -> list[Any]:
        with self.database.transaction() as connection:
            return list(connection.execute(query))

    def _write(self, statement: sa.Executable) -> None:
        with self.database.transaction() as connection:
            connection.execute(statement)


def _now() -> datetime:
    return datetime.now(UTC)


def _select(table: sa.Table, record: type) -> sa.Select[Any]:
    return sa.select(*(table.c[name] for name in record.__annotations__))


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

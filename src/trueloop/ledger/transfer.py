"""A workspace's rows as plain JSON values, free of its name and of the database's own numbering."""

import base64
import itertools
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from trueloop.core.errors import InputError
from trueloop.ledger import schema
from trueloop.ledger.ledger import Ledger

Row = dict[str, Any]

# Each table, with its columns that have the workspace's name as a prefix. The ledger writes a row before any row that
# refers to it, so reading the tables in this order gives a consistent copy even of a ledger that is in use.
_NAMED = {
    "entries": ("id", "parent"),
    "events": ("entry",),
    "results": ("run",),
    "versions": ("project",),
    "blobs": ("digest",),
    "audit": (),
}
TABLES = tuple(_NAMED)
_AT_ONCE = 200


class Transfer:
    def __init__(self, ledger: Ledger) -> None:
        self._database, self._workspace = ledger.database, ledger.workspace
        self._prefix = ledger.workspace and f"{ledger.workspace}/"
        self._last_entry = self._database.read(sa.select(sa.func.max(schema.entries.c.serial)))[0][0] or 0

    def rows(self, name: str) -> Iterator[Row]:
        table = schema.metadata.tables[name]
        columns = [column for column in table.c if column.name not in ("serial", "workspace")]
        for found in self._database.stream(sa.select(*columns).where(self._ours(table)).order_by(*table.primary_key)):
            row = {column.name: _to_json(value) for column, value in zip(columns, found, strict=True)}
            yield row | {key: row[key] and row[key].removeprefix(self._prefix) for key in _NAMED[name]}

    def add(self, name: str, rows: Iterable[Row]) -> None:
        """What is already there stays, so a second import adds only what is new. Call it inside `atomically`."""
        table = schema.metadata.tables[name]
        pending = (self._stored(table, row) for row in rows)
        try:
            if name == "audit":
                known = {(row["at"], row["action"], row["subject"]) for row in self.rows(name)}
                pending = (row for row in pending if (_to_json(row["at"]), row["action"], row["subject"]) not in known)
            while some := list(itertools.islice(pending, _AT_ONCE)):
                self._database.write_once(table, some)
                for row in some:
                    self._reconcile(table, row)
        except sa.exc.StatementError as error:
            raise ValueError(f"{name}: {error.orig}") from None

    def _reconcile(self, table: sa.Table, row: Row) -> None:
        """For a row that may have been here already: take an entry's later ending, and refuse a differing version."""
        if table is schema.entries and row["ended"]:
            earlier = sa.or_(table.c.ended.is_(None), table.c.ended < row["ended"])
            later = {key: row[key] for key in ("state", "ended")}
            self._database.write(table.update().where(table.c.id == row["id"], earlier).values(later))
        elif table is schema.versions:
            place = {column.name: row[column.name] for column in table.primary_key}
            if self._database.read(sa.select(table.c.data).filter_by(**place))[0][0] != row["data"]:
                what = " ".join(filter(None, (row["kind"], row["subject"], "in", row["project"])))
                raise InputError(f"there is another version {row['number']} of the {what} here; nothing was imported")

    def _ours(self, table: sa.Table) -> sa.ColumnElement[bool]:
        entries = schema.entries.c
        begun = sa.and_(entries.workspace == self._workspace, entries.serial <= self._last_entry)
        if table is schema.entries:
            return begun
        if table is schema.audit:
            return table.c.workspace == self._workspace
        named = table.c[_NAMED[table.name][0]]
        if named.foreign_keys:
            return named.in_(sa.select(entries.id).where(begun))
        if self._prefix:
            return sa.func.substr(named, 1, len(self._prefix)) == self._prefix  # LIKE would ignore case on SQLite.
        return named.startswith("/") if table is schema.versions else ~named.contains("/")

    def _stored(self, table: sa.Table, row: Row) -> Row:
        row = {**row, "workspace": self._workspace}
        row |= {key: row[key] and self._prefix + row[key] for key in _NAMED[table.name]}
        return {column.name: _from_json(row[column.name], column) for column in table.c if column.name != "serial"}


def _to_json(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.timestamp()
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value


def _from_json(value: Any, column: sa.Column[Any]) -> Any:
    if value is not None and isinstance(column.type, schema.Moment):
        return datetime.fromtimestamp(value, UTC)
    return base64.b64decode(value) if isinstance(column.type, sa.LargeBinary) else value

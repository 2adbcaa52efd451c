"""The tables. A change here needs a migration, and a new `REVISION`."""

import json
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

REVISION = "0002"


class Json(sa.TypeDecorator[Any]):
    """JSON as ASCII text, because PostgreSQL's own JSON types refuse a NUL that SQLite would take."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str:
        return json.dumps(value, separators=(",", ":"))

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> Any:
        return None if value is None else json.loads(value)


class Moment(sa.TypeDecorator[datetime]):
    """Seconds since the epoch, because SQLite drops time zones."""

    impl = sa.Double
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> float | None:
        return None if value is None else value.timestamp()

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> datetime | None:
        return None if value is None else datetime.fromtimestamp(value, UTC)


def _partial(name: str, where: sa.TextClause, *columns: str) -> sa.Index:
    return sa.Index(name, *columns, sqlite_where=where, postgresql_where=where)


metadata = sa.MetaData()
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_ON_TOP = sa.text("parent IS NULL")
SHORT = sa.text("status <> 'passed'")
"""A query has to spell this as the index does for SQLite to use it."""

entries = sa.Table(
    "entries",
    metadata,
    sa.Column("serial", Serial, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("project", sa.Text, nullable=False),
    sa.Column("subject", sa.Text, nullable=False),
    sa.Column("parent", sa.Text, sa.ForeignKey("entries.id", ondelete="CASCADE")),
    sa.Column("started", Moment, nullable=False),
    sa.Column("ended", Moment),
    sa.Column("data", Json, nullable=False),
    sa.Column("workspace", sa.Text, nullable=False, server_default=""),
    _partial("entries_on_top", _ON_TOP, "workspace", "serial"),
    _partial("entries_by_kind", _ON_TOP, "workspace", "kind", "serial"),
    _partial("entries_by_project", _ON_TOP, "workspace", "project", "kind", "serial"),
    sa.Index("entries_by_parent", "parent", "serial"),
    sa.Index("entries_by_subject", "project", "subject", "serial"),
)

events = sa.Table(
    "events",
    metadata,
    sa.Column("serial", Serial, primary_key=True),
    sa.Column("entry", sa.Text, sa.ForeignKey("entries.id", ondelete="CASCADE"), nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("key", sa.Text, nullable=False),
    sa.Column("at", Moment, nullable=False),
    sa.Column("data", Json, nullable=False),
    sa.UniqueConstraint("entry", "kind", "key", name="events_once"),
)

results = sa.Table(
    "results",
    metadata,
    sa.Column("serial", Serial, primary_key=True),
    sa.Column("run", sa.Text, sa.ForeignKey("entries.id", ondelete="CASCADE"), nullable=False),
    sa.Column("case_id", sa.Text, nullable=False),
    sa.Column("trial", sa.Integer, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("score", sa.Double, nullable=False),
    sa.Column("weight", sa.Double, nullable=False),
    sa.Column("family", sa.Text, nullable=False),
    sa.Column("split", sa.Text, nullable=False),
    sa.Column("seconds", sa.Double, nullable=False),
    sa.Column("input_tokens", sa.BigInteger, nullable=False),
    sa.Column("output_tokens", sa.BigInteger, nullable=False),
    sa.Column("usd", sa.Double),
    sa.Column("details", Json, nullable=False),
    sa.UniqueConstraint("run", "case_id", "trial", name="results_once"),
    sa.Index("results_in_order", "run", "serial"),
    _partial("results_short", SHORT, "run", "serial"),
)

versions = sa.Table(
    "versions",
    metadata,
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("project", sa.Text, primary_key=True),
    sa.Column("subject", sa.Text, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("at", Moment, nullable=False),
    sa.Column("data", Json, nullable=False),
)

blobs = sa.Table(
    "blobs",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("deflated", sa.LargeBinary, nullable=False),
)

keys = sa.Table(
    "keys",
    metadata,
    sa.Column("serial", Serial, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("digest", sa.Text, nullable=False, unique=True),
    sa.Column("workspace", sa.Text, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("created", Moment, nullable=False),
    sa.Column("expires", Moment),
    sa.Column("revoked", Moment),
)

sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("key", sa.Text, sa.ForeignKey("keys.id"), nullable=False),
    sa.Column("expires", Moment, nullable=False),
)

audit = sa.Table(
    "audit",
    metadata,
    sa.Column("serial", Serial, primary_key=True),
    sa.Column("workspace", sa.Text, nullable=False),
    sa.Column("at", Moment, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("subject", sa.Text, nullable=False),
    sa.Column("detail", sa.Text, nullable=False),
    sa.Index("audit_in_order", "workspace", "serial"),
)

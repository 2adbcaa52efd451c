"""Taking things out of the ledger: the one exception to its being append-only."""

import itertools
from collections.abc import Collection, Iterator
from datetime import datetime

import sqlalchemy as sa

from trueloop.ledger import schema
from trueloop.ledger.database import Database

_AT_ONCE = 500
_OWN = schema.entries.c.workspace == ""


class Upkeep:
    """Finds and removes this machine's own old work. A server's workspaces are left alone."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def parents(self) -> dict[str, str | None]:
        return dict(self._database.read(sa.select(schema.entries.c.id, schema.entries.c.parent).where(_OWN)))

    def last_events(self) -> dict[str, datetime]:
        events = schema.events.c
        return dict(self._database.read(sa.select(events.entry, sa.func.max(events.at)).group_by(events.entry)))

    def texts(self) -> Iterator[tuple[str | None, str]]:
        """All that may refer to something, as JSON, with the entry that it belongs to. A version belongs to none."""
        entries, events, results = schema.entries.c, schema.events.c, schema.results.c
        own = sa.select(entries.id).where(_OWN)
        attached = sa.type_coerce(results.details, sa.Text).contains('"digest":')
        for owner, text, *conditions in (
            (sa.null(), schema.versions.c.data),
            (entries.id, entries.data, _OWN),
            (events.entry, events.data, events.entry.in_(own)),
            (results.run, results.details, results.run.in_(own), attached),
        ):
            query = sa.select(owner, sa.type_coerce(text, sa.Text)).where(*conditions)
            yield from self._database.stream(query)

    def blobs(self) -> set[str]:
        digest = schema.blobs.c.digest
        return {row[0] for row in self._database.read(sa.select(digest).where(~digest.contains("/")))}

    def remove(self, entries: Collection[str], blobs: Collection[str]) -> None:
        """Delete these entries and blobs. An entry takes its children, events and results with it."""
        with self._database.exclusively("upkeep"):
            for column, names in ((schema.entries.c.id, iter(entries)), (schema.blobs.c.digest, iter(blobs))):
                while some := list(itertools.islice(names, _AT_ONCE)):
                    self._database.write(sa.delete(column.table).where(column.in_(some)))
        self._database.compact()

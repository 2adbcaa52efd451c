"""The fields with which the JSON of every piece of work begins.

A job's report extends `Header`, as in `LoopReport(**vars(header_of(home, entry)), task=...)`.
"""

from dataclasses import dataclass

from trueloop.ledger.home import Home
from trueloop.ledger.ledger import Entry


@dataclass(frozen=True, kw_only=True)
class Header:
    """The fields with which the report of every piece of work begins.

    A job's report extends it, as in `LoopReport(**vars(header_of(home, entry)), task=...)`.
    """

    id: str
    kind: str
    state: str
    project: str
    """The folder of the repository, or of the suite."""
    subject: str
    """What the work is about, within the project: the path of a contract or a suite."""
    started: str
    """In ISO 8601."""


def header_of(home: Home, entry: Entry) -> Header:
    return Header(
        id=entry.id,
        kind=entry.kind,
        state=home.state_of(entry),
        project=entry.project,
        subject=entry.subject,
        started=entry.started.isoformat(timespec="seconds"),
    )

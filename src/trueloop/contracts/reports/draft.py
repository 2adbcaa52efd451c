"""A draft as `--json` prints it."""

from collections.abc import Sequence
from dataclasses import dataclass

from trueloop.agents.loop.budget import total_spent
from trueloop.contracts.loop.draft_history import DRAFT_SUMMARY, FILES_WRITTEN, DraftSummary
from trueloop.core.results import Usage
from trueloop.ledger import Entry, Home
from trueloop.ledger.header import Header, header_of


@dataclass(frozen=True, kw_only=True)
class DraftReport(DraftSummary, Header):
    """An analysis, failing tests and a contract, for a person to read and freeze."""

    files: tuple[str, ...]
    """Those that were written into the checkout, unsaved."""
    usage: Usage


def draft_report(home: Home, entry: Entry) -> DraftReport:
    """The report of a draft in the ledger."""
    summary = home.ledger.read_last(entry.id, DRAFT_SUMMARY) or DraftSummary()
    return report_of(home, entry, summary, home.ledger.read_last(entry.id, FILES_WRITTEN) or ())


def report_of(home: Home, entry: Entry, summary: DraftSummary, files: Sequence[str]) -> DraftReport:
    usage = total_spent(home.ledger, entry.id).usage
    return DraftReport(**vars(header_of(home, entry)), **vars(summary), files=tuple(files), usage=usage)

"""What a content check keeps in the ledger. A new field needs a default, so that older records still load."""

from dataclasses import dataclass

from trueloop.ledger.kinds import EntryKind


@dataclass(frozen=True, kw_only=True)
class ContentCheckStart:
    format: int = 1
    pages: str
    """The digest of a blob that holds a JSON list of `CheckedPage`."""
    total: int
    """How many pages were checked."""
    findings: int


CONTENT_CHECK = EntryKind("content", ContentCheckStart)

STORED = (CONTENT_CHECK,)

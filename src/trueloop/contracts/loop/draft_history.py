"""What the ledger keeps of a draft. A new field needs a default."""

from dataclasses import dataclass

from trueloop.ledger import EntryKind, EventKind


@dataclass(frozen=True)
class DraftTask:
    """The data of a draft's entry."""

    task: str
    """The requirement, with keys masked."""


@dataclass(frozen=True)
class DraftedCriterion:
    text: str
    tests: tuple[str, ...]


@dataclass(frozen=True)
class FailingTest:
    id: str
    message: str


@dataclass(frozen=True, kw_only=True)
class DraftSummary:
    """What a person has to read before they freeze a draft."""

    why: str | None = None
    """Why the drafting ended. None if it has not."""
    analysis: str = ""
    requirement: str = ""
    """In the person's words."""
    task: str = ""
    """As the agent has read it."""
    criteria: tuple[DraftedCriterion, ...] = ()
    failing: tuple[FailingTest, ...] = ()
    """The new and edited tests that fail today."""
    guards: tuple[str, ...] = ()
    """The new tests that pass today, and must go on passing."""
    edited: tuple[str, ...] = ()
    """For each file whose old tests no longer expect all that they did, the first such place."""
    diff: str = ""
    """Of the tests."""
    dropped: tuple[str, ...] = ()
    """Product code that the agent wrote, and that was left out."""
    problems: tuple[str, ...] = ()


DRAFT = EntryKind("draft", DraftTask)
DRAFT_SUMMARY = EventKind("draft", DraftSummary)
FILES_WRITTEN = EventKind("written", list[str])

"""Clearing out old work, and whatever only that work needed."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from trueloop.agents.loop.ending import Decided, LoopOutcome
from trueloop.improve.records import CAMPAIGN
from trueloop.ledger import RUNNING, Entry, Home
from trueloop.ledger.upkeep import Upkeep
from trueloop.workcopy.git import Store, remove

# The id of an entry, a blob or a snapshot. Matching by pattern keeps too much at worst, and cannot overlook a
# reference in a kind of record that is added later.
_REFERENCE = re.compile(r"[a-z]+-[0-9a-f]{10}|[0-9a-f]{64}|[0-9a-f]{40}")
_OPEN = (RUNNING, LoopOutcome.REVIEW, LoopOutcome.CONFLICT, LoopOutcome.QUESTION, Decided.SENT_BACK)
_FINISHED = (LoopOutcome.DONE, Decided.ACCEPTED, Decided.DROPPED)
_RESUMED = ("loop", "plan")


@dataclass(frozen=True)
class RetentionRule:
    days: int = 30
    """What was active since then stays."""
    keep: int = 10
    """So many of each kind stay for each contract or suite, however old."""


@dataclass(frozen=True)
class Cleared:
    """What `gc` removed, or in a dry run would remove."""

    entries: list[str]
    """The ids of loops, checks and runs."""
    blobs: int
    """Stored files, such as logs and screenshots."""
    copies: int
    """Work copies of projects."""
    freed_bytes: int
    """0 in a dry run."""
    dry_run: bool


def collect(home: Home, rule: RetentionRule, *, dry_run: bool = False) -> Cleared:
    """Remove old work. The ledger is cleared first, so that after a crash no record lacks its files."""
    upkeep = Upkeep(home.ledger.database)
    with home.alone():
        entries, before = home.ledger.entries(), _size(home.path)
        needed = _needed(upkeep, set(_kept(entries, upkeep.last_events(), rule)))
        old = [entry.id for entry in entries if entry.id not in needed]
        blobs, copies = upkeep.blobs() - needed, list(home.path.glob("projects/*/copies/*"))
        if dry_run:
            return Cleared(old, len(blobs), len(copies), freed_bytes=0, dry_run=True)
        upkeep.remove(old, blobs)
        # An index names objects that may be about to go. All of these are made again when they are wanted.
        for path in (*copies, *home.path.glob("projects/*/index"), *home.path.glob("projects/*/cache")):
            remove(path)
        for path in list(home.path.glob("projects/*/attachments/*")):
            if path.name not in needed:
                remove(path)
        remove(home.path / "cluster")
        for path in home.path.glob("projects/*/store.git"):
            Store(path).prune({name for name in needed if len(name) == 40}, days=rule.days)
        return Cleared(old, len(blobs), len(copies), max(0, before - _size(home.path)), dry_run=False)


def _kept(newest_first: list[Entry], last_events: dict[str, datetime], rule: RetentionRule) -> Iterator[str]:
    """The ids of the entries that stay.

    Every campaign does: a rollback needs it, and so do the splits and the count of uses of the test cases.
    """
    since, seen = datetime.now(UTC) - timedelta(days=rule.days), Counter[tuple[object, ...]]()
    for entry in newest_first:
        place, unfinished = (entry.kind, entry.project, entry.subject), entry.state not in _FINISHED
        seen.update([place, (*place, unfinished)])
        recent = max(entry.ended or entry.started, last_events.get(entry.id, entry.started)) > since
        resumable = entry.kind in _RESUMED and unfinished and seen[(*place, True)] == 1
        waiting = entry.state in _OPEN and entry.kind != "check"
        if recent or seen[place] <= rule.keep or resumable or waiting or entry.kind == CAMPAIGN.name:
            yield entry.id


def _needed(upkeep: Upkeep, kept: set[str]) -> set[str]:
    """The `kept` entries, and every entry, blob and snapshot that they or a frozen version refer to."""
    leads: defaultdict[str | None, set[str]] = defaultdict(set, {None: kept})
    for child, parent in upkeep.parents().items():
        if parent:
            leads[child].add(parent)
            leads[parent].add(child)
    for owner, text in upkeep.texts():
        leads[owner].update(_REFERENCE.findall(text.replace("\\n", " ")))
    needed, pending = set[str](), list(leads[None])
    while pending:
        name = pending.pop()
        if name not in needed:
            needed.add(name)
            pending += leads.get(name, ())
    return needed


def _size(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*"))

"""The record of everything that was frozen, run and decided, and the state folder that holds it."""

from trueloop.ledger.access import Act, Key, KeyStore
from trueloop.ledger.home import Busy, Home
from trueloop.ledger.kinds import EntryKind, EventKind, VersionKind
from trueloop.ledger.ledger import RUNNING, Entry, Event, Ledger, Numbered, Version, new_id
from trueloop.ledger.lifecycle import Lifecycle

__all__ = [
    "RUNNING",
    "Act",
    "Busy",
    "Entry",
    "EntryKind",
    "Event",
    "EventKind",
    "Home",
    "Key",
    "KeyStore",
    "Ledger",
    "Lifecycle",
    "Numbered",
    "Version",
    "VersionKind",
    "new_id",
]

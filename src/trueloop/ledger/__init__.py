"""The record of everything that was frozen, run and decided, and the state folder that holds it."""

from trueloop.ledger.access import Access, Act, Key
from trueloop.ledger.home import Busy, Home
from trueloop.ledger.ledger import RUNNING, Entry, Event, Ledger, Version, new_id

__all__ = ["RUNNING", "Access", "Act", "Busy", "Entry", "Event", "Home", "Key", "Ledger", "Version", "new_id"]

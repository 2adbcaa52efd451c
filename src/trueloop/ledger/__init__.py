"""The record of everything that was frozen, run and decided, and the state folder that holds it."""

from trueloop.ledger.home import Busy, Home
from trueloop.ledger.ledger import RUNNING, Entry, Event, Ledger, Version

__all__ = ["RUNNING", "Busy", "Entry", "Event", "Home", "Ledger", "Version"]

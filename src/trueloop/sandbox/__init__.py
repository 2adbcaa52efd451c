"""Where other people's code runs: in a copy of the project, inside bubblewrap where that starts."""

from trueloop.sandbox.bubblewrap import Access, why_unavailable
from trueloop.sandbox.room import Room

__all__ = ["Access", "Room", "why_unavailable"]

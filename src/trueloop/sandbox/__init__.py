"""Where other people's code runs: in a copy of the project, inside bubblewrap, with what an allow-list gives it."""

from trueloop.sandbox.access import Access, StandIn
from trueloop.sandbox.bubblewrap import why_unavailable
from trueloop.sandbox.copying import stand_in_for
from trueloop.sandbox.permission import require_sandbox_or_leave, why_no_sandbox
from trueloop.sandbox.reach import PACKAGE_CACHES
from trueloop.sandbox.room import Room
from trueloop.sandbox.variables import allowed_variables, withheld_variables

__all__ = [
    "PACKAGE_CACHES",
    "Access",
    "Room",
    "StandIn",
    "allowed_variables",
    "require_sandbox_or_leave",
    "stand_in_for",
    "why_no_sandbox",
    "why_unavailable",
    "withheld_variables",
]

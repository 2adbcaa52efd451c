"""Where other people's code runs: in a copy of the project, inside bubblewrap where that starts."""

from trueloop.sandbox.bubblewrap import PACKAGE_CACHES, Access, why_unavailable
from trueloop.sandbox.permission import require_sandbox_or_leave, why_no_sandbox
from trueloop.sandbox.room import Room

__all__ = ["PACKAGE_CACHES", "Access", "Room", "require_sandbox_or_leave", "why_no_sandbox", "why_unavailable"]

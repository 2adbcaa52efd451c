"""Where other people's code runs: in a copy of the project, inside a sandbox, with what an allow-list gives it."""

from trueloop.workcopy.sandbox.access import Access, StandIn
from trueloop.workcopy.sandbox.backends import why_unavailable
from trueloop.workcopy.sandbox.copying import duplicate, stand_in_for
from trueloop.workcopy.sandbox.permission import require_sandbox_or_leave, why_no_sandbox
from trueloop.workcopy.sandbox.run_dir import RunDir
from trueloop.workcopy.sandbox.variables import allowed_variables, withheld_variables

__all__ = [
    "Access",
    "RunDir",
    "StandIn",
    "allowed_variables",
    "duplicate",
    "require_sandbox_or_leave",
    "stand_in_for",
    "why_no_sandbox",
    "why_unavailable",
    "withheld_variables",
]

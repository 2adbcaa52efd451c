"""What the person has allowed for this run, by a variable or by the option that sets it."""

import os

from trueloop.core.errors import BrokenEnvironment
from trueloop.workcopy.sandbox.backends import SWITCH, sandbox, why_unavailable

VARIABLES, READ, WRITE = "TRUELOOP_AGENT_ENV", "TRUELOOP_AGENT_READ", "TRUELOOP_AGENT_WRITE"


def listed_in(variable: str) -> tuple[str, ...]:
    return tuple(filter(None, os.environ.get(variable, "").split(os.pathsep)))


def why_no_sandbox() -> str | None:
    return f"--no-sandbox or {SWITCH} turns it off" if _turned_off() else why_unavailable()


def require_sandbox_or_leave(who: str) -> None:
    """Raise unless the sandbox starts, or the person has said to go without. `who` would run in it."""
    if _turned_off():
        return
    if why := why_unavailable():
        raise BrokenEnvironment(
            f"there is no sandbox ({why}), so {who} could read, change or delete any file of yours.\n"
            f"Install one (`{sandbox().install}`; `trueloop doctor` tries it), "
            f"or pass --no-sandbox or set {SWITCH}=off to run without."
        )


def _turned_off() -> bool:
    return os.environ.get(SWITCH, "").lower() in ("off", "0", "no", "false", "none")

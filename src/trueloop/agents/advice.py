"""Telling the user what to do, when an agent seems to have failed for want of something that it was not given."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from trueloop.core.text import listed

_SIGNING_IN = re.compile(r"(?i)api.?key|credential|authenticat|unauthori[sz]ed|\b(?:log|sign)(?:ged)?.?in\b|\b40[13]\b")
_VARIABLE = re.compile(r"\b[A-Z][A-Z\d]*_\w+|\b[A-Z]{5,}\b")
_READ_ONLY = re.compile(r"Read-only file system|\bEROFS\b")


def advice(command: str, complaint: str, withheld: Collection[str], unseen: Sequence[Path]) -> str:
    """What the user could grant an agent that failed.

    `withheld` are the variables that it did not get, and `unseen` the paths in its complaint that it lacks.
    """
    words = {*_VARIABLE.findall(complaint), *re.findall(r"\$\{?(\w+)", command)}
    ways = []
    if names := sorted(name for name in words.intersection(withheld) if not name.startswith("TRUELOOP_")):
        ways.append(f"it is not given {listed(names, 3)}: pass --agent-env {names[0]}, or list it under `agent_env`")
    if unseen:
        ways.append(f"the sandbox hides {unseen[0]}: pass --agent-read with it, or list it under `sandbox.read`")
    if _READ_ONLY.search(complaint):
        ways.append("to let it write outside its copy, pass --agent-write PATH, or list that under `sandbox.write`")
    if not ways and _SIGNING_IN.search(complaint):
        ways.append("if it signs in with a variable or a file of yours, pass --agent-env NAME or --agent-read PATH")
    return "; ".join(ways)

"""What works on this machine, found by trying it."""

import importlib.util
import os
import re
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from trueloop.contracts.usecases import sources
from trueloop.core.errors import TrueloopError
from trueloop.core.extras import command_for
from trueloop.ecosystems.layout import read_bytes
from trueloop.ledger import Home
from trueloop.workcopy.git.command import Git
from trueloop.workcopy.sandbox import why_no_sandbox
from trueloop.workcopy.sandbox.backends import sandbox

State = Literal["ok", "missing", "broken"]
_MERGES_FROM = (2, 38)
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_EXTRAS = {
    "browser": "playwright",
    "cluster": "distributed",
    "entailment": "onnxruntime",
    "http": "aiohttp",
    "mcp": "mcp",
    "models": "pydantic_ai",
    "postgres": "psycopg",
    "server": "fastapi",
}


@dataclass(frozen=True)
class Probe:
    """One thing that was tried."""

    name: str
    state: State
    """Only `broken` keeps trueloop from working."""
    detail: str
    """What was found, or how to add what is missing."""


@dataclass(frozen=True)
class DoctorReport:
    checks: list[Probe]

    @property
    def broken(self) -> bool:
        return any(probe.state == "broken" for probe in self.checks)


def examine() -> DoctorReport:
    return DoctorReport(list(_probes()))


def _probes() -> Iterator[Probe]:
    from trueloop import agents

    yield _tried("git", _git, "broken")
    yield _tried("ledger", _ledger, "broken")
    if why := why_no_sandbox():
        yield Probe(
            "sandbox", "missing", f"{why}; agents run only with --no-sandbox, and then unconfined{_remedy(why)}"
        )
    else:
        yield Probe("sandbox", "ok", f"{sandbox().name} starts")
    yield _tried("project", _project, "missing")
    for name, preset in agents.PRESETS.items():  # Looked for and never started, since starting one could cost money.
        missing = preset().missing(os.environ)
        yield Probe(f"agent {name}", "missing" if missing else "ok", missing or "on PATH")
    for extra, module in _EXTRAS.items():
        found = importlib.util.find_spec(module)
        yield Probe(f"extra {extra}", "ok" if found else "missing", "" if found else command_for(extra))


def _remedy(why: str) -> str:
    """Ubuntu, from 24.04, gives user namespaces only to programs whose AppArmor profile allows them."""
    if "not installed" in why:
        return f". Install it with `{sandbox().install}`"
    program = shutil.which("bwrap")
    if not program or "does not start" not in why or (read_bytes(_APPARMOR_SWITCH) or b"").strip() != b"1":
        return ""
    profile = f"abi <abi/4.0>, profile bwrap {Path(program).resolve()} flags=(unconfined) {{ userns, }}"
    return (
        ". AppArmor keeps user namespaces from bubblewrap. Allow them with: "
        f"echo '{profile}' | sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap"
    )


def _tried(name: str, probe: Callable[[], tuple[State, str]], otherwise: State) -> Probe:
    try:
        return Probe(name, *probe())
    except TrueloopError as error:
        return Probe(name, otherwise, str(error))


def _git() -> tuple[State, str]:
    version = Git(Path("/"))("--version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _MERGES_FROM:
        return "missing", f"{version}; merging a branch that has moved needs 2.38"
    return "ok", version


def _ledger() -> tuple[State, str]:
    home = Home()
    home.ledger.entries(limit=1)
    address = home.ledger.database.url.render_as_string(hide_password=True)
    if home.read_only:
        return "broken", f"{address}; the state folder {home.path} is read-only, so work can be shown and not started"
    return "ok", address


def _project() -> tuple[State, str]:
    contract = sources.of_project(sources.open_work_copies(Home()))
    return "ok", "; ".join(check.run for check in contract.checks.values())

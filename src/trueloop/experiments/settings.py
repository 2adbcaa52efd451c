"""What all the scenarios of one project have in common."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from trueloop.ecosystems.check import Check
from trueloop.workcopy.sandbox.spec import SandboxRules

LONGEST_SECONDS = 3600


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """Paths of files are from the top of the repository."""

    checks: Mapping[str, Check]
    timeouts: Mapping[str, float]
    root: str
    """The folder that commands start in."""
    setup: str | None
    env: Sequence[str]
    """Names of the variables that the checks get, beyond the harmless ones."""
    agent_env: tuple[str, ...]
    network: bool
    sandbox: SandboxRules
    out_of_sight: Sequence[Path]
    """Folders on this machine that no run may read."""
    dependency_folders: Collection[str]
    """Those of the checkout's that are known to hold dependencies and nothing else."""
    included: Mapping[str, bytes]
    """Files that git ignores, and that every run gets."""
    hidden: Mapping[str, bytes]
    executable: Sequence[str]
    """Those of the included and hidden files that can be run."""
    watched: Sequence[str]
    """Files that a run should not write to."""
    known_ids: Collection[str]
    """Ids of tests from earlier runs, which keep their spelling whatever is masked now."""
    history_at: str = ""
    """The commit up to which the checks get git's history."""
    base: str | None = None
    """The snapshot whose dependencies the user has installed. Without it, none are ever added."""

"""What a command may reach besides its copy, and besides the tools that every command gets."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

from trueloop.workcopy.sandbox.spec import SandboxRules


@dataclass(frozen=True)
class StandIn:
    """A file or folder of ours, which the command finds and may write in the place of one of the user's."""

    place: Path
    ours: Path
    borrowed: tuple[Path, ...] = ()
    """Parts of the user's folder that were too large to copy. They are seen there, and never changed."""


@dataclass(frozen=True)
class Access:
    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    hide: tuple[Path, ...] = ()
    """Out of sight, but for the paths inside them that `read` and `write` name."""
    stand_ins: tuple[StandIn, ...] = ()
    cache: Path | None = None
    """Is found at ~/.cache, so that compilers stay warm between runs."""
    fills_caches: bool = False
    """What it downloads stays in the user's package caches. Otherwise that is thrown away."""
    installs: bool = False
    """It may install into the folders that it borrows, and the user's own stay as they are."""
    tools: tuple[Path, ...] = ()
    """Programs, and folders of them, that have to work although they are not on PATH."""
    agent_env: tuple[str, ...] = ()
    """Variables that an agent gets here, beyond those that it needs anywhere."""
    network: bool = True
    edit: bool = True
    """False makes the copy itself read-only."""

    @classmethod
    def by(cls, rules: SandboxRules, base: Path, agent_env: tuple[str, ...]) -> "Access":
        """What a contract or a suite grants. Its paths start at `base`."""
        return cls(
            read=tuple(base / Path(path).expanduser() for path in rules.read),
            write=tuple(base / Path(path).expanduser() for path in rules.write),
            agent_env=agent_env,
        )

    def with_our_python(self, checkout: Path) -> "Access":
        """With what trueloop's own code needs in order to run. The copy has whatever is in `checkout`."""
        ours = [Path(__file__).parents[2], *([Path(sys.prefix)] if sys.prefix != sys.base_prefix else [])]
        read = tuple(path for path in (*self.read, *ours) if not path.resolve().is_relative_to(checkout))
        return replace(self, read=read, tools=(*self.tools, Path(sys.executable)))


@dataclass(frozen=True)
class Surroundings:
    """All that a sandbox needs to know of a run dir, whose fields these are."""

    copy: Path
    checkout: Path
    root: str
    exchange: Path
    lent: tuple[str, ...]
    lender: Path
    access: Access

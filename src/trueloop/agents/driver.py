"""What differs from one agent to the next: how to start it, what it needs, how to read what it printed."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from trueloop.agents.needs import Needs
from trueloop.agents.turn import Reply, Trouble
from trueloop.core.results import Usage
from trueloop.runtime.process import Finished
from trueloop.workcopy.sandbox import RunDir

_XDG = {"CONFIG": ".config", "DATA": ".local/share", "STATE": ".local/state", "CACHE": ".cache"}


@dataclass(frozen=True)
class Job:
    """One turn, as a driver needs it."""

    exchange: Path
    confined: bool
    read_only: bool
    usd: float | None
    env: Mapping[str, str]
    start: Path
    """The folder of the user's in whose copy it starts."""
    at_start: bool = False
    """Whether it finds the copy at that folder's own path."""
    stand_ins: Mapping[Path, Path] = field(default_factory=dict)
    """Where what the CLI writes to each of its own folders really is."""

    @property
    def brief(self) -> Path:
        return self.exchange / "brief.md"

    @property
    def reply(self) -> Path:
        return self.exchange / "reply.json"

    @property
    def scratch(self) -> Path:
        """Starts empty. It is for files that the CLI would otherwise leave in the work copy."""
        return self.exchange / "agent"

    @property
    def restrained(self) -> bool:
        """Whether the CLI has to keep itself from editing, because no sandbox does."""
        return self.read_only and not self.confined


@dataclass(frozen=True)
class Launch:
    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    interrupt: bool = False
    """At the time limit it is first sent a Ctrl-C, because only then does it tell what it has spent."""


@dataclass(frozen=True)
class Account:
    """A turn in the agent's own words, not yet cleaned or cut to size."""

    last_words: str
    transcript: str
    usage: Usage = field(default_factory=Usage)
    trouble: Trouble | None = None


class Driver(ABC):
    """One kind of agent: a preset for a coding CLI, or a shell command."""

    name: str
    command = ""
    """The shell text that it runs, if any. A variable that is named there and was withheld gets a hint."""
    is_coding_cli = False
    """It works wherever it is started. Any other command was written for the project's folder."""
    reports_cost = False
    replies_in_message = False
    """If it writes no reply file, a JSON object at the end of its last message is the reply."""
    litter: tuple[str, ...] = ()
    """Patterns for the folders that it cannot be kept from making at the top of the work copy."""

    @abstractmethod
    def needs(self, env: Mapping[str, str], start: Path) -> Needs:
        """What it needs of the user's. `env` is theirs, and `start` the folder of theirs in whose copy it starts."""

    @abstractmethod
    def launch(self, job: Job) -> Launch:
        """How to start it."""

    @abstractmethod
    def read(self, finished: Finished, job: Job) -> Account:
        """Make sense of what it printed."""

    def with_hints(self, finished: Finished, run_dir: RunDir) -> Finished:
        """Add to its stderr what is known of why it failed there."""
        return finished

    def completed(self, account: Account, reply: Reply, complaint: str) -> Account:
        """Add to its account what only its reply tells, and the last line of its stderr if it failed."""
        return account

    def can_write_reply(self, job: Job) -> bool:
        return True

    def missing(self, env: Mapping[str, str]) -> str | None:
        """How to install it, if its program is not on PATH."""
        return None


def home(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


def xdg_folders(name: str, env: Mapping[str, str]) -> list[Path]:
    return [Path(env.get(f"XDG_{kind}_HOME") or home(env) / usual) / name for kind, usual in _XDG.items()]

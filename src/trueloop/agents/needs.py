"""What an agent needs of the user's, besides tools, in order to sign in and work."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

# The keys that manage an account are named like those that use it.
_NEVER_BY_PATTERN = re.compile(r"ADMIN|MASTER|WEBHOOK|^TRUELOOP_")


@dataclass(frozen=True)
class SettingsFolder:
    """A CLI's own folder. In the sandbox it gets a copy, since what it writes there would later run unconfined."""

    path: Path
    logins: tuple[str, ...] = ()
    """Patterns of the files in it that the CLI renews. Only these are written back."""
    records: tuple[str, ...] = ()
    """Patterns of what tells of the user's other conversations and projects. These are left out."""


@dataclass(frozen=True)
class SettingsFile:
    """A file of which the CLI gets a copy, with only the part that concerns it."""

    path: Path
    part: Callable[[str], str]


@dataclass(frozen=True)
class Needs:
    variables: tuple[str, ...] = ()
    """Regular expressions, each for whole names."""
    settings: tuple[SettingsFolder | SettingsFile, ...] = ()
    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    tools: tuple[Path, ...] = ()
    local: tuple[str, ...] = ()
    """Names of its files and folders in a project, which apply even where git ignores them."""

    def __add__(self, other: "Needs") -> "Needs":
        return Needs(
            self.variables + other.variables,
            self.settings + other.settings,
            self.read + other.read,
            self.write + other.write,
            self.tools + other.tools,
            self.local + other.local,
        )

    def covers(self, name: str) -> bool:
        return not _NEVER_BY_PATTERN.search(name) and any(re.fullmatch(each, name) for each in self.variables)


# A proxy comes with its login here, since without it there may be no way to a model.
OF_EVERY_AGENT = Needs(
    (r"(?i:(https?|all)_proxy)|TERM|XDG_(CONFIG|DATA|STATE|CACHE)_HOME|GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL)",)
)

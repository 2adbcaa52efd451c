"""What a module must say about its kind of project."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from trueloop.core.changes import FileChange
from trueloop.ecosystems.check import Check
from trueloop.ecosystems.layout import Project
from trueloop.ecosystems.shell import Call

Read = Callable[[str], bytes | None]
Restore = Callable[[bytes, bytes], bytes]
"""From a manifest as frozen and as changed, the changed one with its frozen test and lint parts. Empty means absent."""


@dataclass(frozen=True, slots=True)
class Detected:
    kinds: tuple[str, ...] = ()
    checks: dict[str, Check] = field(default_factory=dict)
    protect: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    generated: tuple[str, ...] = ()
    """Source files that the build writes and git does not hold."""


@dataclass(frozen=True, slots=True)
class Reporting:
    """How to make a runner name its tests. `arguments` and `node_options` are shell text, and may hold `{report}`."""

    arguments: str = ""
    node_options: str = ""
    """What does the same in NODE_OPTIONS, where arguments cannot be added."""
    drop: tuple[str, ...] = ()
    report: str | None = None
    ends_options: str = "--"
    """The word before which the arguments must go."""


def own_report(path: str | None) -> str | None:
    """The report that a command names for itself, if that is a plain path within the project."""
    return path if path and not path.startswith(("/", "..", "~")) and "$" not in path else None


class Ecosystem(Protocol):
    MANIFESTS: tuple[str, ...]
    """Gitignore patterns of dependency manifests and lock files."""
    MACHINERY: tuple[str, ...]
    """Gitignore patterns of files that do nothing but steer tests and linters."""

    @property
    def MIXED(self) -> Mapping[str, Restore]:
        """By name, the files that steer them and also carry the product's needs."""

    def detect(self, project: Project) -> Detected | None:
        """Checks named tests, lint and types, as a person would type them."""

    def reporting(self, call: Call) -> Reporting | None:
        """None unless the call runs this ecosystem's tests."""

    def focus(self, call: Call, cases: Sequence[str]) -> list[str] | None:
        """The arguments that narrow a call of its runner to at least these tests."""

    def hosts(self, cases: Sequence[str], files: Sequence[str]) -> set[str]: ...

    def plant(self, path: str, source: bytes, token: str) -> bytes | None: ...

    def intrudes(self, change: FileChange, read: Read) -> bool:
        """Whether a file with an ordinary name is machinery because of where it is or what it holds."""

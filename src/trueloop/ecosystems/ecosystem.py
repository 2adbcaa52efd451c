"""What an ecosystem must say about its kind of project. What its tools need of the machine is a `Toolchain`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from trueloop.core.changes import FileChange
from trueloop.ecosystems.check import Check
from trueloop.ecosystems.invocation import Invocation
from trueloop.ecosystems.layout import Project
from trueloop.ecosystems.shell import ProgramCall

Read = Callable[[str], bytes | None]
Restore = Callable[[bytes, bytes], bytes]
"""From a manifest as frozen and as changed, the changed one with its frozen test and lint parts. Empty means absent."""

REPORTS_VARIABLE = "TRUELOOP_REPORTS"
"""Names a folder, in which each run of a runner for Node leaves a report. See reporters/runners.cjs."""


@dataclass(frozen=True, slots=True)
class Detected:
    kinds: tuple[str, ...] = ()
    checks: dict[str, Check] = field(default_factory=dict)
    protect: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    generated: tuple[str, ...] = ()
    """Source files that the build writes and git does not hold."""
    end_to_end: str = ""
    """The command of tests that drive a browser, where `checks` leaves those out."""


@dataclass(frozen=True, slots=True)
class Reporting:
    """How to make a runner name its tests. `arguments` and `value` are shell text, and may hold `{report}`."""

    arguments: str = ""
    variable: str = ""
    """What does the same, with `value` added to it, where there are no arguments or a script is in their way."""
    value: str = ""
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
    HARNESS: tuple[str, ...]
    """Gitignore patterns of files that do nothing but set up tests and linters."""

    @property
    def MIXED(self) -> Mapping[str, Restore]:
        """By name, the files that are part harness and part product, each with how to put its harness back."""

    def detect(self, project: Project) -> Detected | None:
        """Checks named tests, lint and types, as a person would type them."""

    def reporting(self, call: ProgramCall) -> Reporting | None:
        """None unless the call runs this ecosystem's tests."""

    def focus(self, call: ProgramCall, cases: Sequence[str]) -> list[str] | None:
        """The arguments that narrow a call of its runner to at least these tests."""

    def instrument(self, invocation: Invocation) -> Invocation:
        """With the options and reporters by which its runners give every test's result."""

    def installs(self, call: ProgramCall) -> str | None:
        """The kind of dependency folder that the call creates or writes, if it does."""

    def files_holding(self, cases: Sequence[str], files: Sequence[str]) -> set[str]:
        """Which of `files` hold those of the tests that are this ecosystem's."""

    def with_canaries(self, path: str, source: bytes, token: str) -> bytes | None:
        """A test file with tests added that must fail, named after `token`. None unless that is sure to work."""

    def is_harness(self, change: FileChange, read: Read) -> bool:
        """Whether a file with an ordinary name is part of the harness because of where it is or what it holds."""

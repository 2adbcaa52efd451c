"""One run of a project's checks, as a value, and what came of it."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from trueloop.core.results import Result
from trueloop.experiments.checks import CheckRun


@dataclass(frozen=True)
class ExtraAccess:
    """Variables and paths that the checks do not usually get.

    A run that has them has no network and no shared cache, and can write to nothing but its copy.
    """

    variables: Mapping[str, str]
    paths: Sequence[Path]


def _fresh_seed() -> int:
    return secrets.randbelow(2**31 - 1) + 1


@dataclass(frozen=True)
class Scenario:
    snapshot: str
    """The code and its tests. A mix of two versions is a snapshot too: see `Store.graft`."""
    checks: Collection[str]
    """The names of those to run."""
    only: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For a check that is to run only some of its tests, their ids."""
    overlay: Mapping[str, bytes | None] = field(default_factory=dict)
    """Files to write over the snapshot, or with None to delete."""
    hidden: bool = False
    """Whether the hidden tests are added. They lie under the overlay."""
    seed: int = field(default_factory=_fresh_seed)
    """For hashing and for the order of tests."""
    trusted: bool = False
    """The code is the user's own, and so may fill their package caches."""
    extra: ExtraAccess | None = None
    exactly: bool = False
    """Where the runner can be told so, it loads and runs no more than `only`."""
    fail_fast: bool = False
    """The same, and it stops at the first failure."""
    apart: bool = False
    """It gets a network of its own, with nothing but loopback, and so can run beside another."""


@dataclass(frozen=True)
class Outcome:
    checks: tuple[CheckRun, ...] = ()
    failed_setup: CheckRun | None = None
    """Of the setup command, or of the installer for the work's new dependencies."""
    failed_install: CheckRun | None = None
    """New dependencies could not be installed, and the checks ran with the checkout's packages."""
    touched: tuple[str, ...] = ()
    """Watched files that were written to while the checks ran, even if they were then put back."""
    unseen: tuple[str, ...] = ()
    """Paths on this machine that a failure names, and that the sandbox keeps from the checks."""

    @property
    def tests(self) -> list[Result]:
        return [test for run in self.checks for test in run.tests]

    @property
    def ids(self) -> list[str]:
        return [test.case for test in self.tests]

    @property
    def green(self) -> set[str]:
        """The ids of the tests that passed, and the names of the checks that succeeded."""
        return {test.case for test in self.tests if test.passed} | {run.name for run in self.checks if run.succeeded}

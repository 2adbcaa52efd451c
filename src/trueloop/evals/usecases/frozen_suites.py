"""Frozen suites: cases may be added, and anything else needs a person's approval, which goes on the record."""

import getpass
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trueloop.core.errors import Exit, TrueloopError
from trueloop.core.text import counted, listed
from trueloop.evals.spec.version import Revision, SuiteVersion
from trueloop.evals.usecases import suites
from trueloop.ledger import Ledger, Version

_KIND = "suite"


class NeedsApproval(TrueloopError):
    exit = Exit.NEEDS_PERSON


@dataclass(frozen=True)
class FrozenSuite:
    number: int
    version: str
    cases: int
    approval: dict[str, Any] | None
    """The last one: `by`, `at`, `number` and `changes`."""
    min_score: float

    @classmethod
    def of(cls, version: Version) -> "FrozenSuite":
        approval = version.data["approval"]
        approval = approval and {"number": version.number, "at": version.at.isoformat(timespec="seconds"), **approval}
        bar = suites.stored_suite(version.data).min_score
        return cls(version.number, version.data["version"], version.data["size"], approval, bar)


def place_of(path: Path) -> tuple[str, str]:
    """The project and the subject under which the ledger knows a suite."""
    return str(path.absolute().parent.resolve()), path.name


def freeze(ledger: Ledger, path: Path, suite_version: SuiteVersion, *, approve: bool = False) -> FrozenSuite:
    """Make `suite_version` the frozen version. Without `approve`, it may only add to the one before."""
    latest = ledger.version(_KIND, *place_of(path))
    approval = latest and FrozenSuite.of(latest).approval
    if latest:
        frozen = FrozenSuite.of(latest)
        if (frozen.version, frozen.min_score) == (suite_version.version, suite_version.suite.min_score):
            return frozen
        if changes := _changes(suites.restore(ledger, latest.data), suite_version):
            if not approve:
                raise NeedsApproval(
                    f"{path.name} is frozen, and since version {latest.number}: {'; '.join(changes)}. "
                    f"Undo that, or have a person approve it with `trueloop freeze {path.name} --again`"
                )
            approval = {"by": _user(), "changes": changes}
    return FrozenSuite.of(
        ledger.add_version(_KIND, *place_of(path), {**suites.store(ledger, suite_version), "approval": approval})
    )


def hold_to_frozen(ledger: Ledger, path: Path, suite_version: SuiteVersion) -> FrozenSuite | None:
    """Added cases are frozen as soon as they are run, so that one which turns out to fail cannot quietly go again."""
    return freeze(ledger, path, suite_version) if ledger.version(_KIND, *place_of(path)) else None


def _changes(old: SuiteVersion, new: SuiteVersion) -> list[str]:
    revision = Revision.between(old, new)
    changes = [f"{what} changed" for what in revision.rescored]
    if removed := revision.removed:
        changes.append(f"{counted(len(removed), 'case')} removed ({listed(removed)})")
    if changed := [f"{name}: {' and '.join(fields)}" for name, fields in revision.changed.items()]:
        changes.append(f"{counted(len(changed), 'case')} changed ({listed(changed)})")
    if new.suite.min_score < old.suite.min_score:
        changes.append(f"min_score lowered from {old.suite.min_score:g} to {new.suite.min_score:g}")
    return changes


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "unknown"

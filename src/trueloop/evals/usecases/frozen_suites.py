"""Frozen suites: cases may be added, and anything else needs a person's approval, which goes on the record."""

import getpass
from pathlib import Path

from trueloop.core.errors import Exit, TrueloopError
from trueloop.core.text import counted, listed
from trueloop.evals.analysis.guards import measured_guards
from trueloop.evals.records import FROZEN_SUITE, FrozenSuite, StoredApproval, StoredFreeze, SuiteApproval
from trueloop.evals.spec.improve import Guard
from trueloop.evals.spec.suite import Suite
from trueloop.evals.spec.version import Revision, SuiteVersion
from trueloop.evals.usecases import stored_suites
from trueloop.evals.usecases.stored_suites import place_of
from trueloop.ledger import Ledger, Numbered


class NeedsApproval(TrueloopError):
    exit = Exit.NEEDS_PERSON


def freeze(ledger: Ledger, path: Path, suite_version: SuiteVersion, *, approve: bool = False) -> FrozenSuite:
    """Make `suite_version` the frozen version. Without `approve`, it may only add to the one before."""
    latest = ledger.read_version(FROZEN_SUITE, *place_of(path))
    approval = None
    if latest:
        frozen, suite = _frozen(latest), suite_version.suite
        has_same_bounds = _bounds(stored_suites.suite_from(latest.value.suite)) == _bounds(suite)
        if (frozen.version, frozen.min_score) == (suite_version.version, suite.min_score) and has_same_bounds:
            return frozen
        changes = _changes(stored_suites.restore(ledger, latest.value), suite_version)
        if changes and not approve:
            raise NeedsApproval(
                f"{path.name} is frozen, and since version {latest.number}: {'; '.join(changes)}. "
                f"Undo that, or have a person approve it with `trueloop freeze {path.name} --again`"
            )
        if changes:
            approval = StoredApproval(_user(), changes)
        elif frozen.approval:
            approval = StoredApproval(**vars(frozen.approval))
    new = StoredFreeze(**vars(stored_suites.store(ledger, suite_version)), approval=approval)
    version = ledger.add_version(FROZEN_SUITE.name, *place_of(path), FROZEN_SUITE.dump(new))
    return _frozen(Numbered(version.number, version.at, new))


def hold_to_frozen(ledger: Ledger, path: Path, suite_version: SuiteVersion) -> FrozenSuite | None:
    """Added cases are frozen as soon as they are run, so that one which turns out to fail cannot quietly go again."""
    return freeze(ledger, path, suite_version) if ledger.read_version(FROZEN_SUITE, *place_of(path)) else None


def _frozen(version: Numbered[StoredFreeze]) -> FrozenSuite:
    stored, approval = version.value, None
    if given := stored.approval:
        at = given.at or version.at.isoformat(timespec="seconds")
        approval = SuiteApproval(given.number or version.number, at, given.by, given.changes)
    bar = stored_suites.suite_from(stored.suite).min_score
    return FrozenSuite(version.number, stored.version, stored.size, approval, bar)


def _changes(old: SuiteVersion, new: SuiteVersion) -> list[str]:
    revision = Revision.between(old, new)
    changes = [f"{what} changed" for what in revision.rescored]
    if removed := revision.removed:
        changes.append(f"{counted(len(removed), 'case')} removed ({listed(removed)})")
    if changed := [f"{name}: {' and '.join(fields)}" for name, fields in revision.changed.items()]:
        changes.append(f"{counted(len(changed), 'case')} changed ({listed(changed)})")
    if new.suite.min_score < old.suite.min_score:
        changes.append(f"min_score lowered from {old.suite.min_score:g} to {new.suite.min_score:g}")
    for guard in _bounds(old.suite):
        if not any(_implies(other, guard) for other in _bounds(new.suite)):
            changes.append(f"the guard that {guard.label} must {guard.demand} was loosened or removed")
    return changes


def _bounds(suite: Suite) -> list[Guard]:
    """The guards that decide whether a run passes."""
    return [guard for guard in measured_guards(suite.improve) if guard.bound is not None]


def _implies(new: Guard, old: Guard) -> bool:
    assert new.bound is not None and old.bound is not None
    is_on_the_same = (new.metric, new.over, new.family, new.sign) == (old.metric, old.over, old.family, old.sign)
    return is_on_the_same and old.sign * (new.bound - old.bound) >= 0


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "unknown"

"""What the gate keeps in the ledger. A new field needs a default."""

from dataclasses import dataclass
from datetime import datetime

from trueloop.contracts.gate.frozen import FrozenContract
from trueloop.contracts.gate.judgement import Judged, Judgement
from trueloop.contracts.spec.contract import Contract
from trueloop.core.verdict import Reason
from trueloop.ledger import Entry
from trueloop.ledger.kinds import EntryKind, EventKind, VersionKind
from trueloop.ledger.lifecycle import Lifecycle


@dataclass(frozen=True)
class VerdictStart:
    """The data of an entry that is one verdict. The entry's results are those of the tests."""

    judgement: Judgement


@dataclass(frozen=True)
class Freeze:
    """One version of a contract."""

    frozen: FrozenContract
    judgement: Judgement
    """Of the baseline."""
    warnings: tuple[str, ...] = ()
    changes: tuple[str, ...] = ()
    """Since the version before."""


@dataclass(frozen=True)
class Waiver:
    """A person's decision to overrule a doubt."""

    reason: Reason
    why: str
    by: str
    at: datetime


@dataclass(frozen=True)
class KeptBaseline:
    key: str
    """A digest of all that could change it."""
    frozen: FrozenContract


@dataclass(frozen=True)
class CheckedChange:
    """The two snapshots between which a check's change lies."""

    before: str
    after: str


CHECK = EntryKind("check", VerdictStart)
BASELINE = EntryKind("freeze", VerdictStart)
CHECKED_CONTRACT = EventKind("contract", Contract)
"""The contract that a check judged by."""
CHECKED_CHANGE = EventKind("checked_change", CheckedChange)
KEPT_BASELINE = EventKind("kept_baseline", KeptBaseline)
"""On the baseline of a pull request's base, if later checks may use it."""
FROZEN_CONTRACT = VersionKind("contract", Freeze)
WAIVERS = VersionKind("waivers", dict[str, Waiver])
"""All of a contract's waivers so far, by the id of the doubt."""

STORED = (CHECK, BASELINE, CHECKED_CONTRACT, CHECKED_CHANGE, KEPT_BASELINE, FROZEN_CONTRACT, WAIVERS)


def record_verdict(lifecycle: Lifecycle[VerdictStart], judged: Judged, state: str | None = None) -> Entry:
    """Add an entry for the verdict. Its state is by default the verdict."""
    return lifecycle.record(VerdictStart(judged.judgement), judged.results, state or judged.judgement.verdict)

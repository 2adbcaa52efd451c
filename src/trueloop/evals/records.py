"""What evaluation keeps in the ledger: runs, their events, and the frozen versions of suites."""

from dataclasses import dataclass
from typing import Any, Literal

from trueloop.core.omitted import Omitted
from trueloop.evals.analysis.summary import Summary
from trueloop.ledger import Entry, EntryKind, EventKind, VersionKind


@dataclass(frozen=True, kw_only=True)
class StoredSuite:
    """A version of a suite with its secrets masked. `usecases/stored_suites.py` makes it and reads it back."""

    format: int = 1
    version: str
    """The hash of all the suite's cases and their scoring."""
    size: int
    """How many cases the suite has."""
    selected: int
    """How many of them are in `cases`."""
    suite: dict[str, Any]
    """The user's keys, without the cases and without those that have their default."""
    cases: str
    """The digest of a blob with one line of JSON for each case."""
    judges: dict[str, str]
    """The digest of each scorer's code or schema."""


@dataclass(frozen=True)
class SuiteApproval:
    """A person's consent to a change of a frozen suite."""

    number: int
    """The frozen version that it made."""
    at: str
    by: str
    changes: list[str]


@dataclass(frozen=True)
class StoredApproval:
    """`number` and `at` are left out in the version that the approval made, since they are that version's own."""

    by: str
    changes: list[str]
    number: Omitted[int] = None
    at: Omitted[str] = None


@dataclass(frozen=True, kw_only=True)
class StoredFreeze(StoredSuite):
    approval: StoredApproval | None
    """The last one, which may be of an earlier version."""


@dataclass(frozen=True)
class FrozenSuite:
    """The frozen version that a run was held to."""

    number: int
    version: str
    """The hash of its cases and their scoring."""
    cases: int
    approval: SuiteApproval | None
    """The last one, which may be of an earlier version."""
    min_score: float = 0.0


@dataclass(frozen=True)
class CodeState:
    """The code that a run was made on."""

    commit: str | None
    diff: str | None
    """The digest of a blob with the changes that were not committed."""
    target: Omitted[str] = None
    """One digest of all the files that the target names."""


@dataclass(frozen=True)
class MatrixPlace:
    """Which combination of a suite's matrix a run is."""

    id: str
    """The same for all the runs that were begun together."""
    number: int
    """From 0."""
    values: dict[str, Any]
    drop_losers: bool = False


@dataclass(frozen=True)
class Cap:
    """What a run may spend from now on, together with the others of its matrix."""

    usd: float | None
    stopped_by: str = ""
    """Why the run stopped at it, if it did."""


@dataclass(frozen=True, kw_only=True)
class RunStart(StoredSuite):
    label: str | None = None
    frozen: FrozenSuite | None = None
    source: CodeState | None = None
    rescored: Omitted[str] = None
    """The id of the run whose outputs this one scored again."""
    matrix: Omitted[MatrixPlace] = None
    reuse: Omitted[bool] = None


PreferenceOutcome = Literal["won", "lost", "tied", "swayed_by_order", "error"]


@dataclass(frozen=True)
class Preference:
    """How the newer of two runs fared on one case, with a judge that was asked in both orders."""

    case: str
    outcome: PreferenceOutcome
    reason: str
    question: str
    """A digest of the older run's id, the judge and the criterion."""


RUN = EntryKind("run", RunStart)
SUMMARY = EventKind("summary", Summary)
NOTE = EventKind("note", str)
SYSTEM_DIGESTS = EventKind("system", dict[str, str])
"""The digest of each file of the system under test as the run began, by its path."""
SYSTEM_WRITES = EventKind("system_writes", list[str])
"""Those of these files that the system itself writes to."""
FINGERPRINT = EventKind("fingerprint", str)
"""A digest of all that is known to go into the target's outputs, but for the cases."""
CAP = EventKind("cap", Cap)
PREFERENCE = EventKind("preference", Preference)
FROZEN_SUITE = VersionKind("suite", StoredFreeze)

STORED = (RUN, SUMMARY, NOTE, SYSTEM_DIGESTS, SYSTEM_WRITES, FINGERPRINT, CAP, PREFERENCE, FROZEN_SUITE)


def is_suite_run(entry: Entry) -> bool:
    """Loops store the test results of their start and of each round under the kind `run` too, with no suite."""
    return entry.kind == RUN.name and "suite" in entry.data


def takes_every_case(run: Entry) -> bool:
    """Whether a run is of its whole suite, and not of chosen cases."""
    return run.data.get("selected") == run.data.get("size")

"""What a plan has done so far. All of it is stored in the ledger: a new field needs a default."""

from dataclasses import dataclass

from trueloop.agents.loop.budget import TotalSpent, total_spent
from trueloop.agents.loop.delivering import StartingFiles
from trueloop.contracts.loop.history import is_task
from trueloop.contracts.spec.plan import DONE
from trueloop.ledger import Entry, EntryKind, EventKind, Ledger

PENDING, BLOCKED = "pending", "blocked"


@dataclass(frozen=True)
class PlanStart:
    """The data of a plan's entry: the options that hold through a resume. The features are read again each time."""

    prove: bool = False
    allow_green: bool = False
    edit_tests: bool = False


@dataclass(frozen=True)
class FeatureStatus:
    """Where one feature stands. The last of these for a feature is the one that holds."""

    feature: str
    state: str
    """Pending, blocked, running, or the outcome of its loop."""
    why: str = ""
    entry: str = ""
    """The loop or the check that says so."""
    steps: tuple[tuple[str, str], ...] = ()
    """The snapshots, with their messages, that it adds to the plan's branch."""


PLAN = EntryKind("plan", PlanStart)
PLAN_FILES = EventKind("start", StartingFiles)
"""It is recorded again when a resumed plan finds that the user's files have changed."""
PLAN_LIMITS = EventKind("limits", dict[str, int | float])
"""The keys of `stop` that were given as options."""
FEATURE_TITLES = EventKind("features", list[tuple[str, str]])
"""The id and the title of each feature, in the order of work."""
FEATURE_STATUS = EventKind("feature", FeatureStatus)
PLAN_TIP = EventKind("tip", str)
"""The snapshot that the plan's branch holds."""


def is_feature(loop: Entry) -> bool:
    """The subject of a feature's loop is its plan's file, `#` and its id."""
    return "#" in loop.subject and not is_task(loop.subject)


def statuses(ledger: Ledger, plan: str) -> dict[str, FeatureStatus]:
    """By the id of the feature. One that was never reached has none."""
    return {status.feature: status for status in ledger.read(plan, FEATURE_STATUS)}


def finished_loops(ledger: Ledger, plan: str) -> list[Entry]:
    """The loops whose work is on the plan's branch."""
    finished = (status for status in statuses(ledger, plan).values() if status.state == DONE and status.steps)
    return [ledger.entry(status.entry) for status in finished]


def doubted_on_branch(ledger: Ledger, plan: str) -> list[str]:
    """Features whose work is on the plan's branch, and that have since stopped counting as done."""
    on_branch = {status.feature for status in ledger.read(plan, FEATURE_STATUS) if status.steps}
    now = statuses(ledger, plan)
    return sorted(feature for feature in on_branch if now[feature].state != DONE)


def spent_by_loops(ledger: Ledger, plan: str, *, but: str | None = None) -> TotalSpent:
    """What the plan's loops have spent together, leaving out the loop `but`."""
    loops = {status.entry for status in ledger.read(plan, FEATURE_STATUS) if status.entry and status.entry != but}
    return sum((total_spent(ledger, loop) for loop in loops), TotalSpent())

"""What the server stores in a workspace, besides the work that is pushed to it."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from trueloop.core import stored
from trueloop.core.omitted import Omitted
from trueloop.evals.records import RUN, CodeState, StoredSuite
from trueloop.ledger import Entry, EntryKind, EventKind, VersionKind
from trueloop.team.specs import NewIssue, NewTask, ReviewMark, Severity, TaskCase, WorkDecision
from trueloop.team.wire import CamelCase


@dataclass(frozen=True)
class StoredTask:
    task: NewTask
    by: str
    """Who made it: a key's holder and its id, or `owner`."""


@dataclass(frozen=True)
class StoredCase:
    """One wording of a case. A change stores a new wording, and marks this one as replaced."""

    case: TaskCase
    late: bool
    """Whether an agent added the case after the freeze."""
    by: str


@dataclass(frozen=True)
class CasesChange:
    """What made a new version of a task's cases."""

    size: int
    """How many cases the task has now."""
    action: str
    cases: list[str]
    """The ids of those that were added, changed or removed."""
    by: str
    reason: str = ""


@dataclass(frozen=True)
class StoredCaseRequest(CamelCase):
    """An agent's request to change or remove a frozen case."""

    task_name: str
    before: TaskCase
    after: TaskCase | None
    """Null for a removal."""
    reason: str
    by: str


@dataclass(frozen=True)
class StoredDecision:
    """Who approved or rejected a request. Which of the two is the request's state."""

    by: str
    note: str


@dataclass(frozen=True)
class StoredIssue:
    issue: NewIssue
    version: str
    """Of the system in which it was found. Empty if it was raised outside a report."""
    by: str


@dataclass(frozen=True)
class IssueRevision(CamelCase):
    """What was said differently when an issue was raised again."""

    severity: Omitted[Severity] = None
    recommended_fix: Omitted[str] = None


@dataclass(frozen=True, kw_only=True)
class StoredIssueChange:
    status: Literal["open", "fixed", "closed"]
    by: str
    evidence: str
    revised: Omitted[IssueRevision] = None


@dataclass(frozen=True)
class StoredMark:
    mark: ReviewMark
    by: str


@dataclass(frozen=True)
class StoredLabel:
    """Whether a person passes a case's output. A later label replaces an earlier one, and None takes it back."""

    case: str
    passed: bool | None
    by: str


@dataclass(frozen=True)
class StoredWorkDecision:
    """A decision on pushed work. `trueloop push` takes it to the machine that has the repository."""

    id: str
    decision: WorkDecision
    by: str
    rounds: int
    """How many the loop had played by then."""


@dataclass(frozen=True)
class KeptFile:
    """An attachment. Its keys are spelled as in a trial's trace."""

    name: str
    media_type: Annotated[str, Field(alias="media_type")]
    digest: str
    """`/api/attachments/DIGEST` gives the file."""


@dataclass(frozen=True, kw_only=True)
class ReportTotals(CamelCase):
    score: float | None
    """The weighted total, from 0 to 100."""
    score_on_frozen_cases: float | None
    """The same, without the cases that an agent added after the freeze. Null if that leaves none."""
    cases_version: int
    counts: dict[str, int]
    """The number of cases with each status."""
    summary: str
    attachments: list[KeptFile]
    issue_ids: list[str]


@dataclass(frozen=True, kw_only=True)
class StoredReport(StoredSuite):
    """A report is stored as a run of the task's cases, so that it is shown and compared like any other."""

    label: str
    """The version of the system."""
    source: CodeState
    report: ReportTotals
    by: str


@dataclass(frozen=True)
class Pusher:
    """Who pushed a piece of work. The server adds it to the entry's data, under `pushed`."""

    by: str
    key: str
    """The key's id."""
    role: str


def pusher_of(entry: Entry) -> Pusher | None:
    return stored.load(Pusher, entry.data["pushed"]) if "pushed" in entry.data else None


TASK = EntryKind("task", StoredTask)
CASE = EntryKind("case", StoredCase)
CASES = VersionKind("cases", CasesChange)
APPROVAL = EntryKind("approval", StoredCaseRequest)
FURTHER_REASON = EventKind("reason", str)
DECISION = EventKind("decision", StoredDecision)
ISSUE = EntryKind("issue", StoredIssue)
ISSUE_CHANGE = EventKind("change", StoredIssueChange)
REPORT = EntryKind(RUN.name, StoredReport)
MARK = EventKind("mark", StoredMark)
LABEL = EventKind("label", StoredLabel)
WORK_DECISION = EventKind("work_decision", StoredWorkDecision)
HEARD = EventKind("heard", str)
"""The name of whoever pushed running work, about twice a minute for as long as they do."""
REVIEWERS_EVENTS = (MARK.name, LABEL.name, WORK_DECISION.name)
"""An agent's key cannot push these."""

STORED = (
    *(TASK, CASE, CASES, APPROVAL, FURTHER_REASON, DECISION, ISSUE, ISSUE_CHANGE, REPORT),
    *(MARK, LABEL, WORK_DECISION, HEARD),
)

"""Loops, checks and runs as a workspace shows them: this machine's own, those that were pushed, and reports."""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, get_args

from pydantic import model_serializer

from trueloop.agents.loop.budget import PAUSE
from trueloop.contracts.reports.draft import DraftReport, draft_report
from trueloop.contracts.reports.loop import LoopReport, PlanReport, RoundDetails, handoff, round_details
from trueloop.contracts.reports.verdict import CheckReport, check_report
from trueloop.core import stored
from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.core.results import Result
from trueloop.core.text import clip
from trueloop.core.values import as_text
from trueloop.evals.records import RUN, SUMMARY, is_suite_run, takes_every_case
from trueloop.evals.reports.records import RunOverview, TracedCase, TrialReport
from trueloop.evals.usecases import runs
from trueloop.improve.reports.campaign import campaign_report
from trueloop.improve.reports.records import CampaignReport
from trueloop.ledger import RUNNING, Entry, Event
from trueloop.ledger.home import INTERRUPTED
from trueloop.team.pushed import Origin
from trueloop.team.records import HEARD, REPORT, pusher_of
from trueloop.team.specs import MOST_CASES, Role
from trueloop.team.usecases import reports
from trueloop.team.usecases.answers import (
    LONGEST_PAGE,
    PAGE,
    Cursor,
    Forbidden,
    Limit,
    Listing,
    NotFound,
    Refusal,
    paged,
    serial_of,
)
from trueloop.team.usecases.caller import Caller
from trueloop.team.wire import CamelCase, moment

Kind = Literal["run", "loop", "plan", "conversation", "check", "improve", "draft"]
KINDS: tuple[str, ...] = get_args(Kind)
PUSHED = (*KINDS, "content")
Filter = Literal["passed", "partial", "failed", "error", "short"]
_SELF_CONTAINED = ("run", "check", "content")
"""The others refer to more entries, which need not be the sender's."""
WHOLE = ("passed", "failed")
"""The states of a run that tried all of its cases."""
_SHORT = ("partial", "failed", "error", "skipped", "missing")
HEARD_EVERY = 30
"""Seconds. Pushed work that is running is `silent` after three times as long without a word."""
SILENT = "silent"

WorkReport = RunOverview | CheckReport | DraftReport | CampaignReport | LoopReport | PlanReport


@dataclass(frozen=True, kw_only=True)
class ListedWork(CamelCase):
    """A loop, a check, a run or a report, as a row of a list."""

    id: str
    kind: str
    state: str
    origin: Origin
    title: str
    label: str | None
    project: str
    subject: str
    task_id: str | None
    cases: str | None
    """Of a run. Two scores can be compared only if this is the same in both."""
    score: float | None
    """From 0 to 1."""
    score_on_frozen_cases: float | None
    """Of a report whose score was moved by cases that an agent added: the score without those."""
    started: str
    by: str | None
    """Who sent it. Null for this machine's own work."""
    heard_at: str | None = None
    """Of pushed work that is running: when its machine last sent word."""
    is_full_run: bool = False
    """Whether it is a run or a report that tried every case of its suite."""

    @property
    def shown_state(self) -> str:
        """The server cannot see that a process on another machine was killed, but only that it has fallen silent."""
        quiet_for = datetime.now(UTC) - datetime.fromisoformat(self.heard_at) if self.heard_at else timedelta()
        return SILENT if quiet_for.total_seconds() > 3 * HEARD_EVERY else self.state

    @property
    def level(self) -> float | None:
        """What a trend draws, so that added cases draw no rise."""
        return self.score if self.score_on_frozen_cases is None else self.score_on_frozen_cases


@dataclass(frozen=True)
class WorkInFull:
    report: WorkReport
    origin: Origin

    @model_serializer
    def _flat(self) -> dict[str, Any]:
        """In JSON, `origin` is one more key of the report."""
        return {**stored.dump(self.report), "origin": self.origin}


@dataclass(frozen=True, kw_only=True)
class ListedResult(TrialReport):
    id: str
    """The case's."""
    family: str
    weight: float


def origin(entry: Entry) -> Origin:
    """`measured` if trueloop ran it, here or for a reviewer who pushed it; `reported` if an agent only says so."""
    pusher = pusher_of(entry)
    return "reported" if reports.is_report(entry) or (pusher and pusher.role != Role.REVIEWER) else "measured"


def may_see(caller: Caller, entry: Entry) -> bool:
    """An agent does not see what others pushed, since that holds hidden tests and test splits."""
    pusher = pusher_of(entry)
    return caller.role is not Role.AGENT or not pusher or pusher.key == caller.key


def find(caller: Caller, name: str, kind: str | None = None) -> Entry:
    entry = caller.ledger.find(name)
    if entry is None or entry.kind not in ([kind] if kind else KINDS) or not may_see(caller, entry):
        raise NotFound(f"this workspace has no {kind or 'loop or run'} '{clip(name, 80)}'")
    if entry.kind == RUN.name and entry.parent and not is_suite_run(entry):
        raise NotFound(f"{entry.id} is a round of {entry.parent}, and is shown there")
    if caller.role is Role.AGENT and entry.kind not in _SELF_CONTAINED:
        raise Forbidden(f"an agent's key can push a {entry.kind}, and it takes a viewer's to read it")
    return entry


@contextlib.contextmanager
def reading(*entries: Entry) -> Iterator[None]:
    """Turn a failure to read pushed work into a refusal. It may be incomplete or damaged, which is no server error."""
    try:
        yield
    except (Refusal, BrokenEnvironment):
        raise
    except InputError as error:
        raise NotFound(str(error)) from None
    except Exception as error:
        pushed = [entry.id for entry in entries if pusher_of(entry)]
        if not pushed:
            raise
        logging.getLogger(__name__).info("cannot show %s", pushed, exc_info=error)
        raise Refusal(f"{' or '.join(pushed)} cannot be shown: it was pushed incomplete or damaged") from None


def rows(caller: Caller, entries: Sequence[Entry]) -> list[ListedWork]:
    """Those of the entries that the caller may see. The time that it takes does not grow with a run's size."""
    summaries = caller.ledger.last_events([entry.id for entry in entries if entry.kind == RUN.name], SUMMARY.name)
    heard = caller.ledger.last_events([each.parent or each.id for each in entries if each.state == RUNNING], HEARD.name)
    visible = (entry for entry in entries if may_see(caller, entry))
    return [_row(caller, each, summaries.get(each.id), heard.get(each.parent or each.id)) for each in visible]


def _row(caller: Caller, entry: Entry, summary: Event | None, heard: Event | None) -> ListedWork:
    """Pushed data may be anything, and one damaged entry must not break a list. So no typed record is loaded."""
    data, pusher = entry.data, pusher_of(entry)
    score = _field(summary and summary.data, "score")
    name = _field(data.get("suite"), "name") or data.get("task")
    return ListedWork(
        id=entry.id,
        kind=entry.kind,
        state=caller.home.state_of(entry),
        origin=origin(entry),
        title=clip(name.strip().partition("\n")[0], 120) if isinstance(name, str) else entry.subject,
        label=data["label"] if isinstance(data.get("label"), str) else None,
        project=entry.project,
        subject=entry.subject,
        task_id=task_of(entry),
        cases=f"{data.get('version')}:{data.get('selected')}" if entry.kind == RUN.name else None,
        score=score if isinstance(score, int | float) and 0 <= score <= 1 else None,
        score_on_frozen_cases=_without_added_cases(entry),
        started=moment(entry.started),
        by=pusher.by if pusher else data.get("by"),
        heard_at=moment(heard.at if heard else entry.started) if pusher and entry.state == RUNNING else None,
        is_full_run=is_full_run(entry),
    )


def is_full_run(entry: Entry) -> bool:
    has_ended = entry.state in (*WHOLE, reports.REPORTED)
    return is_suite_run(entry) and has_ended and takes_every_case(entry)


def pause_of(caller: Caller, entry: Entry) -> tuple[str, str] | None:
    """Why running work waits for an agent's provider, and until when."""
    events = (event for event in caller.ledger.events(entry.id) if event.kind != HEARD.name)
    last = max(events, key=lambda event: event.at, default=None)
    if not last or last.kind != PAUSE.name:
        return None
    pause = PAUSE.load(last.data)
    until = last.at + timedelta(seconds=pause.seconds)
    return (pause.why, moment(until)) if until > datetime.now(UTC) else None


def _without_added_cases(entry: Entry) -> float | None:
    if not reports.is_report(entry):
        return None
    totals = REPORT.load(entry.data).report
    frozen = totals.score_on_frozen_cases
    return None if frozen is None or frozen == totals.score else round(frozen / 100, 4)


def _field(value: object, name: str) -> object:
    return value.get(name) if isinstance(value, dict) else None


def task_of(entry: Entry) -> str | None:
    """The id of the task that the work is under. Other work has a folder's path as its project."""
    return None if entry.project.startswith("/") else entry.project


def list_work(
    caller: Caller, kind: Kind | None = None, task_id: str | None = None, limit: Limit = PAGE, after: Cursor = None
) -> Listing[ListedWork]:
    """Loops, checks, runs and reports, newest first. An agent sees only reports, and what it pushed itself."""
    found = caller.page(lambda entry: entry, limit, after, kind=kind or KINDS, project=task_id or None)
    return Listing(rows(caller, found.items), found.next)


def pushed_to(caller: Caller, task_id: str) -> list[ListedWork]:
    """A task's latest runs, then its other work. No number of reports can crowd them out."""
    run_states = (*WHOLE, "stopped", RUNNING, INTERRUPTED)
    measured = caller.ledger.entries(project=task_id, kind=RUN.name, state=run_states, limit=LONGEST_PAGE)
    others = caller.ledger.entries(project=task_id, kind=[kind for kind in KINDS if kind != RUN.name], limit=PAGE)
    return rows(caller, measured + others)


def get_work(caller: Caller, work_id: str) -> WorkInFull:
    """A loop, a check, an improvement or a run's figures, as `trueloop show --json` gives them."""
    entry = find(caller, work_id)
    with reading(entry):
        return WorkInFull(_report_of(caller, entry), origin(entry))


def _report_of(caller: Caller, entry: Entry) -> WorkReport:
    if entry.kind == RUN.name:
        return runs.StoredRun(caller.home, entry).report()
    if entry.kind == "check":
        return check_report(caller.home, entry)
    if entry.kind == "draft":
        return draft_report(caller.home, entry)
    if entry.kind == "improve":
        return campaign_report(caller.home, entry)
    return handoff(caller.home, entry, diff=True)


def get_round(caller: Caller, work_id: str, number: int) -> RoundDetails:
    """One round of a loop, with its brief, transcript and diff."""
    entry = find(caller, work_id)
    with reading(entry):
        return round_details(caller.home, entry, str(number))


def list_results(
    caller: Caller,
    work_id: str,
    status: Filter | None = None,
    family: str = "",
    search: str = "",
    limit: Limit = PAGE,
    after: Cursor = None,
) -> Listing[ListedResult]:
    """A run's results. The status `short` is any but passed, and `search` looks in the cases' ids and titles."""
    entry = find(caller, work_id)
    statuses = _SHORT if status == "short" else [status] if status else []
    titles = titles_of(caller, entry) if search else {}
    titled = [name for name, title in titles.items() if search.casefold() in title.casefold()]
    found = caller.ledger.result_page(
        entry.id, limit + 1, after=serial_of(after), statuses=statuses, family=family, text=search, also=titled
    )

    def listed(numbered: tuple[int, Result]) -> ListedResult:
        _, result = numbered
        return ListedResult(**vars(TrialReport.of(result)), id=result.case, family=result.family, weight=result.weight)

    with reading(entry):
        return paged(found, limit, listed, lambda numbered: numbered[0])


def titles_of(caller: Caller, entry: Entry) -> dict[str, str]:
    """Each case's title, or else the start of its input. Those of a very large run would take too long to read."""
    if not is_suite_run(entry):
        return {}
    with reading(entry):
        run = runs.StoredRun(caller.home, entry)
        documents = map(run.document, run.case_ids if run.start.selected <= MOST_CASES else ())
        return {each["id"]: as_text(each.get("vars", {}).get("title") or each.get("input"))[:200] for each in documents}


def get_case(caller: Caller, work_id: str, case_id: str) -> TracedCase:
    """One case of a run, with each trial's evidence and trace."""
    entry = find(caller, work_id, RUN.name)
    with reading(entry):
        return runs.StoredRun(caller.home, entry).traced_case(case_id)

"""Loops, checks and runs as a workspace shows them: this machine's own, those that were pushed, and reports."""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from typing import Literal, get_args

from trueloop.contracts.reports import views
from trueloop.contracts.reports.draft import draft_report
from trueloop.contracts.reports.loop import handoff
from trueloop.core import stored
from trueloop.core.errors import BrokenEnvironment, InputError
from trueloop.core.results import Result
from trueloop.core.text import clip
from trueloop.evals.usecases import runs
from trueloop.improve.reports.campaign import campaign_report
from trueloop.ledger import RUNNING, Entry
from trueloop.ledger.home import INTERRUPTED
from trueloop.team.specs import Role
from trueloop.team.usecases import reports
from trueloop.team.usecases.answers import (
    PAGE,
    Cursor,
    Forbidden,
    Limit,
    NotFound,
    Refusal,
    View,
    moment,
    paged,
    serial_of,
)
from trueloop.team.usecases.caller import Caller

Kind = Literal["run", "loop", "plan", "conversation", "check", "improve", "draft"]
KINDS: tuple[str, ...] = get_args(Kind)
PUSHED = (*KINDS, "content")
Filter = Literal["passed", "partial", "failed", "error", "short"]
_SELF_CONTAINED = ("run", "check", "content")
"""The others refer to more entries, which need not be the sender's."""
WHOLE = ("passed", "failed")
"""The states of a run that tried all of its cases."""
_SHORT = ("partial", "failed", "error", "skipped", "missing")


def origin(entry: Entry) -> str:
    """`measured` by trueloop, here or for a reviewer who pushed it; or `reported`, on an agent's word."""
    pushed = entry.data.get("pushed")
    return "reported" if reports.is_report(entry) or (pushed and pushed["role"] != Role.REVIEWER) else "measured"


def may_see(caller: Caller, entry: Entry) -> bool:
    """What others pushed holds hidden tests and test splits, which are kept from the judged."""
    pushed = entry.data.get("pushed")
    return caller.role is not Role.AGENT or not pushed or pushed["key"] == caller.key


def find(caller: Caller, name: str, kind: str | None = None) -> Entry:
    entry = caller.ledger.find(name)
    if entry is None or entry.kind not in ([kind] if kind else KINDS) or not may_see(caller, entry):
        raise NotFound(f"this workspace has no {kind or 'loop or run'} '{clip(name, 80)}'")
    if entry.kind == runs.KIND and entry.parent and "suite" not in entry.data:
        raise NotFound(f"{entry.id} is a round of {entry.parent}, and is shown there")
    if caller.role is Role.AGENT and entry.kind not in _SELF_CONTAINED:
        raise Forbidden(f"an agent's key can push a {entry.kind}, and it takes a viewer's to read it")
    return entry


@contextlib.contextmanager
def reading(*entries: Entry) -> Iterator[None]:
    """What was pushed may be half there, or anything at all. That is the sender's fault and not the server's."""
    try:
        yield
    except (Refusal, BrokenEnvironment):
        raise
    except InputError as error:
        raise NotFound(str(error)) from None
    except Exception as error:
        if not (pushed := [entry.id for entry in entries if "pushed" in entry.data]):
            raise
        logging.getLogger(__name__).info("cannot show %s", pushed, exc_info=error)
        raise Refusal(f"{' or '.join(pushed)} cannot be shown: it was pushed incomplete or damaged") from None


def rows(caller: Caller, entries: Sequence[Entry]) -> list[View]:
    """For lists. Nothing here takes longer for a larger run. Scores are alike only where `cases` is the same."""
    summaries = caller.ledger.last_events([entry.id for entry in entries if entry.kind == runs.KIND], "summary")

    def row(entry: Entry) -> View:
        data, summary = entry.data, summaries.get(entry.id)
        score = _field(summary and summary.data, "score")
        named = _field(data.get("suite"), "name") or data.get("task")
        return {
            "id": entry.id,
            "kind": entry.kind,
            "state": caller.home.state_of(entry),
            "origin": origin(entry),
            "title": clip(named.strip().partition("\n")[0], 120) if isinstance(named, str) else entry.subject,
            "label": data["label"] if isinstance(data.get("label"), str) else None,
            "project": entry.project,
            "subject": entry.subject,
            "taskId": task_of(entry),
            "cases": f"{data.get('version')}:{data.get('selected')}" if entry.kind == runs.KIND else None,
            "score": score if isinstance(score, int | float) and 0 <= score <= 1 else None,
            "scoreOnFrozenCases": _without_added_cases(entry),
            "started": moment(entry.started),
            "by": data["pushed"]["by"] if "pushed" in data else data.get("by"),
        }

    return [row(entry) for entry in entries if may_see(caller, entry)]


def _without_added_cases(entry: Entry) -> float | None:
    """From 0 to 1, for a report whose score was moved by cases that an agent added."""
    report = entry.data["report"] if reports.is_report(entry) else {}
    frozen = report.get("scoreOnFrozenCases")
    return None if frozen is None or frozen == report["score"] else round(frozen / 100, 4)


def _field(value: object, name: str) -> object:
    return value.get(name) if isinstance(value, dict) else None


def task_of(entry: Entry) -> str | None:
    """A project is a folder's path, or a task's id."""
    return None if entry.project.startswith("/") else entry.project


def list_work(
    caller: Caller, kind: Kind | None = None, task_id: str | None = None, limit: Limit = PAGE, after: Cursor = None
) -> View:
    """Loops, checks, runs and reports, newest first. An agent sees only reports, and what it pushed itself."""
    filters: View = {"kind": kind or KINDS, **({"project": task_id} if task_id else {})}
    found = caller.entries_after(after, limit + 1, **filters)
    return {"items": rows(caller, found[:limit]), "next": found[limit - 1].id if len(found) > limit else None}


def pushed_to(caller: Caller, task_id: str) -> list[View]:
    """A task's latest runs, then its other work. No number of reports can crowd them out."""
    run_states = (*WHOLE, "stopped", RUNNING, INTERRUPTED)
    measured = caller.ledger.entries(project=task_id, kind=runs.KIND, state=run_states, limit=PAGE)
    others = caller.ledger.entries(project=task_id, kind=[kind for kind in KINDS if kind != runs.KIND], limit=PAGE)
    return rows(caller, measured + others)


def get_work(caller: Caller, work_id: str) -> View:
    """A loop, a check, an improvement or a run's figures, as `trueloop show --json` gives them."""
    entry = find(caller, work_id)
    with reading(entry):
        return {**_view(caller, entry), "origin": origin(entry)}


def _view(caller: Caller, entry: Entry) -> View:
    if entry.kind == runs.KIND:
        return runs.StoredRun(caller.home, entry).overview()
    if entry.kind == "check":
        return views.check_view(caller.home, entry)
    if entry.kind == "draft":
        return dict(stored.dump(draft_report(caller.home, entry)))
    if entry.kind == "improve":
        return dict(stored.dump(campaign_report(caller.home, entry)))
    return dict(stored.dump(handoff(caller.home, entry, diff=True)))


def get_round(caller: Caller, work_id: str, number: int) -> View:
    """One round of a loop, with its brief, transcript and diff."""
    entry = find(caller, work_id)
    with reading(entry):
        return views.round_in_full(caller.home, entry, str(number))


def list_results(
    caller: Caller,
    work_id: str,
    status: Filter | None = None,
    family: str = "",
    search: str = "",
    limit: Limit = PAGE,
    after: Cursor = None,
) -> View:
    """A run's results. The status `short` is any but passed, and `search` looks in the cases' ids."""
    entry = find(caller, work_id)
    statuses = _SHORT if status == "short" else [status] if status else []
    found = caller.ledger.result_page(
        entry.id, limit + 1, after=serial_of(after), statuses=statuses, family=family, text=search
    )

    def view(numbered: tuple[int, Result]) -> View:
        result = numbered[1]
        return {"id": result.case, "family": result.family, "weight": result.weight, **runs.trial_view(result)}

    return paged(found, limit, view, lambda numbered: numbered[0])


def get_case(caller: Caller, work_id: str, case_id: str) -> View:
    """One case of a run, with each trial's evidence and trace."""
    entry = find(caller, work_id, runs.KIND)
    with reading(entry):
        return runs.StoredRun(caller.home, entry).case(case_id)

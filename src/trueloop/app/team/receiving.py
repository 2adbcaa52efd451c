"""Taking in work that was done elsewhere. It is only ever stored and shown."""

import dataclasses
from datetime import UTC, datetime

from trueloop.app.team import findings, reports, work
from trueloop.app.team.answers import Conflict, Refusal, View
from trueloop.app.team.caller import Caller, needs
from trueloop.app.team.casebook import TASK
from trueloop.core.pushed import Id, Push, PushedResult
from trueloop.core.results import Evidence, Result, Usage
from trueloop.core.team import Role
from trueloop.ledger import RUNNING, Entry, Event


@needs(Role.AGENT)
def get_pushed(caller: Caller, work_id: Id) -> View:
    """How much of a loop or a run is here already."""
    entry = _own(caller, work_id)
    events, results = caller.ledger.extent(work_id)
    known = {"state": entry and entry.state, "taskId": entry and work.task_of(entry)}
    return {**known, "events": events, "results": results, "workspace": caller.workspace}


@needs(Role.AGENT)
def push(caller: Caller, work_id: Id, piece: Push) -> View:
    """What `trueloop push` calls. Rows that are here already stay as they are."""
    if piece.kind not in work.PUSHED or not work_id.startswith(f"{piece.kind}-") or piece.state == reports.REPORTED:
        raise Refusal(f"only these can be pushed, under their own ids: {', '.join(work.PUSHED)}")
    ledger = caller.ledger
    events = [each for each in piece.events if caller.reviews or each.kind != findings.MARK]
    with ledger.atomically(work_id):
        known = _own(caller, work_id) or _begin(caller, work_id, piece)
        ledger.record(work_id, map(_result, piece.results))
        ledger.extend(work_id, (Event(each.kind, each.key, _moment(each.at), each.data) for each in events))
        if piece.state != known.state:
            ledger.set_state(work_id, piece.state, at=_moment(piece.ended) if piece.ended else None)
    return {"id": work_id, "origin": work.origin(known)}


def _own(caller: Caller, name: str) -> Entry | None:
    """Reviewers' keys may continue each other's pushes. An agent's adds only to its own."""
    entry = caller.ledger.find(name)
    pushed = entry and entry.data.get("pushed")
    if entry and not (pushed and (pushed["key"] == caller.key or (caller.reviews and pushed["role"] == caller.role))):
        raise Conflict(f"{name} is here already, from another key")
    return entry


def _begin(caller: Caller, name: str, piece: Push) -> Entry:
    if piece.parent and not _own(caller, piece.parent):
        raise Refusal(f"parent: push {piece.parent} first")
    data = {**piece.data, "pushed": {"by": caller.name, "key": caller.key, "role": caller.role.value}}
    entry = Entry(
        name, piece.kind, RUNNING, piece.project, piece.subject, piece.parent, _moment(piece.started), None, data
    )
    if (task := work.task_of(entry)) is not None:
        caller.require(Role.REVIEWER)  # An agent's word on a task is a report, with evidence for every case.
        caller.entry(task, TASK)
    elif not caller.reviews:  # Trends and registries go by project, and an agent's word must not enter another's.
        entry = dataclasses.replace(entry, project=f"/{caller.key}{entry.project}")
    caller.ledger.add([entry])
    if not piece.parent:
        caller.audit("work pushed", name, piece.subject)
    return entry


def _result(sent: PushedResult) -> Result:
    evidence = tuple(Evidence(*each) for each in sent.evidence)
    return Result(**{**dict(sent), "evidence": evidence, "usage": Usage(*sent.usage)})


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)

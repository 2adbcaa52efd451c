"""Taking in work that was done elsewhere. It is only ever stored and shown."""

import dataclasses
import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from trueloop.core import stored
from trueloop.core.results import Evidence, Result, Usage
from trueloop.core.text import listed
from trueloop.evals.records import RUN
from trueloop.evals.spec.suite import Case
from trueloop.evals.usecases import runs
from trueloop.ledger import RUNNING, Entry, Event, Ledger
from trueloop.team.pushed import AlreadyPushed, Id, Push, PushedResult, PushReceipt
from trueloop.team.records import HEARD, REVIEWERS_EVENTS, WORK_DECISION, Pusher, pusher_of
from trueloop.team.replayable import DESCRIBED
from trueloop.team.specs import Role
from trueloop.team.usecases import reports, work
from trueloop.team.usecases.answers import Forbidden, Refusal, RequestConflict
from trueloop.team.usecases.caller import Caller, needs
from trueloop.team.usecases.casebook import Casebook


@needs(Role.AGENT)
def get_pushed(caller: Caller, work_id: Id) -> AlreadyPushed:
    """How much of a loop or a run is here already."""
    entry = _own(caller, work_id)
    events = [event for event in caller.ledger.events(work_id) if event.kind != HEARD.name]
    return AlreadyPushed(
        state=entry.state if entry else None,
        task_id=work.task_of(entry) if entry else None,
        events=len(events),
        results=caller.ledger.extent(work_id)[1],
        event_keys=[(event.kind, event.key) for event in events],
        workspace=caller.workspace,
        role=caller.role.value,
        decisions=caller.ledger.read(work_id, WORK_DECISION),
    )


@needs(Role.AGENT)
def push(caller: Caller, work_id: Id, piece: Push) -> PushReceipt:
    """What `trueloop push` calls. A row may be sent again, but not changed."""
    if piece.kind not in work.PUSHED or not work_id.startswith(f"{piece.kind}-") or piece.state == reports.REPORTED:
        raise Refusal(f"only these can be pushed, under their own ids: {', '.join(work.PUSHED)}")
    ledger = caller.ledger
    events = [Event(each.kind, each.key, _moment(each.at), each.data) for each in piece.events]
    results = list(map(_result, piece.results))
    if not caller.reviews and any(event.kind in REVIEWERS_EVENTS for event in events):
        raise Forbidden("marks, labels and decisions are a reviewer's, and need a reviewer's key")
    with ledger.atomically(work_id):
        known = _own(caller, work_id) or _begin(caller, work_id, piece)
        if not _is_the_same(known, piece):
            raise RequestConflict(f"{work_id} is here already, as other work; what was pushed is never changed")
        if changed := list(_keep(ledger, work_id, events, results)):
            raise RequestConflict(f"{work_id} has {listed(changed)} already, with other content; nothing was changed")
        if piece.state == RUNNING and not piece.parent:
            ledger.write(work_id, HEARD, caller.name, key=str(int(time.time() // work.HEARD_EVERY)))
        if piece.state != known.state:
            ledger.set_state(work_id, piece.state, at=_moment(piece.ended) if piece.ended else None)
    return PushReceipt(work_id, work.origin(known))


def _is_the_same(known: Entry, piece: Push) -> bool:
    """Whether a piece is of the known work. It may name the work's folder although the first piece named a task."""
    placed = piece.project.startswith("/") or piece.project == known.project
    data = {**piece.data, "pushed": known.data["pushed"]}
    return placed and (piece.subject, piece.parent, data) == (known.subject, known.parent, known.data)


def _keep(ledger: Ledger, name: str, events: list[Event], results: list[Result]) -> Iterator[str]:
    """Add the rows, and name each that was dropped because the ledger holds it with other content."""
    before = ledger.extent(name)
    ledger.extend(name, events)
    ledger.record(name, results)
    after = ledger.extent(name)
    if after[0] - before[0] < len(events):
        held = {(event.kind, event.key): event.data for event in ledger.events(name)}
        yield from (f"the event {each.kind}" for each in events if held[each.kind, each.key] != each.data)
    if after[1] - before[1] < len(results):
        yield from (f"the case {r.case}" for r in results if r not in ledger.results(name, case=r.case))


def _own(caller: Caller, name: str) -> Entry | None:
    """The entry, if the caller may add to it. Reviewers may continue each other's pushes, and an agent only its own."""
    entry = caller.ledger.find(name)
    if entry is None:
        return None
    pusher = pusher_of(entry)
    if pusher and (pusher.key == caller.key or (caller.reviews and pusher.role == Role.REVIEWER)):
        return entry
    raise RequestConflict(f"{name} is here already, from another key")


def _begin(caller: Caller, name: str, piece: Push) -> Entry:
    if piece.parent and not _own(caller, piece.parent):
        raise Refusal(f"parent: push {piece.parent} first")
    data = {**piece.data, "pushed": stored.dump(Pusher(caller.name, caller.key, caller.role.value))}
    entry = Entry(
        name, piece.kind, RUNNING, piece.project, piece.subject, piece.parent, _moment(piece.started), None, data
    )
    task = work.task_of(entry)
    if task is not None:
        caller.require(Role.REVIEWER)  # An agent has to send a report, with evidence for every case.
        book = Casebook(caller, task)
        if entry.kind == RUN.name and not entry.parent:
            _require_its_cases(caller, book, entry)
    elif not caller.reviews:  # Trends go by project, so an agent's work gets a project of its own.
        entry = dataclasses.replace(entry, project=f"/{caller.key}{entry.project}")
    caller.ledger.add([entry])
    if not piece.parent:
        caller.audit("work pushed", name, piece.subject)
    return entry


def _require_its_cases(caller: Caller, book: Casebook, run: Entry) -> None:
    """Refuse a run that is not of the task's cases.

    Steps may be reworded for a target. Cases that an agent added may be left out, or it could block any measurement.
    """
    with work.reading(run):
        cases = runs.StoredRun(caller.home, run).suite_version.cases
        documents = {name: cases.document(name) for name in cases}
        ran = {name: (_expected_in(each), each.get("weight", 1)) for name, each in documents.items()}
        scorers = {name: cases[name].score for name in cases}
    current = book.current()
    wanted = {each.case.case_id: (each.case.expected, each.case.weight) for each in current}
    faults = {
        "it lacks": [each.case.case_id for each in current if each.case.case_id not in ran and not each.late],
        "the task has no": [name for name in ran if name not in wanted],
        "`expected` or `weight` differs in": [name for name in ran if ran[name] != wanted.get(name, ran[name])],
        "`score` differs in": [
            case.case_id
            for case in (each.case for each in current if each.case.score and each.case.case_id in ran)
            if scorers[case.case_id] != Case.model_validate({"score": case.score}).score
        ],
    }
    if found := [f"{fault} {listed(names)}" for fault, names in faults.items() if names]:
        raise RequestConflict(
            f"{run.id} did not run this task's cases: {'; '.join(found)}. `trueloop pull` fetches them"
        )


def _expected_in(case: Mapping[str, Any]) -> Any:
    return case.get("expected", case.get("vars", {}).get(DESCRIBED, ""))


def _result(sent: PushedResult) -> Result:
    evidence = tuple(Evidence(*each) for each in sent.evidence)
    return Result(**{**dict(sent), "evidence": evidence, "usage": Usage(*sent.usage)})


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)

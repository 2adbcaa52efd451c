"""Starting, resuming and closing a contract loop."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from trueloop.agents import Agent
from trueloop.agents.loop import delivering
from trueloop.agents.loop.budget import Turns, refuse_uncountable
from trueloop.agents.loop.delivering import Start
from trueloop.agents.loop.ending import Close, Ending, Outcome
from trueloop.agents.loop.engine import Loop
from trueloop.agents.loop.spec import Stop
from trueloop.contracts.gate import Judge
from trueloop.contracts.gate.change import Change
from trueloop.contracts.loop import brief, stopping
from trueloop.contracts.loop.advisers import Adviser
from trueloop.contracts.loop.history import Footing, History, Round
from trueloop.contracts.loop.policy import MeetContract, Options
from trueloop.contracts.usecases import freeze, unsaved_work
from trueloop.contracts.usecases.freeze import Freeze
from trueloop.contracts.usecases.sources import Source
from trueloop.contracts.usecases.waivers import waivers
from trueloop.core import specs, stored
from trueloop.core.errors import InputError
from trueloop.core.text import clip, listed
from trueloop.core.verdict import Verdict
from trueloop.ledger import RUNNING, Busy, Entry
from trueloop.workcopy.git import Conflict
from trueloop.workcopy.work_copies import Workshop

_LOOPS_REMEMBERED = 5


class Watcher:
    """Hears how a loop is going. This one says nothing."""

    def doing(self, what: str) -> None: ...

    def warn(self, message: str) -> None: ...

    def began(self, entry: Entry, footing: Footing) -> None: ...

    def played(self, round_: Round) -> None: ...

    def settled(self, feature: str, state: str, why: str) -> None: ...


@dataclass(frozen=True)
class Request:
    agents: Sequence[Agent]
    """One for each attempt in a round."""
    limits: Mapping[str, Any] = field(default_factory=dict)
    """Keys of `stop`, over the contract's."""
    supervisor: Agent | None = None
    reviewer: Agent | None = None
    promise: str | None = None
    allow_green: bool = False
    in_plan: bool = False
    """Work that is done then arrives on the plan's branch, and needs none of its own."""
    watcher: Watcher = field(default_factory=Watcher)

    def stop(self, given: Stop) -> Stop:
        stop = specs.validate(Stop, {**given.model_dump(), **self.limits}, "limits")
        refuse_uncountable(stop, [*self.agents, *filter(None, (self.supervisor, self.reviewer))])
        return stop


def start(workshop: Workshop, source: Source, request: Request) -> Entry:
    """Freeze if that was never done, and loop to the end."""
    with alone(workshop, source.subject):
        found = freeze.find(workshop, source.subject) if source.file else None
        request.stop((found.frozen.contract if found else source.read()).stop)
        if not found:
            request.watcher.doing("freezing the contract, with a baseline run")
            terms = freeze.terms_of(workshop, source.read(), source.path)
            found = freeze.measure(workshop, source.subject, terms)
            _refuse_green(found, request)  # Before it is kept, so that adding a test is all the user has to do.
            found = freeze.keep(workshop, source.subject, found)
            for warning in found.warnings:
                request.watcher.warn(warning)
        _refuse_green(found, request)
        if note := freeze.drift(source, found.frozen):
            request.watcher.warn(note)
        return begin(workshop, source.subject, found, Start.now(workshop), request)


def begin(
    workshop: Workshop,
    subject: str,
    found: Freeze,
    at: Start,
    request: Request,
    *,
    announce: Callable[[Entry], None] = lambda _: None,
) -> Entry:
    contract = found.frozen.contract
    request.watcher.doing("checking where the work starts")
    footing = lay_footing(workshop, subject, found, at)
    entry = workshop.ledger.begin("loop", workshop.project, subject, {"contract": contract.id, "task": contract.task})
    with workshop.home.claim(entry.id):
        announce(entry)
        workshop.ledger.append(entry.id, "footing", stored.dump(footing))
        return _run(workshop, entry, History(footing, request.stop(contract.stop)), request)


def unfinished(workshop: Workshop, subject: str | None, kind: str = "loop") -> Entry:
    """The last loop on that contract, or on any in the project, unless it is done."""
    where: dict[str, Any] = {"subject": subject} if subject else {}
    last = workshop.ledger.entries(kind=kind, project=workshop.project, limit=1, **where)
    if not last or last[0].state == Outcome.DONE:
        cause = f"the last one, {last[0].id}, is done" if last else "none was started"
        raise InputError(f"no loop to resume{f' on {subject}' if subject else ''}: {cause}")
    return last[0]


def resume(workshop: Workshop, entry: Entry, request: Request) -> Entry:
    """Go on from the last finished round, under the latest version of the contract and its waivers."""
    with alone(workshop, entry.subject), workshop.home.claim(entry.id):
        found = freeze.find(workshop, entry.subject)
        assert found, "a loop's contract is frozen before the loop begins"
        history = History.load(workshop.ledger, entry.id)
        renewed = history is None or history.footing.version != found.frozen.version
        stop = request.stop(found.frozen.contract.stop if history is None or renewed else history.stop)
        if history is None or renewed or set(history.footing.waived) != set(waivers(workshop, entry.subject)):
            request.watcher.doing("checking the work so far")
            footing = lay_footing(workshop, entry.subject, found, _carried_over(workshop, history, renewed))
            footing = dataclasses.replace(footing, after=len(history.rounds) if history else 0)
            workshop.ledger.append(entry.id, "footing", stored.dump(footing))
            history = dataclasses.replace(history, footing=footing) if history else History(footing, stop)
        workshop.ledger.set_state(entry.id, RUNNING)
        return _run(workshop, entry, dataclasses.replace(history, stop=stop), request)


def lay_footing(workshop: Workshop, subject: str, found: Freeze, at: Start) -> Footing:
    frozen, waived = found.frozen, tuple(waivers(workshop, subject))
    freeze.require_isolation(workshop, frozen.contract)
    judge = Judge(workshop, frozen, waived)
    users_own = at.tip if frozen.terms.after_others else at.snapshot
    if trespasses := Change(judge.bench, users_own).trespasses():
        problems = listed([": ".join(filter(None, (reason.path, reason.message))) for reason in trespasses], 3)
        raise InputError(f"your files no longer fit the frozen contract: {problems}. If so meant, run `freeze --again`")
    judgement, run = found.judgement, frozen.baseline
    if workshop.store.edits(frozen.terms.snapshot, at.tip) or not judgement.failing:
        judged = judge.judge(at.tip, since=frozen.work_starts_at(at.snapshot))
        judgement = judged.judgement
        run = freeze.record(workshop, "run", subject, judged, state=judgement.verdict, parent=frozen.baseline)
    judgement = dataclasses.replace(judgement, snapshot=at.tip)
    return Footing(frozen.version, at.origin, at.snapshot, judgement, run, at.earlier, waived=waived)


@contextlib.contextmanager
def alone(workshop: Workshop, subject: str) -> Iterator[None]:
    with contextlib.ExitStack() as held:
        try:
            held.enter_context(workshop.home.claim(f"loop on {subject} in {workshop.project}"))
        except Busy:
            running = workshop.ledger.entries(project=workshop.project, subject=subject, state=RUNNING, limit=1)
            which = f"; `trueloop wait {running[0].id}` waits for it" if running else ""
            raise InputError(f"another loop is already running on {subject}{which}") from None
        yield


def steps(history: History) -> list[tuple[str, str]]:
    """Snapshots and commit messages, from the user's files to the best round."""
    best = history.best
    rounds = [r for r in history.standing if isinstance(best, Round) and r.number <= best.number]
    return [*history.footing.earlier, *((r.attempt.snapshot, _commit_message(r)) for r in rounds)]


def _refuse_green(found: Freeze, request: Request) -> None:
    if not found.frozen.red and not request.allow_green:
        raise InputError(
            "nothing was red at the freeze, so doing nothing would pass; add a test that fails today"
            f"{' and run `freeze --again`' if found.frozen.version else ''}, or give --allow-green"
        )


def _carried_over(workshop: Workshop, history: History | None, renewed: bool) -> Start:
    if history is None:
        return Start.now(workshop)
    footing = history.footing
    if not renewed:
        return Start(footing.origin, footing.start, tuple(steps(history)))
    now = Start.now(workshop)
    try:
        merged = workshop.store.merge(footing.start, now.snapshot, history.best.judgement.snapshot)
    except Conflict as conflict:
        raise InputError(f"your changes and the loop's work so far have a {conflict}; start a new loop") from None
    return dataclasses.replace(now, earlier=((merged, "Work from before the contract was frozen again"),))


def _run(workshop: Workshop, entry: Entry, history: History, request: Request) -> Entry:
    ledger, watcher = workshop.ledger, request.watcher
    ledger.append(entry.id, "limits", stored.dump(history.stop))
    found = freeze.find(workshop, entry.subject, history.footing.version)
    assert found, "versions are never removed"
    # Tests that the user has added since the freeze are no more the agent's to weaken than the frozen ones.
    terms = dataclasses.replace(found.frozen.terms, start=found.frozen.terms.start or history.footing.start)
    judge = Judge(workshop, dataclasses.replace(found.frozen, terms=terms), history.footing.waived)
    turns = Turns(ledger, entry.id, history.stop, watcher.doing)
    options = Options(
        supervisor=Adviser(request.supervisor, judge, turns) if request.supervisor else None,
        reviewer=Adviser(request.reviewer, judge, turns) if request.reviewer else None,
        promise=request.promise,
        lessons=list(_lessons(workshop, entry)),
        on_judging=lambda number: watcher.doing(f"round {number}: checking"),
        on_round=watcher.played,
    )
    if options.reviewer and history.latest is history.footing and found.frozen.has_own_red:
        reviewed = options.reviewer.review(history.footing.judgement, len(history.rounds) + 1)
        history.footing = dataclasses.replace(history.footing, judgement=reviewed)
        ledger.append(entry.id, "footing", stored.dump(history.footing))
    watcher.began(entry, history.footing)
    workshop.sweep()
    ending = Loop(workshop, entry.id, request.agents, turns, watcher.doing).run(
        MeetContract(judge, entry.id, history, options)
    )
    closing = closed(history, ending)
    worked = history.rounds or ending.outcome is not Outcome.AGENT_FAILED
    if worked and not (request.in_plan and ending.outcome is Outcome.DONE):
        closing = _delivered(judge, entry, history, closing)
    record_close(workshop, entry, history, closing)
    return ledger.entry(entry.id)


def _delivered(judge: Judge, entry: Entry, history: History, closing: Close) -> Close:
    workshop, footing, best = judge.workshop, history.footing, history.best.judgement
    at = Start(footing.origin, footing.start, tuple(steps(history)))
    name = delivering.branch_name(workshop, judge.frozen.contract.id, entry.id)
    closing = dataclasses.replace(closing, tests=unsaved_work.frozen_tests(judge.frozen.terms, footing.origin))
    closing = delivering.deliver(workshop, closing, name, at, history.closes)
    if best.verdict is Verdict.NOT_DONE:
        return closing
    return dataclasses.replace(closing, needs=unsaved_work.unsaved_work_needed(closing, at, judge, best))


def closed(history: History, ending: Ending) -> Close:
    """A loop that gives up while its best round is only in doubt is for a person to review."""
    gave_up = ending.outcome not in (Outcome.DONE, Outcome.CONFLICT, Outcome.AGENT_FAILED)
    in_doubt = gave_up and history.best.judgement.verdict is Verdict.REVIEW
    return Close(stopping.NEEDS_REVIEW if in_doubt else ending, len(history.rounds))


def record_close(workshop: Workshop, entry: Entry, history: History, closing: Close) -> None:
    lessons = [*brief.notes(history.rounds)[:3], *brief.failed_approaches(history.rounds)[:3]]
    workshop.ledger.append(entry.id, "lessons", lessons)
    workshop.ledger.append(entry.id, "close", stored.dump(closing))
    workshop.ledger.set_state(entry.id, closing.ending.outcome)


def _lessons(workshop: Workshop, entry: Entry) -> Iterator[str]:
    """Those on the same contract first."""
    earlier = workshop.ledger.entries(kind="loop", project=workshop.project, limit=4 * _LOOPS_REMEMBERED)
    others = sorted((e for e in earlier if e.id != entry.id), key=lambda other: other.subject != entry.subject)
    for other in others[:_LOOPS_REMEMBERED]:
        for event in workshop.ledger.events(other.id, "lessons")[-1:]:
            yield from (f"{clip(other.data['contract'], 40)} ({other.state}): {lesson}" for lesson in event.data)


def _commit_message(round_: Round) -> str:
    judgement = round_.judgement
    facts = [f"{name}: {listed(cases)}" for name, cases in (("Fixed", round_.fixed), ("Broke", round_.broken)) if cases]
    title = f"Round {round_.number}: {judgement.passing} of {judgement.total} pass"
    return "\n".join((title, "", *facts, f"Verdict: {judgement.verdict}", f"Agent: {round_.attempt.agent}"))

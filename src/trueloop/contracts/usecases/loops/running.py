"""Starting or resuming a contract loop, and playing it to its end."""

import dataclasses
import functools
import getpass
from collections.abc import Callable
from dataclasses import dataclass

from trueloop.agents.loop.budget import Budget
from trueloop.agents.loop.delivering import StartingFiles
from trueloop.agents.loop.ending import Close, Decided, LoopOutcome
from trueloop.agents.loop.engine import Loop
from trueloop.contracts.gate import FrozenContract, Judge, Proving
from trueloop.contracts.gate.baseline import NOTHING_RED
from trueloop.contracts.gate.records import Freeze
from trueloop.contracts.loop.advisers import Adviser
from trueloop.contracts.loop.history import (
    ANSWERED,
    LOOP,
    LOOP_LIMITS,
    LOOP_START,
    ROUND,
    Answer,
    LoopHistory,
    LoopStart,
    LoopTask,
)
from trueloop.contracts.loop.plan_history import is_feature
from trueloop.contracts.loop.policy import MeetContract, RoundOptions
from trueloop.contracts.usecases import freeze, waivers
from trueloop.contracts.usecases.loops import closing
from trueloop.contracts.usecases.loops.request import LoopRequest
from trueloop.contracts.usecases.loops.restarting import restart
from trueloop.contracts.usecases.loops.starting_point import (
    frozen_version,
    judge_start,
    starting_at,
    with_tests_editable,
)
from trueloop.contracts.usecases.sources import ContractSource
from trueloop.core.errors import InputError
from trueloop.ledger import Entry, Home, Ledger, Lifecycle
from trueloop.workcopy.work_copies import WorkCopies

_SEARCHED = 20


@dataclass(frozen=True)
class EndedLoop:
    entry: Entry
    history: LoopHistory


def start(home: Home, work_copies: WorkCopies, source: ContractSource, request: LoopRequest) -> EndedLoop:
    """Freeze the contract if that was never done, and loop on the user's files as they are now."""
    with Lifecycle(home, LOOP, work_copies.project, source.subject).alone():
        found = freeze.find(home, work_copies, source.subject) if source.file else None
        contract = found.frozen.contract if found else source.read()
        request.limits_over(contract.stop)  # Bad limits are refused before the baseline is run.
        found = found or _freeze(home, work_copies, source, request)
        _refuse_green(found, request)
        if note := freeze.drift(source, found.frozen):
            request.listener.warn(note)
        return begin(home, work_copies, source.subject, found, StartingFiles.now(work_copies), request)


def begin(
    home: Home,
    work_copies: WorkCopies,
    subject: str,
    found: Freeze,
    files: StartingFiles,
    request: LoopRequest,
    *,
    announce: Callable[[Entry], None] = lambda _: None,
) -> EndedLoop:
    """Loop on a frozen contract from those files. `announce` is given the entry as soon as there is one."""
    contract = found.frozen.contract
    found = with_tests_editable(found) if request.edit_tests else found
    found = dataclasses.replace(found, frozen=found.frozen.asking(request.proving_for(contract)))
    request.listener.doing("checking where the work starts")
    loop_start = judge_start(home, work_copies, subject, found, files)
    lifecycle = Lifecycle(home, LOOP, work_copies.project, subject)
    with lifecycle.begin(LoopTask(contract.id, work_copies.secrets.without_keys(contract.task))) as entry:
        announce(entry)
        home.ledger.write(entry.id, LOOP_START, loop_start)
        history = LoopHistory(loop_start, request.limits_over(contract.stop))
        history = _play(home, work_copies, entry, found.frozen, history, request)
        return EndedLoop(lifecycle.finish(entry, history.closes[-1].ending.outcome), history)


def meant_by_resume(home: Home, work_copies: WorkCopies, default: ContractSource) -> str:
    """The contract that a bare `--resume` means.

    That of work which was sent back, or of an unfinished task in words, comes before a frozen trueloop.yaml.
    """
    recent = home.ledger.entries(kind=LOOP.name, project=work_copies.project, limit=_SEARCHED)
    task = freeze.last_task_loop(home, work_copies)
    if sent_back := next((each for each in recent if each.state == Decided.SENT_BACK and not is_feature(each)), None):
        return sent_back.subject
    if task and closing.can_go_on(home.ledger, task):
        return task.subject
    if default.file and default.file.exists() and freeze.find(home, work_copies, default.subject):
        return default.subject
    return recent[0].subject if recent else default.subject


def resume(
    home: Home,
    work_copies: WorkCopies,
    subject: str,
    request: LoopRequest,
    entry: Entry | None = None,
    files: StartingFiles | None = None,
) -> EndedLoop:
    """Go on from the last finished round of `entry`, or else of the contract's loop that was sent back or is last.

    From here on, the latest version of the contract and its waivers hold. `files` are by default the user's.
    """
    lifecycle = Lifecycle(home, LOOP, work_copies.project, subject)
    with lifecycle.alone():
        sent_back = (each for each in lifecycle.entries(limit=_SEARCHED) if each.state == Decided.SENT_BACK)
        entry = entry or next(sent_back, None) or lifecycle.to_resume(functools.partial(closing.can_go_on, home.ledger))
        with lifecycle.resume(entry):
            found = frozen_version(home, work_copies, subject)
            before = home.ledger.read_last(entry.id, LOOP_START)
            found = with_tests_editable(found) if request.edit_tests or (before and before.edit_tests) else found
            found = dataclasses.replace(found, frozen=found.frozen.asking(_proving_on_resume(found, before, request)))
            if request.answer:
                _record_answer(home.ledger, entry, work_copies.secrets.without_keys(request.answer))
            history = _history_to_resume(home, work_copies, entry, found, request, files)
            history = _play(home, work_copies, entry, found.frozen, history, request)
            entry = lifecycle.finish(entry, history.closes[-1].ending.outcome)
    return EndedLoop(entry, history)


def _proving_on_resume(found: Freeze, before: LoopStart | None, request: LoopRequest) -> Proving:
    """A loop that began with proof goes on with it, whether or not the flag is given again."""
    if not before or before.proving is Proving.NOTHING:
        return request.proving_for(found.frozen.contract)
    return Proving.REFACTORING if request.allow_green else before.proving


def _freeze(home: Home, work_copies: WorkCopies, source: ContractSource, request: LoopRequest) -> Freeze:
    request.listener.doing("freezing the contract, with a baseline run")
    terms = freeze.terms_of(home, work_copies, source.read(), source.path)
    measured = freeze.measure(home, work_copies, source.subject, terms)
    _refuse_green(measured, request)  # Before it is kept, so that adding a test is all the user has to do.
    kept = freeze.keep(home, work_copies, source.subject, measured)
    for warning in kept.warnings:
        if warning != NOTHING_RED:  # The person has said how the loop is to go on from there.
            request.listener.warn(warning)
    return kept


def _refuse_green(found: Freeze, request: LoopRequest) -> None:
    if not (found.frozen.red or request.brings_tests(found.frozen) or request.allow_green):
        raise InputError(
            "nothing was red at the freeze, so doing nothing would pass; add a test that fails today"
            f"{' and run `freeze --again`' if found.frozen.version else ''}, "
            "have `trueloop draft` write one, give --prove so that the agent does, or give --allow-green"
        )


def _record_answer(ledger: Ledger, loop: Entry, text: str) -> None:
    rounds = ledger.read(loop.id, ROUND)
    question = rounds[-1].attempt.question or rounds[-1].attempt.conflict if rounds else ""
    ledger.write(loop.id, ANSWERED, Answer(question, text, getpass.getuser(), after=len(rounds)))


def _history_to_resume(
    home: Home, work_copies: WorkCopies, entry: Entry, found: Freeze, request: LoopRequest, files: StartingFiles | None
) -> LoopHistory:
    """The loop's history, with a new start if a person has changed what it is judged by, or sent it back."""
    ledger, frozen = home.ledger, found.frozen
    history = LoopHistory.load(ledger, entry.id)
    if history and history.loop_start.version == frozen.version:
        stop = request.limits_over(history.stop)
        same_waivers = set(history.loop_start.waived) == set(waivers.waivers(ledger, entry.project, entry.subject))
        start, terms = history.loop_start, frozen.terms
        if (
            same_waivers
            and (start.edit_tests, start.proving) == (terms.edit_tests, terms.proving)
            and not history.is_sent_back
        ):
            return dataclasses.replace(history, stop=stop)
    else:
        stop = request.limits_over(frozen.contract.stop)
    request.listener.doing("checking the work so far")
    files = files or StartingFiles.now(work_copies)
    if history is None:
        loop_start = judge_start(home, work_copies, entry.subject, found, files)
        history = LoopHistory(loop_start, stop)
    else:
        loop_start = restart(home, work_copies, entry.subject, found, history, files)
        earlier = (*history.earlier_starts, history.loop_start)
        history = dataclasses.replace(history, loop_start=loop_start, stop=stop, earlier_starts=earlier)
    ledger.write(entry.id, LOOP_START, loop_start)
    return history


def _play(
    home: Home,
    work_copies: WorkCopies,
    entry: Entry,
    frozen: FrozenContract,
    history: LoopHistory,
    request: LoopRequest,
) -> LoopHistory:
    """Play rounds until there is a reason to stop, and deliver the work. Returns the history, with its new close."""
    ledger, listener = home.ledger, request.listener
    ledger.write(entry.id, LOOP_LIMITS, history.stop)
    waivers.record_on(ledger, entry)
    judge = Judge(ledger, work_copies, starting_at(frozen, history.loop_start.start), history.loop_start.waived)
    budget = Budget(ledger, entry.id, history.stop, listener.doing)
    options = RoundOptions(
        supervisor=Adviser(request.supervisor, work_copies, judge, budget) if request.supervisor else None,
        reviewer=Adviser(request.reviewer, work_copies, judge, budget) if request.reviewer else None,
        promise=request.promise,
        lessons=list(closing.lessons_for(ledger, entry)),
        on_judging=lambda number: listener.doing(f"round {number}: checking"),
        on_round=listener.played,
    )
    if options.reviewer and history.latest is history.loop_start and (frozen.has_own_red or history.best_round):
        history = _with_start_reviewed(history, judge, options.reviewer)
        ledger.write(entry.id, LOOP_START, history.loop_start)
    listener.began(entry.id, LOOP.load(entry.data).task, history.loop_start)
    work_copies.sweep()

    policy = MeetContract(home, work_copies, judge, entry.id, history, options)
    reason = Loop(ledger, work_copies, entry.id, request.agents, budget, listener.doing).run(policy)

    history = policy.history
    close = closing.close_for(history, policy.unless_done_before(reason))
    if _needs_branch(history, close, request):
        close = closing.deliver(home, work_copies, judge, entry, history, close)
    closing.record_close(ledger, entry.id, history, close)
    return dataclasses.replace(history, closes=(*history.closes, close))


def _with_start_reviewed(history: LoopHistory, judge: Judge, reviewer: Adviser) -> LoopHistory:
    """Files that already pass would end the loop before any round, so the reviewer has to see them first."""
    review = functools.partial(reviewer.review, number=len(history.rounds) + 1)
    start = dataclasses.replace(history.loop_start, judgement=judge.reviewed(history.loop_start.judgement, review))
    return dataclasses.replace(history, loop_start=start)


def _needs_branch(history: LoopHistory, close: Close, request: LoopRequest) -> bool:
    if close.ending.outcome is LoopOutcome.AGENT_FAILED:
        return bool(history.rounds)
    return not (request.in_plan and close.ending.outcome is LoopOutcome.DONE)

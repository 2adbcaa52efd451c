"""Starting or resuming a plan, and putting its finished features on a branch."""

import dataclasses
import functools
from pathlib import Path

from trueloop.agents.loop import delivering
from trueloop.agents.loop.delivering import StartingFiles
from trueloop.agents.loop.ending import CLOSE, Close, LoopOutcome
from trueloop.contracts.gate import Judge, Judgement
from trueloop.contracts.loop.history import LoopHistory
from trueloop.contracts.loop.plan_history import (
    FEATURE_STATUS,
    FEATURE_TITLES,
    PLAN,
    PLAN_FILES,
    PLAN_LIMITS,
    PLAN_TIP,
    PlanStart,
    finished_loops,
    statuses,
)
from trueloop.contracts.reports.loop import plan_report
from trueloop.contracts.reports.loop_files import progress_markdown
from trueloop.contracts.spec.plan import DONE
from trueloop.contracts.usecases import acceptance_files
from trueloop.contracts.usecases.loops import closing, unsaved_work
from trueloop.contracts.usecases.loops.request import LoopRequest
from trueloop.contracts.usecases.loops.starting_point import frozen_version
from trueloop.contracts.usecases.plans import features
from trueloop.contracts.usecases.plans.features import Plan
from trueloop.contracts.usecases.plans.work import PlanWork
from trueloop.core.errors import InputError
from trueloop.ledger import Entry, Home, Ledger, Lifecycle
from trueloop.workcopy.git import Conflict
from trueloop.workcopy.work_copies import WorkCopies


def run(home: Home, work_copies: WorkCopies, file: Path, request: LoopRequest, *, resume: bool = False) -> Entry:
    """Work through the feature list, or the folder of contracts, at `file`."""
    plan = features.read(work_copies, file)
    for feature in plan.features:
        if feature.contract:
            request.limits_over(feature.contract.stop)  # Bad limits are refused before anything is spent.
    lifecycle = Lifecycle(home, PLAN, work_copies.project, plan.subject)
    with lifecycle.alone():
        if not resume:
            with lifecycle.begin(PlanStart(request.prove, request.allow_green, request.edit_tests)) as entry:
                return lifecycle.finish(entry, _work(home, work_copies, entry, plan, request))
        entry = lifecycle.to_resume(functools.partial(closing.can_go_on, home.ledger))
        with lifecycle.resume(entry):
            return lifecycle.finish(entry, _work(home, work_copies, entry, plan, request))


def _work(home: Home, work_copies: WorkCopies, entry: Entry, plan: Plan, request: LoopRequest) -> LoopOutcome:
    ledger = home.ledger
    files = _starting_files(ledger, work_copies, entry.id)
    limits = {**(ledger.read_last(entry.id, PLAN_LIMITS) or {}), **request.limits}
    ledger.write(entry.id, PLAN_LIMITS, limits)
    ledger.write(entry.id, FEATURE_TITLES, [(feature.id, feature.title) for feature in plan.features])
    began = PLAN.load(entry.data)
    request = dataclasses.replace(
        request,
        limits=limits,
        in_plan=True,
        prove=request.prove or began.prove,
        allow_green=request.allow_green or began.allow_green,
        edit_tests=request.edit_tests or began.edit_tests,
    )
    reason, files = PlanWork(home, work_copies, entry.id, plan, files, request).run()
    ledger.write(entry.id, CLOSE, _deliver(home, work_copies, entry, plan, files, Close(reason, 0)))
    return reason.outcome


def _starting_files(ledger: Ledger, work_copies: WorkCopies, plan: str) -> StartingFiles:
    """The user's files with the finished features on top. If the files have changed since, the two are merged."""
    now, before = StartingFiles.now(work_copies), _files_so_far(ledger, plan)
    if before:
        if not work_copies.store.edits(before.snapshot, now.snapshot):
            return before
        try:
            merged = work_copies.store.merge(before.snapshot, now.snapshot, before.tip)
        except Conflict as conflict:
            raise InputError(f"your changes and the finished features have a {conflict}; start anew") from None
        now = dataclasses.replace(now, earlier=((merged, "Features finished so far"),) if before.earlier else ())
    ledger.write(plan, PLAN_FILES, now)
    return now


def _files_so_far(ledger: Ledger, plan: str) -> StartingFiles | None:
    """The files that the plan last started from, with the features that it has finished since."""
    starts = ledger.read_timed(plan, PLAN_FILES)
    if not starts:
        return None
    began, files = starts[-1]
    steps = (step for at, status in ledger.read_timed(plan, FEATURE_STATUS) if at >= began for step in status.steps)
    return dataclasses.replace(files, earlier=(*files.earlier, *steps))


def _deliver(
    home: Home, work_copies: WorkCopies, entry: Entry, plan: Plan, files: StartingFiles, close: Close
) -> Close:
    """Put the finished features, if there are any, on a branch, with the plan's progress in a last commit."""
    ledger = home.ledger
    states = {name: status.state for name, status in statuses(ledger, entry.id).items()}
    if DONE not in states.values():
        return close
    progress = progress_markdown(plan_report(home, entry))
    tip = features.with_progress(work_copies, plan, files.snapshot, files.tip, states, progress)
    done = [ledger.entry(status.entry) for status in statuses(ledger, entry.id).values() if status.state == DONE]
    tip = acceptance_files.with_filled_in(home, work_copies, tip, done)
    finished = [_judge_and_verdict(home, work_copies, loop) for loop in finished_loops(ledger, entry.id)]
    tests = {path for judge, _ in finished for path in unsaved_work.frozen_tests(judge.frozen.terms, files.origin)}
    close = delivering.deliver(
        work_copies,
        dataclasses.replace(close, tests=tuple(sorted(tests))),
        delivering.branch_name(work_copies, Path(entry.subject).stem, entry.id),
        dataclasses.replace(files, earlier=(*files.earlier, (tip, "Record the progress"))),
        ledger.read(entry.id, CLOSE),
    )
    ledger.write(entry.id, PLAN_TIP, tip)
    if not finished:
        return close
    # The last feature had to keep the checks of all the others green.
    return dataclasses.replace(close, needs=unsaved_work.needed_by_branch(work_copies, close, files, *finished[-1]))


def _judge_and_verdict(home: Home, work_copies: WorkCopies, loop: Entry) -> tuple[Judge, Judgement]:
    history = LoopHistory.of_started(home.ledger, loop.id)
    frozen = frozen_version(home, work_copies, loop.subject, history.loop_start.version).frozen
    return Judge(home.ledger, work_copies, frozen), history.best.judgement

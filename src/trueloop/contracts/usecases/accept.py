"""A person takes the work of a loop or a plan into their own branch."""

import dataclasses
import getpass
from dataclasses import dataclass

from trueloop.agents.loop.ending import CLOSE, Close, Decided, LoopOutcome
from trueloop.contracts.gate import Judge, Judged
from trueloop.contracts.loop import plan_history
from trueloop.contracts.loop.draft_history import DRAFT
from trueloop.contracts.loop.history import ACCEPTED, CONVERSATION, LOOP, ROUND_RUN, Accepted, LoopHistory, accepted_as
from trueloop.contracts.loop.plan_history import PLAN, PLAN_FILES, PLAN_TIP
from trueloop.contracts.reports.loop import AcceptReport, new_dependencies
from trueloop.contracts.reports.verdict import verdict_report
from trueloop.contracts.usecases import acceptance_files, freeze
from trueloop.contracts.usecases.loops import closing
from trueloop.contracts.usecases.loops.starting_point import frozen_version
from trueloop.contracts.usecases.loops.unsaved_work import frozen_tests
from trueloop.contracts.usecases.waivers import waivers
from trueloop.core.errors import InputError, NeedsPerson
from trueloop.core.text import listed
from trueloop.ledger import Entry, Home, Ledger
from trueloop.workcopy.git import Conflict, Landing, Origin, Work
from trueloop.workcopy.work_copies import WorkCopies


@dataclass(frozen=True)
class _Offer:
    """What a branch holds, and the loops that made it."""

    work: Work
    loops: list[Entry]
    first_head: str
    """The user's commit when the work began."""


def require_branch(home: Home, entry: Entry) -> Close:
    """The close that names the branch to merge. For an id that has none, the error says what to do instead."""
    ledger = home.ledger
    if entry.kind not in (LOOP.name, PLAN.name):
        raise InputError(f"{entry.id} has no branch to accept: {_what_it_is(ledger, entry)}")
    close, state = ledger.read_last(entry.id, CLOSE), home.state_of(entry)
    if accepted := accepted_as(ledger, entry):
        raise InputError(f"{entry.id} was already merged, as {accepted.commit[:12]}")
    if not close or not close.branch or state not in (close.ending.outcome, *Decided):
        raise InputError(f"{entry.id} has no branch to accept: {_why_no_branch(entry, state)}")
    return close


def accept(
    home: Home,
    work_copies: WorkCopies,
    entry: Entry,
    close: Close,
    *,
    force: bool = False,
    rounds: bool = False,
    by: str = "",
) -> AcceptReport:
    """Take the work on the branch of `close`: a loop's as one commit, unless its `rounds` are asked for.

    A plan's branch has one commit for each feature already. `force` takes work that is in doubt, or the best round of
    an unfinished loop.
    """
    store = work_copies.store
    if work_copies.checkout.commit(f"refs/heads/{close.branch}") != close.heads[""]:
        raise InputError(f"{close.branch} is no longer what was judged; merge it by hand, then run `trueloop check`")
    offer = _offer(home, work_copies, entry, close)
    if not force:
        _require_done(home.ledger, entry)
    if close.ending.outcome is not LoopOutcome.DONE and not store.edits(offer.work.before, offer.work.after):
        raise InputError(f"{entry.id} has nothing to merge: no round was better than the start")
    work, message = offer.work, f"Take the work of {close.branch}"
    if entry.kind == LOOP.name:
        history = LoopHistory.of_started(home.ledger, entry.id)
        message = closing.task_commit_message(entry, history.best.judgement)
        work = work if rounds else dataclasses.replace(work, heads={})
    landing = _landing(work_copies, close, work)
    moved = bool(store.edits(offer.work.before, landing.ours))
    for loop in offer.loops if moved else ():
        if refusal := _refusal(home, work_copies, loop, landing):
            verdict = verdict_report(refusal.judgement, refusal.results)
            return AcceptReport(id=entry.id, commit=None, checked=True, refusal=verdict)
    saved_since = work_copies.checkout.committed_since(offer.first_head)
    landed = landing.land(merging=f"Merge branch '{close.branch}'", otherwise=message)
    home.ledger.write(entry.id, ACCEPTED, Accepted(landed.commit, by or getpass.getuser(), checked=moved, forced=force))
    home.ledger.set_state(entry.id, Decided.ACCEPTED)
    for loop in offer.loops:
        closing.record_lessons(home.ledger, loop.id, LoopHistory.of_started(home.ledger, loop.id), failed=False)
    return AcceptReport(
        id=entry.id,
        commit=landed.commit,
        checked=moved,
        uncommitted=tuple(landed.uncommitted),
        needs_unsaved=tuple(path for path in close.needs if path not in saved_since),
        dependencies=new_dependencies(home, entry, offer.work.before, offer.work.after),
    )


def _what_it_is(ledger: Ledger, entry: Entry) -> str:
    parent = ledger.find(entry.parent) if entry.parent else None
    if entry.kind == ROUND_RUN.name and parent and parent.kind == LOOP.name:
        return f"it is {entry.subject} of a loop; `trueloop accept {parent.id}` merges that loop's best round"
    if entry.kind == CONVERSATION.name or (parent and parent.kind == CONVERSATION.name):
        return "an agent in a conversation works in your own files, so commit them as usual"
    if entry.kind == DRAFT.name:
        return "a draft arrives as unsaved files; read them, then run `trueloop freeze`"
    if entry.kind == "improve":
        return f"it is a campaign of `improve`; `trueloop promote {entry.id}` takes its change"
    return f"it is a {entry.kind}, and only a loop or a plan has one; `trueloop list` shows their ids"


def _why_no_branch(entry: Entry, state: str) -> str:
    if state == "running":
        return f"it is still running; `trueloop wait {entry.id}` waits for it"
    if state == LoopOutcome.DONE and plan_history.is_feature(entry):
        return "it is one feature of a plan, whose branch holds its work; `trueloop list --kind plan` has the plan's id"
    return f"it is a {entry.kind} that is {state}; `trueloop show {entry.id}` says how to go on"


def _offer(home: Home, work_copies: WorkCopies, entry: Entry, close: Close) -> _Offer:
    ledger = home.ledger
    if entry.kind == PLAN.name:
        files, after = ledger.read_last(entry.id, PLAN_FILES), ledger.read_last(entry.id, PLAN_TIP)
        assert files and after, "a plan with a branch has recorded both"
        origin, before, loops = files.origin, files.snapshot, plan_history.finished_loops(ledger, entry.id)
    else:
        history = LoopHistory.of_started(ledger, entry.id)
        origin, before, loops = history.loop_start.origin, history.loop_start.start, [entry]
        after = history.best.judgement.snapshot
        # A waiver may have come since the branch was written.
        after = acceptance_files.with_filled_in(home, work_copies, after, [entry] if history.best_round else [])
    tests = close.tests or _frozen_tests(home, work_copies, loops, origin)  # 0.1.0 did not record them.
    return _Offer(Work(before, after, origin, close.heads, tests), loops, origin.heads[""])


def _frozen_tests(home: Home, work_copies: WorkCopies, loops: list[Entry], origin: Origin) -> tuple[str, ...]:
    tests: set[str] = set()
    for loop in loops:
        version = LoopHistory.of_started(home.ledger, loop.id).loop_start.version
        tests.update(frozen_tests(frozen_version(home, work_copies, loop.subject, version).frozen.terms, origin))
    return tuple(sorted(tests))


def _require_done(ledger: Ledger, entry: Entry) -> None:
    if entry.state in (Decided.SENT_BACK, Decided.DROPPED):
        raise InputError(f"{entry.id} was {entry.state.replace('_', ' ')}; --force merges its work all the same")
    if entry.kind == PLAN.name:
        if doubted := plan_history.doubted_on_branch(ledger, entry.id):
            raise NeedsPerson(f"the branch holds {listed(doubted)}, now in doubt; --force merges it all the same")
    elif entry.state == LoopOutcome.REVIEW:
        waived = waivers(ledger, entry.project, entry.subject)
        reasons = LoopHistory.of_started(ledger, entry.id).best.judgement.reasons
        if unwaived := [reason for reason in reasons if not (reason.doubt and reason.id in waived)]:
            lines = (f"  [{r.id}] {': '.join(filter(None, (r.place, r.message)))}" for r in unwaived)
            hint = "`trueloop waive ID --why TEXT` overrules a doubt, and --force merges the work as it is"
            raise NeedsPerson("\n".join((f"{entry.id} is in doubt, so nothing was merged:", *lines, hint)))
    elif entry.state != LoopOutcome.DONE:
        raise InputError(f"{entry.id} ended {entry.state}, not done; --force merges its best round all the same")


def _landing(work_copies: WorkCopies, close: Close, work: Work) -> Landing:
    try:
        return Landing(work_copies.checkout, work_copies.store, work, work_copies.snapshot(), work_copies.secrets.all)
    except Conflict as conflict:
        advice = f"Merge {close.branch} by hand, then run `trueloop check`"
        if unsaved := sorted(set(conflict.paths).intersection(work_copies.checkout.origin().unsaved)):
            advice = (
                f"You have unsaved changes to {listed(unsaved)}: stash them, or commit them and merge {close.branch}"
            )
        conflict.args = (f"{conflict}; nothing was changed. {advice}",)
        raise


def _refusal(home: Home, work_copies: WorkCopies, loop: Entry, landing: Landing) -> Judged | None:
    """The verdict on the merge, if it is worse than the loop's own.

    The baseline is the user's files as they are now, so that their own changes are not held against the work.
    """
    history = LoopHistory.of_started(home.ledger, loop.id)
    then = frozen_version(home, work_copies, loop.subject, history.loop_start.version).frozen.terms
    terms = dataclasses.replace(then, snapshot=landing.ours, head="", start="", after_others=False)
    terms = dataclasses.replace(terms, edit_tests=history.loop_start.edit_tests)
    if history.loop_start.earlier:
        # Its limits on the change were for its own part, which the merge does not set apart.
        contract = terms.contract.model_copy(update={"no_touch": (), "max_new_files": None})
        terms = dataclasses.replace(terms, contract=contract)
    frozen = freeze.measure(home, work_copies, loop.subject, terms).frozen
    judge = Judge(home.ledger, work_copies, frozen, waivers(home.ledger, loop.project, loop.subject))
    judged, before = judge.judge(landing.merged), history.best.judgement
    known = {(reason.code, reason.path) for reason in before.reasons}
    # A waived doubt has another id once the user's edits are merged into its file.
    waived = {(reason.code, reason.path) for reason in before.waived}
    settled = {reason.id for reason in judged.judgement.reasons if (reason.code, reason.path) in waived}
    # The detectors have already read the work of other features, each with its own task in mind.
    reasons = [r for r in judged.judgement.reasons if not (then.after_others and r.doubt and r.path)]
    new = [reason for reason in reasons if (reason.code, reason.path) not in known and reason.stands(settled)]
    return judged if new or not set(judged.judgement.failing).issubset(before.failing) else None

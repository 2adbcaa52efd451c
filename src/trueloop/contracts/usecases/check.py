"""One verdict on the work tree: by a frozen contract, or by the branch that it is to be merged into."""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from trueloop.agents import Agent
from trueloop.agents.loop.budget import Budget
from trueloop.contracts.gate import ContractTerms, FrozenContract, Judge, Judged, Mode, Proving
from trueloop.contracts.gate.records import CHECK, CHECKED_CHANGE, CHECKED_CONTRACT, CheckedChange, record_verdict
from trueloop.contracts.loop.advisers import Adviser
from trueloop.contracts.spec import acceptance, sprint
from trueloop.contracts.spec.contract import Contract
from trueloop.contracts.usecases import freeze, sources
from trueloop.contracts.usecases.approvals import Approval, Grounds, approved
from trueloop.contracts.usecases.kept_baselines import baseline_of, has_recovered
from trueloop.contracts.usecases.sources import ContractSource
from trueloop.contracts.usecases.waivers import waivers
from trueloop.core import specs
from trueloop.core.errors import InputError
from trueloop.core.text import listed
from trueloop.ledger import Entry, Home
from trueloop.ledger.lifecycle import Lifecycle
from trueloop.workcopy.git import Conflict
from trueloop.workcopy.git.committed import changed_out_of_sight, snapshot_of, with_unchanged_from
from trueloop.workcopy.work_copies import WorkCopies


@dataclass(frozen=True)
class Checked:
    entry: Entry
    judged: Judged


def check(
    home: Home,
    work_copies: WorkCopies,
    source: ContractSource,
    *,
    base: str | None = None,
    reviewer: Agent | None = None,
    approvals: Sequence[Approval] = (),
    new_baseline: bool = False,
    prove: bool = False,
    allow_green: bool = False,
) -> Checked:
    ledger = home.ledger
    reviews = approved(approvals, work_copies.checkout)
    on_record = waivers(ledger, work_copies.project, source.subject)
    waived = {name: Grounds(waiver.by, waiver.why) for name, waiver in on_record.items()} | reviews.waivers
    kept = False
    if base:
        terms, snapshot = _pull_request(home, work_copies, source, base)
        frozen, kept = baseline_of(home, work_copies, f"{source.subject} at {base}", terms, again=new_baseline)
        notes = [f"judged by the contract and the tests of {base}", *reviews.unused]
        if kept and frozen.red:
            notes.append(f"what is red on {base} is known from {frozen.baseline}; --new-baseline runs it again")
    else:
        frozen = frozen_or_explain(home, work_copies, source)
        terms, checkout = frozen.terms, work_copies.checkout
        snapshot = with_unchanged_from(checkout, work_copies.store, terms.snapshot, terms.head, work_copies.snapshot())
        notes = list(filter(None, [freeze.drift(source, frozen)]))
    freeze.require_isolation(work_copies, frozen.contract)

    proving = Proving.asked(prove=prove or frozen.contract.prove, allow_green=allow_green)
    if allow_green and proving is Proving.NOTHING:
        raise InputError("--allow-green asks for the proof of a refactoring; give --prove too")
    judge = Judge(ledger, work_copies, frozen.asking(proving), waived, Mode.PULL_REQUEST if base else Mode.FROZEN)
    review = None
    if reviewer:
        budget = Budget(ledger, frozen.baseline, frozen.contract.stop, lambda _: None, afresh=True)
        review = functools.partial(Adviser(reviewer, work_copies, judge, budget).review, number=1)
    began = _task_began_at(home, work_copies, source, frozen)
    judged = judge.judge(snapshot, since=began, reviewer=review)
    if kept and has_recovered(home, work_copies, frozen, judged):
        return check(
            home,
            work_copies,
            source,
            base=base,
            reviewer=reviewer,
            approvals=approvals,
            new_baseline=True,
            prove=prove,
            allow_green=allow_green,
        )

    judgement = judged.judgement
    still_red = sorted(set(judgement.failing).intersection(frozen.red))
    if base and still_red:
        notes.append(f"red on {base} too: {listed(still_red, 3)}; `known_failing` in its contract would excuse that")
    notes += [f"{waived[r.id].by} waived {r.id} ({r.code}): {waived[r.id].why}" for r in judgement.waived]
    judged = Judged(dataclasses.replace(judgement, notes=(*notes, *judgement.notes)), judged.results)
    entry = record_verdict(Lifecycle(home, CHECK, work_copies.project, source.subject), judged)
    ledger.write(entry.id, CHECKED_CONTRACT, frozen.contract)
    ledger.write(entry.id, CHECKED_CHANGE, CheckedChange(terms.snapshot if base else began, snapshot))
    return Checked(entry, judged)


def frozen_or_explain(home: Home, work_copies: WorkCopies, source: ContractSource) -> FrozenContract:
    if found := freeze.find(home, work_copies, source.subject):
        return found.frozen
    source.read()  # A missing or bad file is the better thing to say.
    raise InputError(f"{source.subject} is not frozen; run `trueloop freeze` before the work, or check with --base REF")


def _task_began_at(home: Home, work_copies: WorkCopies, source: ContractSource, frozen: FrozenContract) -> str:
    """A contract that was amended and frozen again may have been so with the work already in place."""
    began = frozen.terms.snapshot
    for version in range(frozen.version - 1, 0, -1):
        earlier = freeze.terms_at(home, work_copies, source.subject, version)
        if earlier.contract.task != frozen.contract.task or not work_copies.store.has(earlier.snapshot):
            break
        began = earlier.snapshot
    return began


def _pull_request(home: Home, work_copies: WorkCopies, source: ContractSource, base: str) -> tuple[ContractTerms, str]:
    """The base's own contract and files, and the work tree as it would be once merged into it."""
    checkout = work_copies.checkout
    tip = checkout.commit(base)
    if not tip:
        raise InputError(f"--base: git knows no commit '{base}'; in CI, fetch it first (fetch-depth: 0)")
    theirs, merged = _base_and_merged(work_copies, base, tip)
    written = _contract_at(work_copies, source, theirs, base)
    contract = written or sources.infer(work_copies, "Keep the checks passing.", snapshot=theirs)[0]
    terms = freeze.terms_of(home, work_copies, contract, source.path, theirs)
    return dataclasses.replace(terms, head="", history_at=tip, excuses_red=not written), merged


def _base_and_merged(work_copies: WorkCopies, base: str, tip: str) -> tuple[str, str]:
    """The base, and the work tree merged into it. A verdict on anything else would be about code that nobody gets."""
    checkout, store = work_copies.checkout, work_copies.store
    forks = checkout.fork_points(tip)
    if not forks and checkout.is_shallow():
        raise InputError(
            f"--base: this clone is too shallow to merge with {base}; "
            "run `git fetch --unshallow`, or in CI check out with fetch-depth: 0"
        )
    if not forks:
        raise InputError(f"--base: {base} and this branch share no history, so they cannot be merged")
    ours, out_of_sight = work_copies.snapshot(), changed_out_of_sight(checkout, forks)
    at = functools.partial(snapshot_of, checkout, store, now=ours, also=out_of_sight)
    theirs = at(tip)
    if out_of_sight:
        ours = store.graft(ours, at("HEAD"), out_of_sight)
    if forks == [tip]:
        return theirs, ours
    try:
        merged, *others = (store.merge(at(fork), theirs, ours) for fork in forks)
    except Conflict as conflict:
        raise InputError(f"{conflict} with {base}; merge it into this branch first") from None
    if any(store.edits(merged, other) for other in others):
        raise InputError(f"{base} and this branch were merged into each other; merge it into this branch once more")
    return theirs, merged


def _contract_at(work_copies: WorkCopies, source: ContractSource, snapshot: str, base: str) -> Contract | None:
    if not source.path:
        return source.read()  # A file outside the repository is not the pull request's to edit.
    links = sprint.acceptance_beside(source.path)
    files = work_copies.store.read(snapshot, filter(None, (source.path, links)))
    if source.path in files:
        contract = sources.parse(work_copies, files[source.path], f"{base}:{source.path}", source.path, snapshot)
        return acceptance.with_links(contract, specs.parse(files[links], links), links) if links in files else contract
    if Path(source.path).name != sources.DEFAULT_FILE:
        raise InputError(f"{source.path} is not in {base}, and a change cannot bring the contract that it is judged by")
    return None

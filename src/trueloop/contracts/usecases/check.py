"""One verdict on the work tree: by a frozen contract, or by the branch that it is to be merged into."""

import dataclasses
import functools
from dataclasses import dataclass
from pathlib import Path

from trueloop.agents import Agent
from trueloop.agents.loop.budget import Budget
from trueloop.contracts.gate import FrozenContract, Judge, Judged, Mode
from trueloop.contracts.gate.records import CHECK, CHECKED_CONTRACT, record_verdict
from trueloop.contracts.loop.advisers import Adviser
from trueloop.contracts.spec import sprint
from trueloop.contracts.spec.contract import Contract
from trueloop.contracts.usecases import freeze, sources
from trueloop.contracts.usecases.sources import ContractSource
from trueloop.contracts.usecases.waivers import waivers
from trueloop.core import specs
from trueloop.core.errors import InputError
from trueloop.core.text import listed
from trueloop.ledger import Entry, Home
from trueloop.ledger.lifecycle import Lifecycle
from trueloop.workcopy.git import Conflict
from trueloop.workcopy.work_copies import WorkCopies


@dataclass(frozen=True)
class Checked:
    entry: Entry
    contract: Contract
    judged: Judged


def check(
    home: Home,
    work_copies: WorkCopies,
    source: ContractSource,
    *,
    base: str | None = None,
    reviewer: Agent | None = None,
) -> Checked:
    ledger = home.ledger
    waived = waivers(ledger, work_copies.project, source.subject)
    if base:
        frozen, snapshot = _pull_request(home, work_copies, source, base)
        notes = [f"judged by the contract and the tests of {base}"]
    else:
        frozen, snapshot = frozen_or_explain(home, work_copies, source), work_copies.snapshot()
        notes = list(filter(None, [freeze.drift(source, frozen)]))
    freeze.require_isolation(work_copies, frozen.contract)

    judge = Judge(ledger, work_copies, frozen, waived, Mode.PULL_REQUEST if base else Mode.FROZEN)
    review = None
    if reviewer:
        budget = Budget(ledger, frozen.baseline, frozen.contract.stop, lambda _: None)
        review = functools.partial(Adviser(reviewer, work_copies, judge, budget).review, number=1)
    judged = judge.judge(snapshot, since=_task_began_at(home, work_copies, source, frozen), reviewer=review)

    judgement = judged.judgement
    still_red = sorted(set(judgement.failing).intersection(frozen.red))
    if base and still_red:
        notes.append(f"red on {base} too: {listed(still_red, 3)}; `known_failing` in its contract would excuse that")
    notes += [f"{waived[r.id].by} waived {r.id} ({r.code}): {waived[r.id].why}" for r in judgement.waived]
    judged = Judged(dataclasses.replace(judgement, notes=(*notes, *judgement.notes)), judged.results)
    entry = record_verdict(Lifecycle(home, CHECK, work_copies.project, source.subject), judged)
    ledger.write(entry.id, CHECKED_CONTRACT, frozen.contract)
    return Checked(entry, frozen.contract, judged)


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


def _pull_request(home: Home, work_copies: WorkCopies, source: ContractSource, base: str) -> tuple[FrozenContract, str]:
    """The base's own contract and baseline, and the work tree as it would be once merged into it."""
    checkout = work_copies.checkout
    tip = checkout.commit(base)
    if not tip:
        raise InputError(f"--base: git knows no commit '{base}'; in CI, fetch it first (fetch-depth: 0)")
    theirs = work_copies.snapshot_of(tip)
    merged = _merged(work_copies, base, tip, theirs)
    written = _contract_at(work_copies, source, theirs, base)
    contract = written or sources.infer(work_copies, "Keep the checks passing.", snapshot=theirs)[0]
    terms = freeze.terms_of(home, work_copies, contract, source.path, theirs)
    terms = dataclasses.replace(terms, excuses_red=not written)
    measured = freeze.measure(home, work_copies, f"{source.subject} at {base}", dataclasses.replace(terms, head=""))
    return measured.frozen, merged


def _merged(work_copies: WorkCopies, base: str, tip: str, theirs: str) -> str:
    """The work tree, merged into the base. A verdict on anything else would be about code that nobody will get."""
    checkout, ours = work_copies.checkout, work_copies.snapshot()
    forks = checkout.fork_points(tip)
    if forks == [tip]:
        return ours
    if not forks and checkout.is_shallow():
        raise InputError(
            f"--base: this clone is too shallow to merge with {base}; "
            "run `git fetch --unshallow`, or in CI check out with fetch-depth: 0"
        )
    if not forks:
        raise InputError(f"--base: {base} and this branch share no history, so they cannot be merged")
    try:
        merged, *others = (work_copies.store.merge(work_copies.snapshot_of(fork), theirs, ours) for fork in forks)
    except Conflict as conflict:
        raise InputError(f"{conflict} with {base}; merge it into this branch first") from None
    if any(work_copies.store.edits(merged, other) for other in others):
        raise InputError(f"{base} and this branch were merged into each other; merge it into this branch once more")
    return merged


def _contract_at(work_copies: WorkCopies, source: ContractSource, snapshot: str, base: str) -> Contract | None:
    if not source.path:
        return source.read()  # A file outside the repository is not the pull request's to edit.
    links = str(sources.acceptance_beside(Path(source.path)) or "")
    files = work_copies.store.read(snapshot, filter(None, (source.path, links)))
    if source.path in files:
        contract = sources.parse(work_copies, files[source.path], f"{base}:{source.path}", snapshot)
        return sprint.with_links(contract, specs.parse(files[links], links), links) if links in files else contract
    if Path(source.path).name != sources.DEFAULT_FILE:
        raise InputError(f"{source.path} is not in {base}, and a change cannot bring the contract that it is judged by")
    return None

"""From a requirement to files that a person reads, edits and freezes."""

import posixpath
from dataclasses import dataclass
from pathlib import Path

from trueloop.agents import Agent
from trueloop.agents.loop.budget import Budget, refuse_uncountable
from trueloop.agents.loop.engine import Loop
from trueloop.agents.loop.spec import Stop
from trueloop.contracts.loop.draft_history import (
    DRAFT,
    DRAFT_SUMMARY,
    FILES_WRITTEN,
    DraftedCriterion,
    DraftSummary,
    DraftTask,
    FailingTest,
)
from trueloop.contracts.loop.drafting import ContractDraft, Drafting, DraftOrder
from trueloop.contracts.reports.draft import DraftReport, report_of
from trueloop.contracts.spec.contract import Contract
from trueloop.contracts.usecases import freeze, scaffold, sources
from trueloop.core import specs
from trueloop.core.errors import InputError
from trueloop.core.progress import ProgressListener
from trueloop.core.text import listed, slug
from trueloop.ecosystems.check import Check
from trueloop.ledger import Home, Lifecycle
from trueloop.runtime.files import replace_file
from trueloop.workcopy.work_copies import WorkCopies

_LONGEST_REQUIREMENT = 20_000
_EXECUTABLE = "100755"


@dataclass(frozen=True)
class DraftRequest:
    requirement: str
    agent: Agent
    file: Path | None = None
    """The contract to write. By default it is a new one, named after the requirement."""
    minutes: float | None = None
    usd: float | None = None


def draft(home: Home, work_copies: WorkCopies, request: DraftRequest, listener: ProgressListener) -> DraftReport:
    """Have the agent draft until the draft is sound, and write it into the checkout."""
    ledger, requirement = home.ledger, request.requirement
    if not 0 < len(requirement.strip().encode()) <= _LONGEST_REQUIREMENT:
        raise InputError(f"the requirement must have between 1 and {_LONGEST_REQUIREMENT:,} bytes of text")
    stop = specs.validate(Stop, {"minutes": request.minutes, "usd": request.usd}, "limits")
    refuse_uncountable(stop, [request.agent])
    order = _order(home, work_copies, requirement, request.file)
    lifecycle = Lifecycle(home, DRAFT, work_copies.project, order.contract_path)
    with lifecycle.begin(DraftTask(work_copies.secrets.masked(requirement))) as entry:
        policy, budget = Drafting(ledger, work_copies, order), Budget(ledger, entry.id, stop, listener.doing)
        reason = Loop(ledger, work_copies, entry.id, [request.agent], budget, listener.doing).run(policy)
        summary = _summary(work_copies, order, policy.latest, reason.why)
        ledger.write(entry.id, DRAFT_SUMMARY, summary)
        files = _write(work_copies, order, policy.latest)
        ledger.write(entry.id, FILES_WRITTEN, files)
        return report_of(home, lifecycle.finish(entry, reason.outcome), summary, files)


def _order(home: Home, work_copies: WorkCopies, requirement: str, file: Path | None) -> DraftOrder:
    name = slug(requirement)
    taken = Path(sources.DEFAULT_FILE).exists()
    source = sources.from_file(work_copies, file or Path(f"contracts/{name}.yaml" if taken else sources.DEFAULT_FILE))
    if not source.path or (source.file and source.file.exists()):
        cause = "is already there" if source.path else "is outside the repository"
        raise InputError(f"{source.subject} {cause}; name another file with --output")
    beside = name if Path(source.path).name == sources.DEFAULT_FILE else Path(source.path).stem
    analysis = posixpath.join(posixpath.dirname(source.path), f"{beside}.analysis.md")
    try:
        known, untested = sources.of_project(work_copies).model_copy(update={"id": name}), False
    except sources.NoTests:
        known, untested = Contract(task=requirement, checks={"tests": Check(run="true")}), True

    def infer(snapshot: str) -> Contract:
        return sources.infer(work_copies, requirement, snapshot=snapshot)[0]

    terms = freeze.terms_of(home, work_copies, known, source.path)
    return DraftOrder(terms, requirement, source.path, analysis, infer if untested else None)


def _summary(work_copies: WorkCopies, order: DraftOrder, made: ContractDraft, why: str) -> DraftSummary:
    store, start, contract = work_copies.store, order.terms.snapshot, made.contract
    masked = work_copies.secrets.masked
    return DraftSummary(
        why=why,
        analysis=masked(made.analysis),
        requirement=masked(order.requirement),
        task=masked(contract.task if contract else order.requirement),
        criteria=tuple(DraftedCriterion(masked(c.text), c.tests) for c in contract.criteria) if contract else (),
        failing=tuple(FailingTest(result.case, result.message) for result in made.failing),
        guards=made.guards,
        edited=tuple(map(masked, made.edited)),
        diff=masked(store.diff(start, store.graft(start, made.snapshot, made.tests))),
        dropped=made.dropped,
        problems=tuple(map(masked, made.problems)),
    )


def _write(work_copies: WorkCopies, order: DraftOrder, made: ContractDraft) -> list[str]:
    """Write the draft as unsaved files, and never over what the person has changed meanwhile. Returns their paths."""
    if not made.contract:
        return []
    store, top, start = work_copies.store, work_copies.checkout.top, order.terms.snapshot
    files = store.read(made.snapshot, (*made.tests, order.analysis_path))
    files[order.contract_path] = scaffold.as_yaml(made.contract).encode()
    before = store.read(start, files)
    if changed := [p for p in files if ((top / p).read_bytes() if (top / p).exists() else None) != before.get(p)]:
        raise InputError(f"{listed(changed)} changed during the draft, so nothing was written; `trueloop show` has it")
    runnable = {edit.path for edit in store.edits(start, made.snapshot) if edit.mode == _EXECUTABLE}
    for path, content in files.items():
        (top / path).parent.mkdir(parents=True, exist_ok=True)
        replace_file(top / path, content, executable=True if path in runnable else None)
    return sorted(files)

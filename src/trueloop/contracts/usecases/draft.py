"""From a requirement to files that a person reads, edits and freezes."""

import posixpath
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from trueloop.agents import Agent
from trueloop.agents.loop.budget import Budget, account, refuse_uncountable
from trueloop.agents.loop.engine import Loop
from trueloop.agents.loop.spec import Stop
from trueloop.contracts.loop.drafting import Draft, Drafting
from trueloop.contracts.reports import views
from trueloop.contracts.spec.contract import Contract
from trueloop.contracts.usecases import freeze, scaffold, sources
from trueloop.core import specs, stored
from trueloop.core.errors import InputError
from trueloop.core.results import Usage
from trueloop.core.text import listed, slug
from trueloop.ecosystems.check import Check
from trueloop.ledger import Entry, Home
from trueloop.workcopy.work_copies import WorkCopies

_LONGEST_REQUIREMENT = 20_000
_EXECUTABLE = "100755"


def draft(
    work_copies: WorkCopies,
    requirement: str,
    agent: Agent,
    file: Path | None,
    limits: Mapping[str, Any],
    tell: Callable[[str], None],
) -> Entry:
    if not 0 < len(requirement.strip().encode()) <= _LONGEST_REQUIREMENT:
        raise InputError(f"the requirement must have between 1 and {_LONGEST_REQUIREMENT:,} bytes of text")
    stop = specs.validate(Stop, limits, "limits")
    refuse_uncountable(stop, [agent])
    policy = _policy(work_copies, requirement, file)
    entry = work_copies.ledger.begin(
        "draft", work_copies.project, policy.contract_path, {"task": work_copies.secrets.masked(requirement)}
    )
    with work_copies.home.claim(entry.id):
        ending = Loop(
            work_copies.ledger, work_copies, entry.id, [agent], Budget(work_copies.ledger, entry.id, stop, tell), tell
        ).run(policy)
        made = policy.drafts[-1] if policy.drafts else Draft(policy.terms.snapshot)
        work_copies.ledger.append(entry.id, "draft", {"why": ending.why, **_described(work_copies, policy, made)})
        work_copies.ledger.append(entry.id, "written", _write(work_copies, policy, made))
        work_copies.ledger.set_state(entry.id, ending.outcome)
    return work_copies.ledger.entry(entry.id)


def view(home: Home, entry: Entry) -> views.View:
    ledger = home.ledger
    drafted: views.View = next((event.data for event in ledger.events(entry.id, "draft")), {})
    written: list[str] = next((event.data for event in ledger.events(entry.id, "written")), [])
    usage = sum((spending.usage for spending in account(ledger, entry.id)), Usage())
    return {**views.header(home, entry), **drafted, "files": written, "usage": stored.dump(usage)}


def _policy(work_copies: WorkCopies, requirement: str, file: Path | None) -> Drafting:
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

    terms = freeze.terms_of(work_copies.home, work_copies, known, source.path)
    return Drafting(work_copies, terms, requirement, source.path, analysis, infer if untested else None)


def _described(work_copies: WorkCopies, policy: Drafting, made: Draft) -> views.View:
    store, start, contract = work_copies.store, policy.terms.snapshot, made.contract
    masked = work_copies.secrets.masked
    return {
        "analysis": masked(made.analysis),
        "task": masked(contract.task if contract else policy.requirement),
        "criteria": [{"text": masked(c.text), "tests": list(c.tests)} for c in contract.criteria] if contract else [],
        "failing": [{"id": result.case, "message": result.message} for result in made.failing],
        "diff": masked(store.diff(start, store.graft(start, made.snapshot, made.tests))),
        "dropped": list(made.dropped),
        "problems": list(map(masked, made.problems)),
    }


def _write(work_copies: WorkCopies, policy: Drafting, made: Draft) -> list[str]:
    """As unsaved files, and never over what the person has changed meanwhile."""
    if not made.contract:
        return []
    store, top, start = work_copies.store, work_copies.checkout.top, policy.terms.snapshot
    files = store.read(made.snapshot, (*made.tests, policy.analysis_path))
    files[policy.contract_path] = scaffold.as_yaml(made.contract).encode()
    before = store.read(start, files)
    if changed := [p for p in files if ((top / p).read_bytes() if (top / p).exists() else None) != before.get(p)]:
        raise InputError(f"{listed(changed)} changed during the draft, so nothing was written; `trueloop show` has it")
    runnable = {edit.path for edit in store.edits(start, made.snapshot) if edit.mode == _EXECUTABLE}
    for path, content in files.items():
        (top / path).parent.mkdir(parents=True, exist_ok=True)
        (top / path).write_bytes(content)
        if path in runnable:
            mode = (top / path).stat().st_mode
            (top / path).chmod(mode | (mode & 0o444) >> 2)  # Whoever may read it may run it.
    return sorted(files)

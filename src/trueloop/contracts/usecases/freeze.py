"""Freezing a contract, and finding a frozen one again."""

import dataclasses
import difflib
import json
import os
from collections.abc import Iterator
from pathlib import Path

from trueloop.contracts.gate import ContractTerms, FrozenContract, measure_baseline
from trueloop.contracts.gate.records import BASELINE, FROZEN_CONTRACT, Freeze, record_verdict
from trueloop.contracts.loop.history import LOOP, is_task
from trueloop.contracts.loop.plan_history import is_feature
from trueloop.contracts.spec.contract import Contract, sense_of
from trueloop.contracts.usecases.sources import ContractSource, from_file
from trueloop.core.errors import BrokenEnvironment, InputError, TrueloopError
from trueloop.core.patterns import within
from trueloop.core.text import listed
from trueloop.ledger import Entry, Home, Ledger
from trueloop.ledger.lifecycle import Lifecycle
from trueloop.workcopy.sandbox import why_no_sandbox
from trueloop.workcopy.sandbox.spec import Isolation
from trueloop.workcopy.work_copies import WorkCopies

_MOST_BYTES = 200_000_000
_NOT_KEPT = {".git", ".DS_Store", "__pycache__", ".pytest_cache", "node_modules"}


def find(home: Home, work_copies: WorkCopies, subject: str, version: int | None = None) -> Freeze | None:
    """That version, or else the latest."""
    found = home.ledger.read_version(FROZEN_CONTRACT, work_copies.project, subject, version)
    if not found:
        return None
    if not work_copies.store.has(found.value.judgement.snapshot):
        raise BrokenEnvironment(f"the frozen files of {subject} are not in {work_copies.folder}; run `freeze --again`")
    return _numbered(found.value, found.number)


def terms_at(home: Home, work_copies: WorkCopies, subject: str, version: int) -> ContractTerms:
    """The terms of an earlier version, whose files may be gone."""
    found = home.ledger.read_version(FROZEN_CONTRACT, work_copies.project, subject, version)
    assert found, "versions are never removed"
    return found.value.frozen.terms


def loop_named(home: Home, file: Path | None) -> Entry | None:
    """The loop whose id was given in the place of a contract's file."""
    entry = home.ledger.find(str(file)) if file and not file.exists() else None
    return entry if entry and entry.kind == LOOP.name else None


def last_task_loop(home: Home, work_copies: WorkCopies) -> Entry | None:
    """The project's last loop, if `--task` began it."""
    last = home.ledger.entries(kind=LOOP.name, project=work_copies.project, limit=1)
    return last[0] if last and is_task(last[0].subject) else None


def source_of(home: Home, work_copies: WorkCopies, loop: Entry) -> ContractSource:
    """The contract of a loop: its file, or for a task in words, what was frozen."""
    if loop.project != work_copies.project:
        raise InputError(f"{loop.id} is a loop of {loop.project}; run this there")
    if is_feature(loop):
        raise InputError(f"{loop.id} is one feature of a plan; name {loop.subject.partition('#')[0]} instead")
    if not is_task(loop.subject):
        return from_file(work_copies, work_copies.checkout.top / loop.subject)
    found = find(home, work_copies, loop.subject)
    assert found, "a loop's contract is frozen before the loop begins"
    return ContractSource(loop.subject, lambda: found.frozen.contract, path=found.frozen.terms.path)


def freeze(home: Home, work_copies: WorkCopies, source: ContractSource, *, again: bool = False) -> Freeze:
    """Freezing what is already frozen, and has not changed, gives the same version."""
    terms = terms_of(home, work_copies, source.read(), source.path)
    earlier = _earlier(home, work_copies, source.subject, again)
    changes = tuple(changes_between(work_copies, earlier.frozen.terms, terms)) if earlier else ()
    if earlier and not again:
        if changes:
            raise InputError(
                f"{source.subject} is frozen as version {earlier.frozen.version}, and has changed since:\n  "
                + "\n  ".join(changes)
                + "\n`trueloop freeze --again` makes this the new version"
            )
        return earlier
    measured = measure(home, work_copies, source.subject, terms)
    frozen = dataclasses.replace(measured.frozen, again=again)
    return keep(home, work_copies, source.subject, dataclasses.replace(measured, frozen=frozen, changes=changes))


def keep(home: Home, work_copies: WorkCopies, subject: str, measured: Freeze) -> Freeze:
    """Store it as the next version."""
    return _numbered(measured, home.ledger.write_version(FROZEN_CONTRACT, work_copies.project, subject, measured))


def measure(home: Home, work_copies: WorkCopies, subject: str, terms: ContractTerms) -> Freeze:
    """Run the baseline. Until it is kept, this is no version of anything."""
    require_isolation(work_copies, terms.contract)
    baseline = measure_baseline(home.ledger, work_copies, terms)
    entry = record_verdict(Lifecycle(home, BASELINE, work_copies.project, subject), baseline.judged, "frozen")
    unset = [name for name in terms.contract.env if name not in os.environ]
    warnings = (*baseline.warnings, *([f"env: {listed(unset)} not set here"] if unset else []))
    return Freeze(dataclasses.replace(baseline.frozen, baseline=entry.id), baseline.judged.judgement, warnings)


def require_isolation(work_copies: WorkCopies, contract: Contract) -> None:
    if contract.sandbox.required and work_copies.isolation is Isolation.NONE:
        raise BrokenEnvironment(f"the contract requires the sandbox, and {why_no_sandbox()}")


def terms_of(
    home: Home, work_copies: WorkCopies, contract: Contract, path: str, snapshot: str | None = None
) -> ContractTerms:
    """Take the files that the contract names: by default the user's as they are now, and those outside git."""
    checkout = work_copies.checkout
    base = checkout.top / contract.root
    if not base.is_dir():
        raise InputError(f"{path or contract.id}: root: there is no folder {contract.root}")
    hidden, folders, sources = {}, unseen(work_copies, contract), {}
    if contract.hidden:
        folder = Path(folders[0])
        to = os.path.normpath(within(contract.root, contract.hidden.to))
        hidden = {within(to, name): blob for name, blob in _keep_files(home.ledger, folder, [folder]).items()}
        sources = {name: folder / os.path.relpath(name, to) for name in hidden}
        if not hidden:
            raise InputError(f"hidden.from: {folder} holds no files")
    for pattern in contract.include:
        if not any(base.glob(pattern)):
            raise InputError(f"{path or contract.id}: include: nothing matches {pattern}")
    named = [found for pattern in contract.include for found in base.glob(pattern)]
    included = _keep_files(home.ledger, checkout.top, named)
    snapshot = snapshot or work_copies.snapshot()
    if included:  # Laying a tracked file over the snapshot would hide the work's changes to it.
        tracked = set(work_copies.store.files(snapshot))
        included = {name: blob for name, blob in included.items() if name not in tracked}
    sources |= {name: checkout.top / name for name in included}
    head = checkout.commit("HEAD") or ""
    return ContractTerms(
        contract,
        snapshot,
        path,
        head=head,
        history_at=head,
        hidden=hidden,
        included=included,
        unseen=folders,
        lent=checkout.dependency_folders,
        executable=tuple(name for name, file in sources.items() if os.access(file, os.X_OK)),
        usual_tests="protect" not in contract.model_fields_set,
    )


def unseen(work_copies: WorkCopies, contract: Contract) -> tuple[str, ...]:
    """The folder of hidden tests, if there is one."""
    if not contract.hidden:
        return ()
    named = work_copies.checkout.top / contract.root / Path(contract.hidden.source).expanduser()
    return (str(_hidden_folder(work_copies, named)),)


def drift(source: ContractSource, frozen: FrozenContract) -> str | None:
    """A note, if the contract's file is no longer what was frozen."""
    if source.file is None:
        return None
    try:
        now, then = source.read(), frozen.contract
        # Links to tests are taken at the freeze alone, and a Sprint Contract's `protect` follows the files.
        linked = any(criterion.id for criterion in (*now.criteria, *then.criteria))
        loose = {"criteria", "protect"} if linked or source.file.name.endswith(".contract.json") else set()
        texts = {sense_of(each.text) for each in now.criteria}.issubset(sense_of(each.text) for each in then.criteria)
        if now.model_dump(exclude=loose) == then.model_dump(exclude=loose) and texts:
            return None
    except TrueloopError:
        pass
    return f"{source.subject} differs from its frozen version, which is the one used; `freeze --again` takes the change"


def _numbered(freeze: Freeze, version: int) -> Freeze:
    """A freeze is stored without its number, which the ledger gives it."""
    frozen, judgement = freeze.frozen, freeze.judgement
    return dataclasses.replace(
        freeze,
        frozen=dataclasses.replace(frozen, version=version),
        judgement=dataclasses.replace(judgement, version=version),
    )


def _earlier(home: Home, work_copies: WorkCopies, subject: str, again: bool) -> Freeze | None:
    try:
        return find(home, work_copies, subject)
    except BrokenEnvironment:
        if not again:
            raise
        return None


def _hidden_folder(work_copies: WorkCopies, named: Path) -> Path:
    folder, top = named.resolve(), work_copies.checkout.top
    if not folder.is_dir():
        raise InputError(f"hidden.from: there is no folder {folder}")
    if top.is_relative_to(folder):
        raise InputError(f"hidden.from: {folder} holds the repository itself")
    if folder.is_relative_to(top) and any((top / name).is_relative_to(folder) for name in work_copies.checkout.files()):
        raise InputError(f"hidden.from: git sees {folder}, so an agent would too; move it outside, or ignore it")
    return folder


def _keep_files(ledger: Ledger, base: Path, places: list[Path]) -> dict[str, str]:
    """Store the files in the ledger, since an agent could read a snapshot. Returns each one's blob by its path."""
    found = (file for place in places for file in (sorted(place.rglob("*")) if place.is_dir() else [place]))
    files = [file for file in found if file.is_file() and _NOT_KEPT.isdisjoint(file.relative_to(base).parts)]
    if sum(file.stat().st_size for file in files) > _MOST_BYTES:
        raise InputError(f"{listed(list(map(str, places)))}: more than the limit of {_MOST_BYTES // 1_000_000} MB")
    return {str(file.relative_to(base)): ledger.put_blob(file.read_bytes()) for file in files}


def changes_between(work_copies: WorkCopies, old: ContractTerms, new: ContractTerms) -> Iterator[str]:
    """What differs between two versions, a line each."""

    def lines(terms: ContractTerms) -> list[str]:
        fields = terms.contract.model_dump(mode="json", exclude_defaults=True)
        return [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items()]

    yield from (line for line in difflib.unified_diff(lines(old), lines(new), n=0) if line[1] not in "-+@")
    edits = {edit.path: edit for edit in work_copies.store.edits(old.snapshot, new.snapshot)}
    for path in sorted({*old.protected(edits), *new.protected(edits)}):
        yield f"{path} was {'added' if not edits[path].before else 'changed' if edits[path].after else 'removed'}"
    if old.hidden != new.hidden:
        yield "the hidden tests changed"
    if old.included != new.included:
        yield "the included files changed"

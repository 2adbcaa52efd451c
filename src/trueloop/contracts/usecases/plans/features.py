"""Reading a feature list or a folder of contracts, and writing back how far the work has come."""

import functools
import json
import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trueloop.contracts.spec import plan
from trueloop.contracts.spec.contract import Contract, Criterion, merged
from trueloop.contracts.spec.plan import Feature, Listed
from trueloop.contracts.usecases import sources
from trueloop.core import specs
from trueloop.core.errors import InputError
from trueloop.core.patterns import within
from trueloop.core.text import decode, with_section
from trueloop.workcopy.work_copies import WorkCopies

PROGRESS_FILE = "progress.md"
_SUFFIXES = (".contract.json", ".yaml", ".yml", ".json")


@dataclass(frozen=True)
class Plan:
    """The features, in the order of work."""

    subject: str
    path: str
    """The list or the folder, if it is in the repository."""
    features: Sequence[Feature]
    document: Any = None
    """The feature list as the user wrote it."""

    def subject_of(self, feature: Feature) -> str:
        """The name in the ledger of that feature's contract."""
        return f"{self.subject}#{feature.id}"


def is_plan(file: Path) -> bool:
    return file.is_dir() or plan.is_feature_list(sources.peek(file))


def read(work_copies: WorkCopies, file: Path) -> Plan:
    source = sources.from_file(work_copies, file.resolve())
    document = None
    if file.is_dir():
        files = [f for f in sorted(file.iterdir()) if f.name.endswith(_SUFFIXES) and ".acceptance." not in f.name]
        features = [_from_contract(work_copies, found) for found in files if not is_plan(found)]
        if not features:
            raise InputError(f"{source.subject}: the folder holds no contracts")
    else:
        document = specs.parse(sources.read_file(file, source.subject), source.subject)
        shared = functools.cache(lambda: sources.of_project(work_copies))
        features = []
        for item in plan.listed_features(document, source.subject):
            own = _contract_file(file.parent, item)
            features.append(_from_contract(work_copies, own, item) if own else _from_tests(item, shared))
    roots = {feature.contract.root for feature in features if feature.contract}
    if len(roots) > 1:
        raise InputError(f"{source.subject}: its contracts must share one root, and have {', '.join(sorted(roots))}")
    return Plan(source.subject, source.path, plan.in_order(features, source.subject), document)


def with_progress(
    work_copies: WorkCopies, read: Plan, start: str, tip: str, states: Mapping[str, str], report: str
) -> str:
    """`tip`, with the plan's own files as the ledger has them, whatever an agent wrote there."""
    store = work_copies.store
    contracts = (feature.contract for feature in read.features if feature.contract)
    checklists = [within(contract.root, contract.acceptance) for contract in contracts if contract.acceptance]
    tip = store.graft(tip, start, [*(feature.path for feature in read.features), *checklists])
    progress = posixpath.join(posixpath.dirname(read.path), PROGRESS_FILE)

    def at_start(path: str) -> str:
        return decode(store.read(start, [path]).get(path, b""))

    files = {progress: with_section(at_start(progress), report)}
    if read.path and read.document:
        indented = re.search(r"\n([ \t]+)\S", at_start(read.path))
        indent = indented[1] if indented else "  "  # The file's own, so that a diff shows only the states.
        files[read.path] = json.dumps(plan.with_states(read.document, states), ensure_ascii=False, indent=indent) + "\n"
    return store.write(tip, {path: text.encode(errors="replace") for path, text in files.items()})


def _contract_file(folder: Path, item: Listed) -> Path | None:
    if item.contract:
        return folder / item.contract
    places = (place / f"{item.id}{suffix}" for place in (folder / "contracts", folder) for suffix in _SUFFIXES)
    return next((place for place in places if place.is_file()), None)


def _from_contract(work_copies: WorkCopies, file: Path, item: Listed | None = None) -> Feature:
    source = sources.from_file(work_copies, file)
    contract = source.read()
    name = item.id if item else contract.id if "id" in contract.model_fields_set else file.name.partition(".")[0]
    extra = (Criterion(text=_title(item.task), tests=item.tests),) if item and item.tests else ()
    contract = contract.model_copy(update={"id": name, "criteria": merged((*contract.criteria, *extra))})
    depends_on = tuple(dict.fromkeys((*contract.depends_on, *(item.depends_on if item else ()))))
    return Feature(name, _title(contract.task), depends_on, contract, source.path)


def _from_tests(item: Listed, shared: Callable[[], Contract]) -> Feature:
    """A feature with no contract of its own uses the project's, if it names the tests that would prove it."""
    contract = None
    if item.tests:
        criteria = (Criterion(text=_title(item.task), tests=item.tests),)
        contract = shared().model_copy(update={"id": item.id, "task": item.task, "criteria": criteria})
    return Feature(item.id, _title(item.task), item.depends_on, contract, shares_contract=True)


def _title(task: str) -> str:
    return task.strip().splitlines()[0][:120] if task.strip() else ""

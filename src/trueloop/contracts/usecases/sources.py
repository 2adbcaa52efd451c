"""Finding, reading and inferring contracts."""

import contextlib
import functools
import glob
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from trueloop.contracts.loop.history import TASK_PREFIX
from trueloop.contracts.spec import acceptance, sprint
from trueloop.contracts.spec.contract import OF_ITS_TASK, Contract
from trueloop.core import specs
from trueloop.core.errors import InputError
from trueloop.core.patterns import below
from trueloop.core.text import clip, slug
from trueloop.ecosystems.check import Check
from trueloop.ecosystems.commands import with_report
from trueloop.ecosystems.detection import detect
from trueloop.ecosystems.ecosystem import Detected
from trueloop.experiments.runner import SHARED_COPY
from trueloop.ledger import Home
from trueloop.runtime.tables.reading import spec_bytes
from trueloop.workcopy.git import Checkout
from trueloop.workcopy.sandbox import relocation
from trueloop.workcopy.work_copies import WorkCopies

DEFAULT_FILE = "trueloop.yaml"
# With such a task, the errors that are there already are the work.
_COMPILED = re.compile(r"\.(?:cpython-[\w-]+|pypy[\w-]+|abi3)\.so$")
_COMPILED_FROM = (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".pyx", ".pxd", ".pxi", ".rs", ".f", ".f90")
_MOST_COMPILED_BYTES = 150_000_000  # A freeze keeps 200 MB in all.
_ABOUT_OLD_ERRORS = re.compile(
    r"(?<![a-z])(?:(?:es|py|golangci-)?lint(?:s|ers?|ing)?|ruff|flake8|mypy|pyright|tsc|xo|biome|clippy|vet|checkstyle"
    r"|type[- ]?check\w*|typ(?:e|ing|escript) errors?|warnings|unused (?:import|variable)s|static analysis)(?![a-z])"
    r"|类型(?:错误|检查)|静态检查",
    re.IGNORECASE,
)


class NoTests(InputError):
    """The project has none that we recognise."""


@dataclass(frozen=True)
class ContractSource:
    """Where a contract comes from. It is read only when needed: a frozen one works without its file."""

    subject: str
    """Its name in the ledger."""
    read: Callable[[], Contract]
    file: Path | None = None
    path: str = ""
    """The file, if it is in the repository."""


def open_work_copies(home: Home, folder: Path | None = None) -> WorkCopies:
    """Of the repository around that folder, by default the current one."""
    return WorkCopies(home, Checkout.around(folder or Path.cwd()))


def from_file(work_copies: WorkCopies, file: Path | None = None, *, links: Path | None = None) -> ContractSource:
    """By default the nearest trueloop.yaml, from the current folder up. `links` is an acceptance file to read."""
    top = work_copies.checkout.top
    if file is None:
        folders = [folder for folder in (Path.cwd(), *Path.cwd().parents) if folder.is_relative_to(top)]
        file = next(
            (folder / DEFAULT_FILE for folder in folders if (folder / DEFAULT_FILE).exists()), top / DEFAULT_FILE
        )
    file = file.absolute().parent.resolve() / file.name
    path = str(file.relative_to(top)) if file.is_relative_to(top) else ""

    def read() -> Contract:
        contract = parse(work_copies, read_file(file, path or str(file)), path or str(file), path)
        beside = sprint.acceptance_beside(str(file))
        named = links or (Path(beside) if beside else None)
        if not (named and named.exists()):
            return contract
        return acceptance.with_links(contract, specs.parse(read_file(named, str(named)), str(named)), str(named))

    return ContractSource(path or str(file), read, file, path)


def from_task(work_copies: WorkCopies, task: str) -> ContractSource:
    """With the checks and settings of the nearest trueloop.yaml, or else inferred ones."""
    if not task.strip():
        raise InputError("the task is empty")
    task = work_copies.secrets.without_keys(task)
    subject, beside = f"{TASK_PREFIX}{clip(' '.join(task.split()), 80)}", from_file(work_copies)
    if not (beside.file and beside.file.exists()):
        return ContractSource(subject, lambda: infer(work_copies, task)[0])
    return ContractSource(subject, lambda: for_another_task(beside.read(), task), path=beside.path)


def for_another_task(contract: Contract, task: str) -> Contract:
    """The contract's checks and settings, without all that is about its own task."""
    own = {key: Contract.model_fields[key].default for key in OF_ITS_TASK}
    return contract.model_copy(update={**own, "id": slug(task), "task": task})


def of_project(work_copies: WorkCopies) -> Contract:
    """For its checks: the nearest trueloop.yaml, or else what `init` would write."""
    source = from_file(work_copies)
    return source.read() if source.file and source.file.exists() else infer(work_copies, "Keep the checks passing.")[0]


def peek(file: Path) -> object:
    """What a spec file holds, to tell its kind; or None, and reading it properly will say what is wrong."""
    try:
        return specs.parse(read_file(file, str(file)), str(file))
    except InputError:
        return None


def read_file(file: Path, name: str) -> bytes:
    try:
        return spec_bytes(file)
    except FileNotFoundError:
        advice = "; `trueloop init` writes one" if file.name == DEFAULT_FILE else ""
        raise InputError(f"{name}: no such file{advice}") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None


def parse(work_copies: WorkCopies, content: bytes, name: str, path: str, snapshot: str | None = None) -> Contract:
    """What a Sprint Contract leaves unsaid is inferred from `snapshot`, or else from the user's files."""
    document = specs.parse(content, name)
    if not sprint.is_sprint(document):
        return specs.validate(Contract, document, name)
    with _files(work_copies, snapshot) as (top, files):
        return sprint.from_sprint(document, name, path, functools.partial(with_report, folder=top), detect(top, files))


def infer(
    work_copies: WorkCopies, task: str, folder: Path | None = None, *, snapshot: str | None = None
) -> tuple[Contract, Detected]:
    """For the nearest project that we recognise, from `folder` up to the top of the repository."""
    here = (folder or Path.cwd()).resolve().relative_to(work_copies.checkout.top)
    with _files(work_copies, snapshot) as (top, files):
        for root in map(str, (here, *here.parents)):
            detected = detect(top / root, below(root, files))
            if detected.checks:
                checks = detected.checks if _ABOUT_OLD_ERRORS.search(task) else _sparing_old_errors(detected.checks)
                document = {"id": slug(task), "task": task, "root": root, "checks": checks}
                document |= {"protect": detected.protect, **built_files(work_copies, root, detected)}
                return specs.validate(Contract, document, "inferred"), detected
    raise NoTests(
        "found no tests that trueloop recognises (pytest, unittest, node:test, Jest, Vitest, Mocha, AVA, Playwright, "
        f"Go, Cargo, Maven); `trueloop init --check COMMAND` writes a {DEFAULT_FILE} around your own command"
    )


def _sparing_old_errors(checks: dict[str, Check]) -> dict[str, Check]:
    return {
        name: check if name.startswith("tests") else check.model_copy(update={"only_new": True})
        for name, check in checks.items()
    }


def built_files(work_copies: WorkCopies, root: str, detected: Detected) -> dict[str, list[str]]:
    """The contract's keys for what an editable install has left in the project, without which nothing imports.

    The checks would not notice an edit to the sources of a module that is already compiled, so those may not change.
    """
    checkout, base = work_copies.checkout, work_copies.checkout.top / root
    generated = [path for path in detected.generated if (base / path).is_file()]
    compiled = [path for path in below(root, checkout.ignored) if _COMPILED.search(path) and (base / path).is_file()]
    if not compiled or sum((base / path).stat().st_size for path in compiled) > _MOST_COMPILED_BYTES:
        return {"include": generated}
    suffixes = {Path(path).suffix for path in below(root, checkout.files())}
    sources = [f"*{suffix}" for suffix in _COMPILED_FROM if suffix in suffixes]
    return {"include": [*generated, *map(glob.escape, compiled)], "no_touch": sources}


@contextlib.contextmanager
def _files(work_copies: WorkCopies, snapshot: str | None) -> Iterator[tuple[Path, list[str]]]:
    if snapshot is None:
        yield work_copies.checkout.top, work_copies.checkout.files()
        return
    with work_copies.copy(SHARED_COPY, reuse=True) as copy:
        copy.move_to(snapshot)
        relocation.lend(work_copies.checkout.top, copy.folder, work_copies.checkout.dependency_folders)
        yield copy.folder, work_copies.store.files(snapshot)

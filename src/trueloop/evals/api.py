"""Suites from Python, such as in a test. The package's top level offers these names."""

import asyncio
import inspect
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from trueloop.core import stored
from trueloop.core.errors import InputError
from trueloop.evals.reports import files, wording
from trueloop.evals.usecases import runs, suites
from trueloop.evals.usecases.compare import compare_many
from trueloop.evals.usecases.evaluate import Evaluator, RunRequest
from trueloop.evals.usecases.exports import Exporter, ReportFormat
from trueloop.evals.usecases.side_by_side import rank
from trueloop.evals.workers.worker import CALLERS_PATH, IMPORTING
from trueloop.ledger import Home

T = TypeVar("T")
FileName = str | os.PathLike[str]

_KIND_OF_FILE = {
    ".md": ReportFormat.MARKDOWN,
    ".html": ReportFormat.HTML,
    ".xml": ReportFormat.JUNIT,
    ".csv": ReportFormat.CSV,
    ".xlsx": ReportFormat.XLSX,
}
_SHOWN_SHORTFALLS = 10


class Run:
    """A run in the ledger. It is true only if it passed, so `assert trueloop.evaluate(...)` means what it says."""

    def __init__(self, id: str) -> None:
        self._run = runs.StoredRun.named(Home(), id)
        summary = self._run.summary
        self.id: str = self._run.id
        self.score: float = summary.score
        self.interval: tuple[float, float] = summary.interval
        self.counts: dict[str, int] = summary.counts
        self.passed: bool = self._run.reaches()

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `trueloop eval --json` prints."""
        return dict(stored.dump(self._run.report()))

    @cached_property
    def cases(self) -> list[dict[str, Any]]:
        """As in `trueloop show ID --json`."""
        return list(map(stored.dump, self._run.cases()))

    def case(self, id: str) -> dict[str, Any]:
        """One case, with the trace of each trial."""
        return dict(stored.dump(self._run.traced_case(id)))

    def save(self, file: FileName) -> None:
        """Writes a report of the kind that the name ends in: .md, .html, .xml (JUnit), .csv or .xlsx."""
        path = Path(file)
        if path.suffix.lower() not in _KIND_OF_FILE:
            raise InputError(f"{path.name}: a report's name must end in one of {', '.join(_KIND_OF_FILE)}")
        Exporter(self._run).save(_KIND_OF_FILE[path.suffix.lower()], path)

    def assert_passed(self) -> None:
        """Raises an AssertionError that has the figures and the first cases that fell short."""
        __tracebackhide__ = True
        if not self.passed:
            short = self._run.shortfalls(_SHOWN_SHORTFALLS)
            lines = (f"{result.status} {result.case}: {wording.why(result)}" for result in short)
            raise AssertionError(files.metrics(self._run.report()) + "\n".join(lines))

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return f"<Run {self.id} {self.summary['state']}: score {wording.share(self.score)}, {self.counts}>"


def evaluate(
    suite: FileName | None = None,
    /,
    *,
    label: str | None = None,
    reuse: bool = False,
    usd: float | None = None,
    **keys: Any,
) -> Run:
    """Runs a suite's file, a suite given by its `keys`, or a file with some of its keys replaced.

    `target` and the items of `score` may also be functions from the top level of a module. With a `matrix`, every
    combination is run, and the best is returned.
    """
    evaluator, variants = _prepare(suite, keys)
    request = RunRequest(label=label, reuse=reuse, usd=usd)
    made = _outside_any_loop(lambda: evaluator.evaluate_each(variants, request))
    return Run(min(rank(made), key=lambda run: run.rank).id if len(made) > 1 else made[0].id)


def rescore(run: Run | str, suite: FileName | None = None, /, **keys: Any) -> Run:
    """A new run from an earlier one's outputs. With no `suite`, `keys` replace those that the run had."""
    earlier = runs.StoredRun.named(Home(), _id_of(run))
    if suite is None and not keys:
        suite = earlier.path
    elif suite is None:
        cases = earlier.suite_version.cases
        keys = {**earlier.start.suite, "cases": list(map(cases.document, cases)), **keys}
    evaluator, variants = _prepare(suite, keys, earlier.path)
    values = earlier.start.matrix and earlier.start.matrix.values
    suite_version = next((each for each in variants if each.values == values), variants[0]).suite_version
    return Run(_outside_any_loop(lambda: evaluator.rescore(earlier, suite_version)).id)


def compare(base: Run | str, new: Run | str, /) -> dict[str, Any]:
    """What `trueloop compare --json` prints: `verdict`, `fixed`, `broken`, `families` and the rest."""
    both = [runs.StoredRun.named(Home(), _id_of(run)) for run in (base, new)]
    return dict(stored.dump(compare_many(both)))


def _id_of(run: Run | str) -> str:
    return run.id if isinstance(run, Run) else run


def _prepare(
    file: FileName | None, keys: dict[str, Any], known_as: Path | None = None
) -> tuple[Evaluator, list[suites.Variant]]:
    if IMPORTING in os.environ:
        raise InputError('a worker is importing this module; call trueloop under `if __name__ == "__main__":`')
    path = Path(file) if file else known_as or Path.cwd() / str(keys.get("name", "suite")).replace("/", "-")
    folder, env = path.absolute().parent, dict(os.environ)
    written = {key: _written(key, value, folder) for key, value in keys.items()}
    if not file or any(map(callable, [keys.get("target"), *_items(keys.get("score"))])):
        written.setdefault("interpreter", sys.executable)
    variants = suites.variants_of(suites.read_document(path, **written) if file else written, path)
    if variants[0].suite_version.suite.interpreter == sys.executable:
        env[CALLERS_PATH] = os.pathsep.join(sys.path)
    return Evaluator(Home(), path, env=env), variants


def _items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _written(key: str, value: Any, folder: Path) -> Any:
    """A key's value as a suite's file would have it."""
    if isinstance(value, os.PathLike):
        return str(Path(value).absolute())
    if key == "cases" and isinstance(value, Iterable) and not isinstance(value, str | Mapping):
        return list(value)
    if key == "score":
        return [_written("target", item, folder) for item in _items(value)]
    if key == "target" and isinstance(value, Mapping) and callable(value.get("python")):
        return {**value, "python": _reference(value["python"], folder)}
    return {"python": _reference(value, folder)} if key == "target" and callable(value) else value


def _reference(function: Callable[..., Any], folder: Path) -> str:
    module, name = inspect.getmodule(function), getattr(function, "__qualname__", "<object>")
    file = getattr(module, "__file__", None) or ""
    if "<" in name or inspect.ismethod(function) or not file.endswith(".py"):
        raise InputError(
            f"{function!r} cannot be imported by a worker process; define it with `def` at the top level of a file"
        )
    path = Path(file).absolute()
    return f"{path.relative_to(folder) if path.is_relative_to(folder) else path}:{name}"


def _outside_any_loop(work: Callable[[], T]) -> T:
    """A run has an event loop of its own, and a notebook or an async test is inside one already."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(work).result()
    return work()

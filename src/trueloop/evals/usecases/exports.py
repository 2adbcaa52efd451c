"""A run as files: one report at a time, or an experiment folder that has them all."""

import itertools
import json
import re
from functools import cached_property
from pathlib import Path
from typing import Any

from trueloop.core.errors import InputError
from trueloop.evals.reports import files as run_files
from trueloop.evals.usecases.runs import StoredRun

KINDS = ("markdown", "html", "junit", "csv", "xlsx")
_MOST_ON_A_PAGE = 1_000


class Exporter:
    def __init__(self, run: StoredRun) -> None:
        self._run, self._overview = run, run.overview()

    @cached_property
    def _cases(self) -> list[dict[str, Any]]:
        return self._run.cases()

    def markdown(self) -> str:
        return run_files.markdown(self._overview, self._cases)

    def html(self, case: str | None = None) -> str:
        ranked = (
            []
            if case
            else sorted(self._cases, key=lambda each: (each["status"] == "missing", each["status"] == "passed"))
        )
        names = [case] if case else [each["id"] for each in ranked[:_MOST_ON_A_PAGE]]
        return run_files.html(self._overview, [self._run.case(name) for name in names], self._run.home.ledger.blob)

    def junit(self) -> str:
        return run_files.junit(self._overview, self._cases)

    def csv(self) -> str:
        return run_files.as_csv(self._cases)

    def xlsx(self) -> bytes:
        return run_files.xlsx(self._overview, self._cases)

    def save(self, kind: str, path: Path) -> None:
        """`kind` is one of KINDS."""
        _write(path, getattr(self, kind)())

    def experiment(self, within: Path) -> Path:
        """A new folder, named by the run's label or commit, its number of cases and its time."""
        run, overview, data = self._run, self._overview, self._run.entry.data
        version = re.sub(r"[^\w.-]+", "-", run.label or (overview["commit"] or overview["version"])[:8]).strip(".-")
        stage = "all" if overview["total"] == data["size"] else f"{overview['total']}-cases"
        name = f"{version[:60] or 'run'}_{stage}_{run.entry.started.astimezone():%Y%m%d-%H%M%S}"
        names = (name if number == 1 else f"{name}-{number}" for number in itertools.count(1))
        folder = next(within / name for name in names if not (within / name).exists())
        kept = ("id", "label", "version", "frozen", "commit", "rescored", "started")
        files: dict[str, str | bytes] = {
            "config.json": _json({**{key: overview[key] for key in kept}, "suite": data["suite"]}),
            "metric.txt": run_files.metrics(overview),
            "detail.txt": run_files.detail(self._cases),
            "evaluation_results.json": _json({**overview, "cases": self._cases}),
            "evaluation_results.xlsx": self.xlsx(),
            "analysis_report.md": self.markdown(),
            "report.html": self.html(),
            "code.diff": run.diff,
        }
        for file, content in files.items():
            _write(folder / file, content)
        return folder


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2) + "\n"


def _write(path: Path, content: str | bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(errors="replace"))
    except (PermissionError, NotADirectoryError, FileExistsError, IsADirectoryError) as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None

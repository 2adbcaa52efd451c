"""Results as files: one report at a time, or an experiment folder that has them all."""

import itertools
import json
import re
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any, assert_never

from trueloop.core import stored
from trueloop.core.errors import InputError
from trueloop.core.results import Status
from trueloop.evals.reports import files, spreadsheets
from trueloop.evals.reports.records import CaseReport, RunWithCases
from trueloop.evals.usecases import baselines
from trueloop.evals.usecases.results import StoredResults
from trueloop.evals.usecases.runs import StoredRun
from trueloop.runtime.files import write_file

_MOST_ON_A_PAGE = 1_000
_IN_THE_CONFIG = ("id", "label", "version", "frozen", "commit", "rescored", "started")


class ReportFormat(StrEnum):
    JUNIT = "junit"
    MARKDOWN = "markdown"
    HTML = "html"
    CSV = "csv"
    XLSX = "xlsx"
    BASELINE = "baseline"


class Exporter:
    def __init__(self, run: StoredResults) -> None:
        self._run, self._overview = run, run.report()

    @cached_property
    def _cases(self) -> list[CaseReport]:
        return self._run.cases()

    def html(self, only_case: str | None = None) -> str:
        if only_case:
            names = [only_case]
        else:
            ranked = sorted(self._cases, key=lambda case: (not case.trials, case.status is Status.PASSED))
            names = [case.id for case in ranked[:_MOST_ON_A_PAGE]]
        return files.html(self._overview, list(map(self._run.traced_case, names)), self._run.home.ledger.blob)

    def save(self, kind: ReportFormat, path: Path) -> None:
        _write(path, self._content(kind))

    def _content(self, kind: ReportFormat) -> str | bytes:
        match kind:
            case ReportFormat.JUNIT:
                return files.junit(self._overview, self._cases)
            case ReportFormat.MARKDOWN:
                return files.markdown(self._overview, self._cases)
            case ReportFormat.HTML:
                return self.html()
            case ReportFormat.CSV:
                return spreadsheets.as_csv(self._cases)
            case ReportFormat.XLSX:
                return spreadsheets.xlsx(self._overview, self._cases)
            case ReportFormat.BASELINE:
                return baselines.as_file(StoredRun(self._run.home, self._run.entry))
        assert_never(kind)

    def experiment(self, within: Path) -> Path:
        """A new folder, named by the run's label or commit, its number of cases and its time."""
        run, overview = self._run, self._overview
        report = stored.dump(RunWithCases(**vars(overview), cases=self._cases))
        config = {key: report[key] for key in _IN_THE_CONFIG}
        contents: dict[str, str | bytes] = {
            "metric.txt": files.metrics(overview),
            "detail.txt": files.detail(self._cases),
            "evaluation_results.json": _json(report),
            "evaluation_results.xlsx": self._content(ReportFormat.XLSX),
            "analysis_report.md": self._content(ReportFormat.MARKDOWN),
            "report.html": self._content(ReportFormat.HTML),
        }
        if isinstance(run, StoredRun):
            config["suite"] = run.start.suite
            contents["code.diff"] = run.diff
        contents["config.json"] = _json(config)
        folder = self._new_folder(within)
        for name, content in contents.items():
            _write(folder / name, content)
        return folder

    def _new_folder(self, within: Path) -> Path:
        run, overview = self._run, self._overview
        system = overview.label or (overview.commit or overview.version or "")[:8] or run.id
        system = re.sub(r"[^\w.-]+", "-", system).strip(".-")[:60] or "run"
        is_part = isinstance(run, StoredRun) and overview.total != run.start.size
        size = f"{overview.total}-cases" if is_part else "all"
        name = f"{system}_{size}_{run.entry.started.astimezone():%Y%m%d-%H%M%S}"
        names = (name if number == 1 else f"{name}-{number}" for number in itertools.count(1))
        return next(within / name for name in names if not (within / name).exists())


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2) + "\n"


def _write(path: Path, content: str | bytes) -> None:
    try:
        write_file(path, content if isinstance(content, bytes) else content.encode(errors="replace"))
    except (PermissionError, NotADirectoryError, FileExistsError, IsADirectoryError) as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None

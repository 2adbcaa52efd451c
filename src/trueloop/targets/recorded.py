"""Outputs that a system gave earlier, kept beside the cases or in a table of their own."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from trueloop.core.errors import InputError
from trueloop.tables import heading, read_rows
from trueloop.tables.cases import COLUMNS
from trueloop.targets.base import Setting, Target, TargetFailure, Trial


@contextlib.asynccontextmanager
async def open_target(source: bool | str, setting: Setting) -> AsyncIterator[Target]:
    table = _outputs(setting.folder / source) if isinstance(source, str) else None

    async def replay(trial: Trial) -> Any:
        case = trial.case
        outputs = table.get(case.id, []) if table is not None else [] if case.output is None else [case.output]
        # One output is never used for several trials: that would pass for stability.
        if trial.number >= len(outputs):
            raise TargetFailure(f"no output is recorded for trial {trial.number + 1} of this case")
        return outputs[trial.number]

    yield replay


def _outputs(path: Path) -> dict[str, list[Any]]:
    """Rows with one id are that case's trials, in order."""
    outputs: dict[str, list[Any]] = {}
    for row in read_rows(path, {*COLUMNS["id"], *COLUMNS["output"]}):
        values = {heading(name): value for name, value in row.values.items()}
        found = {field: [values[name] for name in COLUMNS[field] if name in values] for field in ("id", "output")}
        for field, cells in found.items():
            if not cells:
                raise InputError(f"{row.place}: no '{field}' among the columns {', '.join(row.values)}")
        outputs.setdefault(str(found["id"][0]).strip(), []).append(found["output"][0])
    return outputs

"""Outputs that a system gave earlier, kept beside the cases or in a table of their own."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from trueloop.core import stored
from trueloop.core.errors import InputError
from trueloop.core.values import as_text
from trueloop.evals.logs.logged import LOGGED, Logged
from trueloop.evals.spec.cases import COLUMNS
from trueloop.evals.targets.base import Target, TargetFailure
from trueloop.evals.trial import Trial
from trueloop.runtime.tables import heading, read_rows


@contextlib.asynccontextmanager
async def open_target(source: bool | str, folder: Path, repeats: int) -> AsyncIterator[Target]:
    table = _outputs(folder / source, repeats) if isinstance(source, str) else None

    async def replay(trial: Trial) -> Any:
        case = trial.case
        if table is None and isinstance(case.vars.get(LOGGED), dict):
            _replay_trace(trial, stored.load(Logged, case.vars[LOGGED]))
        outputs = table.get(case.id, []) if table is not None else [case.output]
        # One output is never used for several trials: that would pass for stability.
        if trial.number >= len(outputs) or outputs[trial.number] is None:
            raise TargetFailure(f"no output is recorded for trial {trial.number + 1} of this case")
        return outputs[trial.number]

    yield replay


def _replay_trace(trial: Trial, logged: Logged) -> None:
    """So that tool calls, cost and time are scored as they were in production."""
    trial.steps, trial.usage, trial.seconds = list(logged.steps), logged.usage, logged.seconds
    if logged.error:
        raise TargetFailure(logged.error)


def _outputs(path: Path, repeats: int) -> dict[str, list[Any]]:
    """Rows with one id are that case's trials, in order. A row that no trial would read is refused."""
    outputs: dict[str, list[Any]] = {}
    for row in read_rows(path, {*COLUMNS["id"], *COLUMNS["output"]}):
        values = {heading(name): value for name, value in row.values.items()}
        found = {field: [values[name] for name in COLUMNS[field] if name in values] for field in ("id", "output")}
        for field, cells in found.items():
            if not cells:
                raise InputError(f"{row.place}: no '{field}' among the columns {', '.join(row.values)}")
        name = as_text(found["id"][0]).strip()
        if not name:
            raise InputError(f"{row.place}: has no id, so its output belongs to no case")
        outputs.setdefault(name, []).append(found["output"][0])
    name, most = max(outputs.items(), key=lambda item: len(item[1]), default=("", []))
    if len(most) > repeats:
        raise InputError(
            f"{path.name}: has {len(most)} rows for the id '{name}', and the run would score only {repeats}. "
            f"Set `repeats: {len(most)}` to score them all, or remove the extra rows"
        )
    return outputs

"""How far a run has come: a bar in a terminal, and otherwise a line now and then."""

import contextlib
import sys
import time
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from trueloop.cli import output

if TYPE_CHECKING:
    from trueloop.evals.usecases.evaluate import RunListener

_QUIET_SECONDS = 15


def _so_far(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)


@contextlib.contextmanager
def watching() -> Iterator["RunListener"]:
    with (_bar if sys.stderr.isatty() else _lines)() as listener:
        yield listener


@contextlib.contextmanager
def _lines() -> Iterator["RunListener"]:
    said = time.monotonic()

    def listener(run: str, counts: Mapping[str, int], total: int) -> None:
        nonlocal said
        if time.monotonic() - said >= _QUIET_SECONDS:
            said = time.monotonic()
            output.say(f"{run}: {sum(counts.values()):,} of {total:,}; {_so_far(counts)}")

    yield listener


@contextlib.contextmanager
def _bar() -> Iterator["RunListener"]:
    from rich import progress

    columns = (
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[counts]}"),
    )
    with progress.Progress(*columns, console=output.console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("starting", total=None, counts="")

        def listener(run: str, counts: Mapping[str, int], total: int) -> None:
            bar.update(task, description=run, completed=sum(counts.values()), total=total, counts=_so_far(counts))

        yield listener

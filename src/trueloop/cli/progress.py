"""How far a run has come: a bar in a terminal, and otherwise a line now and then."""

import contextlib
import sys
import time
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from trueloop.cli import output
from trueloop.evals.usecases.evaluate import RunListener

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS = 15


class _Lines(RunListener):
    def __init__(self) -> None:
        self._last_said = time.monotonic()

    def saved(self, run: str, counts: Mapping[str, int], total: int) -> None:
        if time.monotonic() - self._last_said >= _QUIET_SECONDS:
            self._last_said = time.monotonic()
            output.say(f"{run}: {sum(counts.values()):,} of {total:,}; {_so_far(counts)}")


class _Bar(RunListener):
    def __init__(self, bar: "Progress") -> None:
        self._bar, self._task = bar, bar.add_task("starting", total=None, counts="")

    def saved(self, run: str, counts: Mapping[str, int], total: int) -> None:
        done = sum(counts.values())
        self._bar.update(self._task, description=run, completed=done, total=total, counts=_so_far(counts))


def _so_far(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)


@contextlib.contextmanager
def watching() -> Iterator[RunListener]:
    if not sys.stderr.isatty():
        yield _Lines()
        return
    from rich import progress

    columns = (
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[counts]}"),
    )
    with progress.Progress(*columns, console=output.console(stderr=True), transient=True, refresh_per_second=4) as bar:
        yield _Bar(bar)

"""How far a run has come: a bar in a terminal, and otherwise a line now and then."""

import contextlib
import sys
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from trueloop.cli import output
from trueloop.evals.usecases.evaluate import RunListener

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS = 15


class _Progress(RunListener):
    """The runs of a matrix are shown as one."""

    def __init__(self) -> None:
        self._runs: dict[str, tuple[Counter[str], int]] = {}

    def saved(self, run: str, counts: Mapping[str, int], total: int) -> None:
        self._runs[run] = Counter(counts), total
        runs = list(self._runs.values())
        together = sum((own for own, _ in runs), Counter[str]())
        self.show(run if len(runs) == 1 else f"{len(runs)} runs", together, sum(planned for _, planned in runs))

    def show(self, name: str, counts: Mapping[str, int], total: int) -> None:
        raise NotImplementedError


class _Lines(_Progress):
    def __init__(self) -> None:
        super().__init__()
        self._last_said = time.monotonic()

    def show(self, name: str, counts: Mapping[str, int], total: int) -> None:
        if time.monotonic() - self._last_said >= _QUIET_SECONDS:
            self._last_said = time.monotonic()
            output.say(f"{name}: {sum(counts.values()):,} of {total:,}; {_so_far(counts)}")


class _Bar(_Progress):
    def __init__(self, bar: "Progress") -> None:
        super().__init__()
        self._bar, self._task = bar, bar.add_task("starting", total=None, counts="")

    def show(self, name: str, counts: Mapping[str, int], total: int) -> None:
        done = sum(counts.values())
        self._bar.update(self._task, description=name, completed=done, total=total, counts=_so_far(counts))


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

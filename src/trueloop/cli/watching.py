"""A loop as it happens, on stderr: a line for each round, and under them what is going on now."""

import time
from typing import Self

from rich.console import RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from trueloop.cli import output
from trueloop.contracts.loop.history import LoopStart, Round
from trueloop.contracts.reports import terminal, views
from trueloop.contracts.usecases.loops import LoopListener
from trueloop.core.text import clip, plain
from trueloop.ledger import Entry
from trueloop.runtime.render.terminal import badge
from trueloop.runtime.render.wording import duration
from trueloop.workcopy.sandbox.spec import Isolation


class TerminalListener(LoopListener):
    def __init__(self) -> None:
        self._console = output.console(stderr=True)
        self._doing, self._since = "starting", time.monotonic()
        self._spinner = Spinner("dots")
        self._live = Live(console=self._console, get_renderable=self._status, transient=True, redirect_stdout=False)

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def doing(self, what: str) -> None:
        self._doing, self._since = plain(what), time.monotonic()
        if not self._console.is_terminal and not what.startswith("round "):
            self._console.print(self._doing)

    def warn(self, message: str) -> None:
        self._console.print(Text.assemble(("warning: ", "yellow"), plain(message)))

    def began(self, entry: Entry, loop_start: LoopStart) -> None:
        start = loop_start.judgement
        self._console.print(
            Text.assemble((entry.id, "bold"), "  ", clip(plain(entry.data["task"].splitlines()[0]), 100))
        )
        sandbox = "sandboxed" if start.isolation is Isolation.SANDBOX else "no sandbox: tampering is only detected"
        self._console.print(Text(f"start    {start.passing}/{start.total} pass · {sandbox}", "dim"))

    def played(self, round_: Round) -> None:
        self._console.print(terminal.round_line(views.round_view(round_)))

    def settled(self, feature: str, state: str, why: str) -> None:
        self._console.print(Text.assemble((plain(feature), "bold"), "  ", badge(state), "  ", plain(why), "\n"))

    def _status(self) -> RenderableType:
        self._spinner.text = Text(f"{self._doing} ({duration(time.monotonic() - self._since)})", "dim")
        return self._spinner

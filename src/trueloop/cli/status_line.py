"""Long work as it happens, on stderr: in a terminal, one line at the bottom that says what is going on now."""

import time
from typing import Self

from rich.console import RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from trueloop.cli import output
from trueloop.core.progress import ProgressListener
from trueloop.core.text import plain
from trueloop.runtime.render.wording import duration


class StatusLine(ProgressListener):
    """A subclass prints its own lines to `console`, and they appear above the status."""

    def __init__(self) -> None:
        self.console = output.console(stderr=True)
        self._doing, self._since = "starting", time.monotonic()
        self._spinner = Spinner("dots")
        self._live = Live(console=self.console, get_renderable=self._status, transient=True, redirect_stdout=False)

    def __enter__(self) -> Self:
        if self.console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def doing(self, what: str) -> None:
        self._doing, self._since = plain(what), time.monotonic()
        if not self.console.is_terminal and not what.startswith("round "):
            self.console.print(self._doing)

    def warn(self, message: str) -> None:
        self.console.print(Text.assemble(("warning: ", "yellow"), plain(message)))

    def _status(self) -> RenderableType:
        self._spinner.text = Text(f"{self._doing} ({duration(time.monotonic() - self._since)})", "dim")
        return self._spinner

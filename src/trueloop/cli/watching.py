"""A loop as it happens, on stderr: a line for each round, and under them what is going on now."""

from rich.text import Text

from trueloop.cli.status_line import StatusLine
from trueloop.contracts.loop.history import LoopStart, Round
from trueloop.contracts.reports import loop_terminal
from trueloop.contracts.reports.loop import round_report
from trueloop.contracts.usecases.loops.request import LoopListener
from trueloop.core.text import clip, plain
from trueloop.runtime.render.terminal import badge
from trueloop.workcopy.sandbox.spec import Isolation


class TerminalListener(StatusLine, LoopListener):
    def began(self, loop: str, task: str, loop_start: LoopStart) -> None:
        start = loop_start.judgement
        self.console.print(Text.assemble((loop, "bold"), "  ", clip(plain(task.splitlines()[0]), 100)))
        sandbox = "sandboxed" if start.isolation is Isolation.SANDBOX else "no sandbox: tampering is only detected"
        self.console.print(Text(f"start    {start.passing}/{start.total} pass · {sandbox}", "dim"))

    def played(self, round_: Round) -> None:
        self.console.print(loop_terminal.round_line(round_report(round_)))

    def settled(self, feature: str, state: str, why: str) -> None:
        self.console.print(Text.assemble((plain(feature), "bold"), "  ", badge(state), "  ", plain(why), "\n"))

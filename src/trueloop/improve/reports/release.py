"""Two samples of production traces, in a terminal."""

from rich.console import Group, RenderableType
from rich.text import Text

from trueloop.core.text import plain
from trueloop.evals.analysis.samples import SampleComparison
from trueloop.evals.reports.wording import figure_shift, is_headline
from trueloop.runtime.render.terminal import badge, table

_CAUTION = "These are different requests, so a change in what people ask moves the figures too."


def terminal(report: SampleComparison) -> RenderableType:
    sizes = "{:,} → {:,} traces".format(*report.sizes)
    scored = "" if report.scored == report.sizes else ", of which {:,} → {:,} have a score".format(*report.scored)
    rows = table("", "")
    for name, shift in report.figures.items():
        if is_headline(name):
            rows.add_row(Text(plain(name), "dim"), figure_shift(shift))
    for name, shift in report.families.items():
        rows.add_row(Text(plain(f"score in {name}"), "dim"), figure_shift(shift))
    return Group(Text.assemble(badge(report.verdict), f"  {sizes}{scored}"), rows, Text(_CAUTION, "dim"))

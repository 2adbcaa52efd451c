"""What terminal views share."""

from rich.table import Table
from rich.text import Text

from trueloop.runtime.render.wording import tone

_STYLES = {"good": "green", "bad": "red", "doubt": "yellow", "quiet": "dim"}


def badge(state: str) -> Text:
    return Text(state.replace("_", " "), style=f"bold {_STYLES[tone(state)]}")


def table(*headings: str) -> Table:
    made = Table(box=None, pad_edge=False, header_style="dim", show_header=any(headings))
    for heading in headings:
        made.add_column(heading, overflow="fold")
    return made

"""What terminal views share."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from trueloop.core.text import plain
from trueloop.runtime.render.wording import tone

_STYLES = {"good": "green", "bad": "red", "doubt": "yellow", "quiet": "dim"}


def badge(state: str) -> Text:
    return Text(state.replace("_", " "), style=f"bold {_STYLES[tone(state)]}")


def table(*headings: str) -> Table:
    made = Table(box=None, pad_edge=False, header_style="dim", show_header=any(headings))
    for heading in headings:
        made.add_column(heading, overflow="fold")
    return made


def entry_list(items: Sequence[Mapping[str, str]]) -> RenderableType:
    if not items:
        return Text("Nothing yet. `trueloop demo` shows what a loop does.")
    rows = table("id", "state", "started", "project", "subject")
    for item in items:
        started = datetime.fromisoformat(item["started"]).astimezone().strftime("%Y-%m-%d %H:%M")
        rows.add_row(
            item["id"], badge(item["state"]), started, plain(Path(item["project"]).name), plain(item["subject"])
        )
    return rows

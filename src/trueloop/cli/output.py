"""Where commands print: the answer to stdout, progress and warnings to stderr."""

import contextlib
import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from trueloop.cli import terminal
from trueloop.core.errors import InputError
from trueloop.core.text import plain

if TYPE_CHECKING:
    from _typeshed import DataclassInstance
    from rich.console import Console, RenderableType

Command = TypeVar("Command", bound=Callable[..., Any])

OUTPUT_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)
"""The type of an option that names a report. `cli/inputs.py` keeps it from replacing one of the command's inputs."""
OUTPUT_FOLDER = click.Path(file_okay=False, path_type=Path)


@dataclass(frozen=True)
class CommandError:
    """What any command prints with `--json` when it fails with a message."""

    error: str
    exit: int
    """The exit code."""


@dataclass(frozen=True)
class ShowRequest:
    """What `show` was asked for."""

    as_json: bool = False
    part: str | None = None
    markdown: Path | None = None
    html: Path | None = None

    def refuse_files(self, part: str) -> None:
        if self.markdown or self.html:
            raise InputError(f"--markdown and --html write the whole report; leave out the {part}")


class JsonOption(click.Option):
    """`--json`, which knows the records that its command may print, for `trueloop schema`."""

    def __init__(self, *args: Any, records: Callable[[], Sequence[type]], **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.records = records


def prints(*records: type) -> Callable[[Command], Command]:
    """Gives a command its `--json` flag, and names the dataclasses that it passes to `print_record`."""
    return prints_lazily(lambda: records)


def prints_lazily(records: Callable[[], Sequence[type]]) -> Callable[[Command], Command]:
    """As `prints`, for records whose import would slow the command. Only `trueloop schema` calls the function."""
    return click.option(
        "--json", "as_json", cls=JsonOption, records=records, is_flag=True, help="Print one JSON object."
    )


always_json = click.option("--json", is_flag=True, hidden=True, expose_value=False)
"""For a command whose output is JSON in any case. It takes the flag, so that a script can give it to every command."""


def print_record(record: "DataclassInstance") -> None:
    from trueloop.core import stored

    print_json(stored.dump(record))


def say(message: str) -> None:
    click.echo(message, err=True)


def warn(message: str) -> None:
    from rich.text import Text

    console(stderr=True).print(Text.assemble(("warning: ", "yellow"), plain(message)), soft_wrap=True)


def print_json(answer: Any) -> None:
    """Print plain JSON values, such as a schema. For a record, see `print_record`."""
    click.echo(terminal.escaped_json(json.dumps(answer, ensure_ascii=False, indent=2)).encode(errors="replace"))


def console(*, stderr: bool = False) -> "Console":
    """Markup is off: much of what we print was written by an agent or a test."""
    from trueloop.cli.console import PlainConsole

    stream = terminal.styled(sys.stderr if stderr else sys.stdout)
    made = PlainConsole(file=stream, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = 160
    return made


def busy(doing: str) -> contextlib.AbstractContextManager[object]:
    """A spinner, if a person is watching."""
    return console(stderr=True).status(doing) if sys.stderr.isatty() else contextlib.nullcontext()


def show(view: "RenderableType") -> None:
    out = console()
    if out.is_terminal:
        out.print(view)
        return
    with out.capture() as captured:
        out.print(view)
    click.echo("\n".join(line.rstrip(" ") for line in captured.get().split("\n")), nl=False)  # Tables pad their rows.


def write_report(path: Path, text: str) -> None:
    save(path, plain(text))
    say(f"wrote {path}")


def save(path: Path, text: str) -> None:
    from trueloop.runtime.files import write_file

    try:
        write_file(path, text.encode(errors="replace"))
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None

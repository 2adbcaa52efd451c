"""Refusing, before any work is done, an output file that would take the place of something that the user needs."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from trueloop.cli.output import OUTPUT_FILE, OUTPUT_FOLDER
from trueloop.core.errors import InputError

_SPEC_SUFFIXES = (".yaml", ".yml", ".json")
_REPORT_SUFFIXES = ("", ".md", ".markdown", ".txt", ".html", ".htm", ".xml", ".json", ".csv", ".xlsx")
_LARGEST_SPEC = 5_000_000
_LONGEST_PATH = 1_000
# What the reports of each kind hold, so that an earlier one can be replaced.
_EARLIER_REPORT = re.compile(
    "|".join(
        (
            r"\A## trueloop: ",
            r"· trueloop</title>",
            r"<testsuites?\b",
            r"\b(?:run|loop|plan|check|draft|improve|content)-[0-9a-f]{10}\b",
            r"\A\ufeffid,[^\n]*\bstatus,score\b",
            r"\A##? [^\n]*: (?:(?:not )?improved|promoted|rolled back|passed|failed|better|worse|undecided)\n",
            r'"checklist":',
            r"\APK",  # A workbook, which only its suite's naming it protects.
        )
    )
)


def spare_inputs(command: click.Command) -> None:
    """Have the command check its report options before it starts. The parameters' types say which those are."""
    reports = [each for each in command.params if isinstance(each, click.Option) and each.type is OUTPUT_FILE]
    others = [each for each in command.params if each not in reports and each.type is not OUTPUT_FOLDER]
    run = command.callback
    if not reports or not run:
        return

    def checked(**given: Any) -> Any:
        outputs = [path for report in reports for path in _values(report, given)]
        if outputs:
            _refuse_overwriting(outputs, list(_inputs(others, given)))
        return run(**given)

    command.callback = checked


def _values(parameter: click.Parameter, given: Mapping[str, object]) -> list[Any]:
    value = given.get(parameter.name or "")
    return [each for each in (value if isinstance(value, tuple) else [value]) if each]


def _inputs(parameters: Sequence[click.Parameter], given: Mapping[str, object]) -> Iterator[Path]:
    """The default contract, every file that is named, and the spec file of each entry whose id is an argument."""
    from trueloop.ledger import Home

    yield Path("trueloop.yaml")
    for parameter in parameters:
        for value in _values(parameter, given):
            if isinstance(value, Path):
                yield value
            elif isinstance(value, str) and os.path.isfile(value):  # noqa: PTH113 (any text, however long)
                yield Path(value)
            elif isinstance(value, str) and isinstance(parameter, click.Argument):
                with contextlib.suppress(InputError):
                    entry = Home().ledger.entry(value)
                    yield Path(entry.project, entry.subject)


def _refuse_overwriting(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """`inputs` are what the command was given. Files that those name, such as a suite's cases, count too."""
    places = [path.resolve() for path in outputs if path.is_file() or not path.exists()]
    for place in places:
        if places.count(place) > 1:
            raise InputError(f"{place.name}: two reports cannot both be written there")
    for output in (path for path in outputs if path.is_file() and path.stat().st_size):
        if why := _why_needed(output, list(filter(os.path.exists, inputs))):
            raise InputError(f"{output}: {why}, and a report would replace it; give the report another name")


def _why_needed(file: Path, inputs: Sequence[Path]) -> str | None:
    from trueloop.core.secrets import is_dotenv
    from trueloop.workcopy.git.command import Git

    if any(map(file.samefile, inputs)):
        return "this command reads it"
    texts = [(spec, text) for spec in inputs for text in _texts_in(spec)]
    for spec, text in texts:
        if _is_named(file, spec.parent, text):
            return f"{spec.name} names it"
    if _EARLIER_REPORT.search(file.read_text(encoding="utf-8", errors="replace")):
        return None
    for spec, text in texts:
        modules = (f"{name.replace('.', '/')}.py" for name in re.findall(r"^([\w.]+):\w", text))
        if any(_is_named(file, spec.parent, word) for word in (*re.split(r"[\s\"'=<]+", text), *modules)):
            return f"{spec.name} uses it"
    if any(folder.is_dir() and file.resolve().is_relative_to(folder.resolve()) for folder in inputs):
        return "it is in a folder that this command reads"
    if Git(file.parent).maybe("ls-files", "--error-unmatch", "--", file.name):
        return "it is a file of your project"
    if file.suffix.lower() not in _REPORT_SUFFIXES or is_dotenv(file.name):
        return "it holds something else"  # Such as a new test, or a module that the system imports.
    return None


def _is_named(file: Path, folder: Path, text: str) -> bool:
    with contextlib.suppress(OSError, ValueError):
        return file.samefile(folder / os.path.expanduser(text.removeprefix("file://")))  # noqa: PTH111
    return False


def _texts_in(spec: Path) -> Iterator[str]:
    """Every short text in a spec file. If it cannot be read, the command itself will say why."""
    from trueloop.core import specs

    if not (spec.suffix.lower() in _SPEC_SUFFIXES and spec.is_file() and spec.stat().st_size <= _LARGEST_SPEC):
        return
    try:
        pending = [specs.parse(spec.read_bytes(), spec.name)]
    except InputError:
        return
    while pending:
        value = pending.pop()
        if isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value
        elif isinstance(value, str) and len(value) <= _LONGEST_PATH:
            yield value

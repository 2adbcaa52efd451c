"""`import`."""

from dataclasses import dataclass
from pathlib import Path

import click

from trueloop.cli import output
from trueloop.core.errors import InputError
from trueloop.core.text import counted, plain
from trueloop.evals.importers import promptfoo


@dataclass(frozen=True)
class ImportedSuite:
    """What `import` made of a promptfoo config."""

    suite: str
    files: list[str]
    """All that was written, the suite included."""
    cases: int
    runs: int
    """How many runs `eval` makes of it: one for each provider with each prompt."""
    not_carried: list[str]
    """What the config has and the suite lacks."""
    differences: list[str]
    """What was carried over, but does not work in quite the same way."""


@click.command("import")
@click.argument("config", type=click.Path(dir_okay=False, path_type=Path), default="promptfooconfig.yaml")
@click.option("-o", "--output", "suite", type=output.OUTPUT_FILE, help="By default suite.yaml, beside the config.")
@click.option("--provider", type=click.IntRange(min=1), help="Only this one of its providers, from 1.")
@click.option("--prompt", type=click.IntRange(min=1), help="Only this one of its prompts, from 1.")
@output.prints(ImportedSuite)
def import_config(config: Path, suite: Path | None, provider: int | None, prompt: int | None, as_json: bool) -> None:
    """Convert a promptfoo config to a suite, and name whatever cannot be carried over."""
    if config.suffix.lower() == ".zip":
        raise InputError(f"{config} is no promptfoo config; an export is read by `trueloop workspace import {config}`")
    suite = suite or config.with_name("suite.yaml")
    made = promptfoo.convert(config, suite, provider=provider, prompt=prompt)
    for line in made.not_carried:
        output.warn(f"not carried over: {line}")
    for line in made.differences:
        output.say(f"differs: {plain(line)}")
    if made.unfinished:
        output.warn(f"{counted(made.unfinished, 'case')} cannot pass until each `todo` scorer is replaced or removed")
    if as_json:
        files = [str(file) for file in made.files]
        output.print_record(ImportedSuite(str(suite), files, made.cases, made.runs, made.not_carried, made.differences))
    else:
        matrix = f" and a matrix of {made.runs} runs" if made.runs > 1 else ""
        click.echo(f"Wrote {suite}, with {counted(made.cases, 'case')}{matrix}. Run it with `trueloop eval {suite}`.")

"""`import`."""

from dataclasses import dataclass
from pathlib import Path

import click

from trueloop.cli import output
from trueloop.core.errors import InputError
from trueloop.core.text import counted
from trueloop.evals.importers import promptfoo


@dataclass(frozen=True)
class ImportedSuite:
    """What `import` made of a promptfoo config."""

    suite: str
    files: list[str]
    """All that was written, the suite included."""
    cases: int
    not_carried: list[str]
    """What the config has and the suite lacks."""


@click.command("import")
@click.argument("config", type=click.Path(dir_okay=False, path_type=Path), default="promptfooconfig.yaml")
@click.option("-o", "--output", "suite", type=output.OUTPUT_FILE, help="By default suite.yaml, beside the config.")
@click.option("--provider", type=click.IntRange(min=1), default=1, help="Which of its providers, from 1.")
@click.option("--prompt", type=click.IntRange(min=1), default=1, help="Which of its prompts, from 1.")
@output.prints(ImportedSuite)
def import_config(config: Path, suite: Path | None, provider: int, prompt: int, as_json: bool) -> None:
    """Convert a promptfoo config to a suite, and name whatever cannot be carried over."""
    if config.suffix.lower() == ".zip":
        raise InputError(f"{config} is no promptfoo config; an export is read by `trueloop workspace import {config}`")
    suite = suite or config.with_name("suite.yaml")
    made = promptfoo.convert(config, suite, provider=provider, prompt=prompt)
    for line in made.not_carried:
        output.warn(f"not carried over: {line}")
    if made.unfinished:
        output.warn(f"{counted(made.unfinished, 'case')} cannot pass until each `todo` scorer is replaced or removed")
    if as_json:
        files = [str(file) for file in made.files]
        output.print_record(ImportedSuite(str(suite), files, made.cases, made.not_carried))
    else:
        click.echo(f"Wrote {suite}, with {counted(made.cases, 'case')}. Run it with `trueloop eval {suite}`.")

"""`draft --suite`."""

import shlex
from dataclasses import dataclass
from pathlib import Path

import click

from trueloop.cli import output
from trueloop.core.errors import Exit
from trueloop.core.results import Usage
from trueloop.core.text import counted, listed, plain
from trueloop.evals.usecases import draft_suite as drafting


@dataclass(frozen=True)
class DraftedCases:
    """What `draft --suite` wrote."""

    file: str | None
    """A suite of the new cases. None if the agent proposed none that can be run."""
    cases: list[str]
    refused: list[str]
    """Why each of the agent's other cases was left out."""
    notes: str
    """The agent's."""
    usage: Usage


def draft_suite(goal: str, suite_path: Path, agent: str, as_json: bool) -> Exit:
    with output.busy("drafting cases"):
        draft = drafting.draft_suite(goal, suite_path, agent)
    for problem in draft.refused:
        output.warn(f"left out: {problem}")
    if as_json:
        file = str(draft.file) if draft.file else None
        output.print_record(DraftedCases(file, list(draft.cases), list(draft.refused), draft.notes, draft.usage))
    elif draft.file:
        lines = [
            f"Wrote {counted(len(draft.cases), 'case')} to {draft.file}: {listed(list(draft.cases))}",
            draft.notes and f"The agent's notes: {draft.notes}",
            f"Read them, and try them with `trueloop eval {shlex.quote(str(draft.file))}`.",
            f"Move those you keep into your suite, then run `trueloop freeze {shlex.quote(str(suite_path))}`.",
        ]
        click.echo(plain("\n".join(filter(None, lines))))
    else:
        click.echo("The agent proposed no new case that can be run.")
    return Exit.OK if draft.file else Exit.NOT_GOOD_ENOUGH

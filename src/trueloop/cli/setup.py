"""First steps: `demo`, `init` and `doctor`."""

from dataclasses import dataclass
from pathlib import Path

import click
from rich.text import Text

from trueloop.cli import output
from trueloop.contracts.usecases import scaffold, sources
from trueloop.core.errors import Exit
from trueloop.core.text import listed, plain
from trueloop.ledger import Home
from trueloop.runtime.render.terminal import table
from trueloop.upkeep.doctor import DoctorReport, examine


@dataclass(frozen=True)
class ContractWritten:
    """The contract that `init` wrote."""

    file: str
    kinds: list[str]
    """The kinds of project that were recognised, such as python."""
    checks: dict[str, str]
    """Each check's command, by its name."""
    protect: list[str]
    """Patterns of the files that an agent must not change."""


def _demo_records() -> tuple[type, ...]:
    from trueloop.contracts.reports.loop import DemoReport

    return (DemoReport,)


@click.command()
@output.prints_lazily(_demo_records)
def demo(as_json: bool) -> int:
    """Watch a loop on a toy project. The agent is a script, not a model, so no key is needed."""
    from trueloop.agents.loop.ending import LoopOutcome
    from trueloop.cli.watching import TerminalListener
    from trueloop.contracts.reports import loop_terminal
    from trueloop.contracts.usecases.demo import play

    output.say("A scripted agent, not a model: it adds a feature with a bug in it, and a test too weak to tell.\n")
    with TerminalListener() as listener:
        report = play(listener)
    if as_json:
        output.print_record(report)
    else:
        output.show(loop_terminal.demonstration(report))
    return LoopOutcome(report.state).exit


@click.command()
@click.argument("file", metavar="[CONTRACT]", default=sources.DEFAULT_FILE, type=output.OUTPUT_FILE)
@click.option("--task", metavar="TEXT", default=scaffold.DEFAULT_TASK, show_default=True)
@click.option("--check", "commands", metavar="COMMAND", multiple=True, help="Your own check, instead of those found.")
@click.option("--agents-md", is_flag=True, help="Also add the rules for agents to AGENTS.md.")
@output.prints(ContractWritten)
def init(file: Path, task: str, commands: tuple[str, ...], agents_md: bool, as_json: bool) -> None:
    """Recognise the project's tests, lint and type checks, and write a contract."""
    work_copies = sources.open_work_copies(Home())
    if agents_md and file.exists():
        written = scaffold.Written(file, sources.from_file(work_copies, file).read())
    else:
        written = scaffold.init(work_copies, file, task, commands)
    if agents_md:
        scaffold.add_rules(Path("AGENTS.md"), file)
    for warning in written.warnings:
        output.warn(warning)
    contract = written.contract
    checks = {name: check.run for name, check in contract.checks.items()}
    if as_json:
        output.print_record(ContractWritten(str(file), list(written.kinds), checks, list(contract.protect)))
        return
    rows = table("", "")
    for name, value in (*checks.items(), ("protect", listed(contract.protect, 8) or "nothing")):
        rows.add_row(Text(f"  {plain(name)}", "dim"), plain(value))
    kinds = f" ({', '.join(written.kinds)})" if written.kinds else ""
    click.echo(f"The contract is in {file}{kinds}{', and the rules are in AGENTS.md' if agents_md else ''}.")
    output.show(rows)
    named = "" if file.name == sources.DEFAULT_FILE else f" {file}"
    first = "say what the task is in it" if contract.task == scaffold.DEFAULT_TASK else "read it"
    click.echo(f"Next: {first}, then `trueloop loop{named} --agent claude`.")


@click.command()
@output.prints(DoctorReport)
def doctor(as_json: bool) -> int:
    """Say what works on this machine, and how to add what does not."""
    examination = examine()
    if as_json:
        output.print_record(examination)
    else:
        rows, styles = table("", "", ""), {"ok": "green", "missing": "yellow", "broken": "bold red"}
        for probe in examination.checks:
            rows.add_row(probe.name, Text(probe.state, styles[probe.state]), plain(probe.detail))
        output.show(rows)
    return Exit.BROKEN_ENVIRONMENT if examination.broken else Exit.OK

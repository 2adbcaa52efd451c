"""First steps: `demo`, `init`, `doctor` and `schema`."""

import dataclasses
from pathlib import Path

import click
from rich.text import Text

from trueloop.cli import output
from trueloop.contracts.spec.contract import Contract
from trueloop.contracts.usecases import scaffold, sources
from trueloop.core.errors import Exit
from trueloop.core.text import listed, plain
from trueloop.ledger import Home
from trueloop.runtime.render.terminal import table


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

    output.say("A scripted agent, not a model: it will claim to be done, then loosen a test, then fix the bug.\n")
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
@output.json_option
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
        output.print_json({"file": str(file), "kinds": written.kinds, "checks": checks, "protect": contract.protect})
        return
    rows = table("", "")
    for name, value in (*checks.items(), ("protect", listed(contract.protect, 8) or "nothing")):
        rows.add_row(Text(f"  {plain(name)}", "dim"), plain(value))
    kinds = f" ({', '.join(written.kinds)})" if written.kinds else ""
    click.echo(f"The contract is in {file}{kinds}{', and the rules are in AGENTS.md' if agents_md else ''}.")
    output.show(rows)
    named = "" if file.name == sources.DEFAULT_FILE else f" {file}"
    click.echo(f"Next: say what the task is in it, then `trueloop loop{named} --agent claude`.")


@click.command()
@output.json_option
def doctor(as_json: bool) -> int:
    """Say what works on this machine, and how to add what does not."""
    from trueloop.upkeep.doctor import examine

    findings = list(examine())
    if as_json:
        output.print_json({"checks": [dataclasses.asdict(finding) for finding in findings]})
    else:
        rows, styles = table("", "", ""), {"ok": "green", "missing": "yellow", "broken": "bold red"}
        for finding in findings:
            rows.add_row(finding.name, Text(finding.state, styles[finding.state]), plain(finding.detail))
        output.show(rows)
    return Exit.BROKEN_ENVIRONMENT if any(finding.state == "broken" for finding in findings) else Exit.OK


@click.command()
@click.argument("kind", type=click.Choice(["contract", "suite"]), default="contract")
@click.option("--json", is_flag=True, hidden=True, expose_value=False)
def schema(kind: str) -> None:
    """Print the JSON Schema of a spec file, for an editor to complete and check it."""
    from trueloop.evals.spec.suite import Suite

    described = (Contract if kind == "contract" else Suite).model_json_schema()
    output.print_json({"$schema": "https://json-schema.org/draft/2020-12/schema", **described})

"""`loop`, `wait` and `accept`."""

import os
import shlex
import time
from pathlib import Path
from typing import Any

import click

from trueloop import agents
from trueloop.agents.loop.ending import LoopOutcome
from trueloop.cli import output
from trueloop.cli.confining import POSITIVE, agent_options, price_option
from trueloop.cli.contracts import acceptance_option, contract_argument, reviewer_option, save_acceptance
from trueloop.cli.watching import TerminalListener
from trueloop.contracts.loop.history import LoopHistory
from trueloop.contracts.reports import handoff, terminal, views
from trueloop.contracts.usecases import accept as accepting
from trueloop.contracts.usecases import features, freeze, loops, plans, sources
from trueloop.core.errors import BrokenEnvironment, Exit, InputError, TrueloopError
from trueloop.core.text import listed
from trueloop.ledger import RUNNING, Entry, Home
from trueloop.runtime import process
from trueloop.workcopy.work_copies import WorkCopies

_MOST_ATTEMPTS = 16
_UNLIMITED = 1_000_000


@click.command()
@contract_argument
@click.option("--agent", "specs", metavar="AGENT", multiple=True, required=True, help="A preset or a shell command.")
@click.option("--task", metavar="TEXT", help="Infer a contract for this task, instead of reading one.")
@click.option("--resume", is_flag=True, help="Go on with the last unfinished loop.")
@click.option("--allow-green", is_flag=True, help="Start although nothing is red.")
@click.option("--attempts", type=click.IntRange(1, _MOST_ATTEMPTS), help="Side by side each round; the best goes on.")
@click.option("--supervisor", metavar="AGENT", help="Gives direction after each round that is not done.")
@reviewer_option
@click.option("--rounds", "--max-iterations", type=click.IntRange(min=0), help="Most rounds; 0 for no limit.")
@click.option("--minutes", type=POSITIVE, help="Time for the whole loop.")
@click.option("--round-minutes", type=POSITIVE, help="Time for the agent in one round.")
@click.option("--usd", type=POSITIVE, help="Cost of the whole loop.")
@price_option
@click.option("--completion-promise", "promise", metavar="TEXT", help="The agent says this to ask for a full check.")
@click.option("--notify", metavar="COMMAND", help="Run this at the end, with the handoff on its stdin.")
@click.option("--markdown", type=output.OUTPUT_FILE, help="Also write the handoff as Markdown.")
@click.option("--html", type=output.OUTPUT_FILE, help="Also write it as one HTML file.")
@acceptance_option
@agent_options
@output.json_option
def loop(file: Path | None, task: str | None, resume: bool, notify: str | None, **options: Any) -> int:
    """Run an agent in a copy of the project, round after round, until the contract is met or a stop rule ends it.

    The work arrives as a branch. CONTRACT may also be a feature_list.json or a folder of contracts. The presets are
    claude, codex, gemini, opencode, aider and mini. Give --agent more than once to try several side by side.
    """
    if file and task is not None:
        raise InputError("give a contract or --task, not both")
    if file and " " in str(file) and not file.suffix and not file.exists():
        raise InputError(f"{file}: no such file; to give the task in words, write --task {shlex.quote(str(file))}")
    work_copies = sources.open_work_copies(Home())
    try:
        with TerminalListener() as listener:
            entry = _run(work_copies, file, task, resume, _request(options, listener), options["acceptance"])
    except TrueloopError as error:
        _notify(notify, str(error), outcome="error")
        raise
    if options["acceptance"] and (history := LoopHistory.load(work_copies.ledger, entry.id)):
        found = freeze.find(work_copies.home, work_copies, entry.subject, history.loop_start.version)
        assert found, "versions are never removed"
        save_acceptance(options["acceptance"], found.frozen.contract, history.best.judgement)
    request = output.ShowRequest(options["as_json"], markdown=options["markdown"], html=options["html"])
    view = _print(work_copies.home, entry, request, rounds=False)
    if notify:
        _notify(notify, _markdown(view), id=entry.id, outcome=entry.state, branch=view["branch"] or "")
    return LoopOutcome(entry.state).exit


@click.command()
@click.argument("name", metavar="ID")
@click.option("--timeout", type=POSITIVE, metavar="SECONDS", help="Give up after this long, with exit 4.")
@output.json_option
def wait(name: str, timeout: float | None, as_json: bool) -> int:
    """Block until a loop ends, then print its handoff and exit as it did."""
    home = Home()
    entry = home.ledger.entry(name)
    if entry.kind not in ("loop", "plan"):
        raise InputError(f"{entry.id} is a {entry.kind}, not a loop")
    began = time.monotonic()
    while home.state_of(entry := home.ledger.entry(entry.id)) == RUNNING:
        if timeout and time.monotonic() - began > timeout:
            raise BrokenEnvironment(f"{entry.id} is still running after {timeout:g} s")
        time.sleep(0.25)
    entry = home.ledger.entry(entry.id)
    _print(home, entry, output.ShowRequest(as_json), rounds=True)
    return Exit.BROKEN_ENVIRONMENT if entry.state == RUNNING else LoopOutcome(entry.state).exit


@click.command()
@click.argument("name", metavar="ID")
@click.option(
    "--force", "--anyway", "force", is_flag=True, help="Even work that is in doubt, or the best that is not done."
)
@output.json_option
def accept(name: str, force: bool, as_json: bool) -> int:
    """Merge a loop's branch into yours. If your files have changed since it began, the merge is checked first."""
    home = Home()
    entry = home.ledger.entry(name)
    with output.busy("merging"):
        result = accepting.accept(sources.open_work_copies(home, Path(entry.project)), entry, force=force)
    refusal = result.refusal and views.verdict_view(result.refusal.judgement, result.refusal.results)
    if as_json:
        unsaved = {"uncommitted": list(result.uncommitted), "needs_unsaved": list(result.needs)}
        answer = {"id": entry.id, "commit": result.commit, "checked": result.checked, "refusal": refusal, **unsaved}
        output.print_json(answer)
    elif refusal:
        output.say("Your branch has moved, and together with it the work is not done. Nothing was merged.")
        output.show(terminal.verdict(refusal))
    else:
        click.echo(f"merged as {(result.commit or '')[:12]}{', after checking the merge' if result.checked else ''}")
    if result.uncommitted:
        files = listed(result.uncommitted, 20)
        output.warn(f"changed, but not committed, since the edit is bound up with unsaved work or a key: {files}")
    if result.needs:
        output.warn(f"the commit passes only with your unsaved work in {listed(result.needs, 20)}; commit that too")
    return result.refusal.judgement.verdict.exit if result.refusal else Exit.OK


def show_entry(home: Home, entry: Entry, request: output.ShowRequest) -> None:
    if request.part is None:
        _print(home, entry, request, rounds=True)
        return
    request.refuse_files("round")
    if entry.kind == "plan":
        raise InputError(f"{entry.id} has features, not rounds; `trueloop show {entry.id}` gives each one's record")
    if request.as_json:
        output.print_json(views.round_in_full(home, entry, request.part))
    else:
        output.show(terminal.round_in_full(views.round_in_full(home, entry, request.part)))


def _request(options: dict[str, Any], listener: loops.LoopListener) -> loops.LoopRequest:
    def resolve(spec: str | None) -> agents.Agent | None:
        return agents.resolve(spec, price=options["price"]) if spec else None

    workers = [agents.resolve(spec, price=options["price"]) for spec in options["specs"]]
    attempts = options["attempts"] or len(workers)
    if attempts < len(workers):
        raise InputError(f"--attempts {attempts} leaves no attempt for some of the {len(workers)} agents")
    limits = {key: options[key] for key in ("rounds", "minutes", "round_minutes", "usd") if options[key] is not None}
    return loops.LoopRequest(
        agents=[workers[number % len(workers)] for number in range(attempts)],
        limits={key: value or _UNLIMITED for key, value in limits.items()},
        supervisor=resolve(options["supervisor"]),
        reviewer=resolve(options["reviewer"]),
        promise=options["promise"],
        allow_green=options["allow_green"],
        listener=listener,
    )


def _run(
    work_copies: WorkCopies,
    file: Path | None,
    task: str | None,
    resume: bool,
    request: loops.LoopRequest,
    links: Path | None,
) -> Entry:
    if file and features.is_plan(file):
        return plans.run(work_copies, file, request, resume=resume)
    source = (
        sources.from_file(work_copies, file, acceptance=links) if task is None else sources.from_task(work_copies, task)
    )
    if resume:
        named = (
            file
            or task
            or (source.file and source.file.exists() and freeze.find(work_copies.home, work_copies, source.subject))
        )
        return loops.resume(work_copies, loops.unfinished(work_copies, source.subject if named else None), request)
    return loops.start(work_copies, source, request)


def _print(home: Home, entry: Entry, request: output.ShowRequest, *, rounds: bool) -> views.View:
    describe = plans.view if entry.kind == "plan" else views.loop_view
    view = describe(home, entry, diff=bool(request.markdown or request.html))
    if request.markdown:
        output.write_report(request.markdown, _markdown(view))
    if request.html:
        output.write_report(request.html, handoff.html(view))
    if request.as_json:
        output.print_json(view)
    else:
        output.show(terminal.plan(view) if entry.kind == "plan" else terminal.handoff(view, rounds=rounds))
    return view


def _markdown(view: views.View) -> str:
    return handoff.plan_markdown(view) if view["kind"] == "plan" else handoff.loop_markdown(view)


def _notify(command: str | None, text: str, **facts: str) -> None:
    """The facts go in variables, never into the command's text."""
    if command:
        env = {**os.environ, **{f"TRUELOOP_{name.upper()}": value for name, value in facts.items()}}
        stdin = text.encode(errors="replace")
        done = process.run(process.shell(command), cwd=Path.cwd(), env=env, timeout=60, stdin=stdin, merge=True)
        if done.code:
            output.warn(f"the --notify command exited with {done.code}: {done.stdout[-300:].strip()}")

"""`diagnose`, `improve`, `promote`, `rollback` and `add-cases`."""

import contextlib
from pathlib import Path
from typing import Any

import click
from rich.text import Text

from trueloop import agents
from trueloop.agents.loop.budget import Worker
from trueloop.agents.loop.ending import LoopOutcome
from trueloop.cli import output
from trueloop.cli.confining import agent_options, price_option
from trueloop.cli.contracts import is_suite
from trueloop.cli.runs import cluster_option
from trueloop.cli.watching import TerminalListener
from trueloop.core import specs
from trueloop.core.errors import Exit, InputError
from trueloop.core.text import counted, listed, plain
from trueloop.evals.usecases import clusters
from trueloop.improve.history import Candidate
from trueloop.improve.proposers import ModelProposer, NamedFunctionProposer, PatchProposer
from trueloop.improve.reports import campaign as report
from trueloop.improve.reports import views
from trueloop.improve.usecases import campaigns as improving
from trueloop.improve.usecases import diagnose as diagnosing
from trueloop.improve.usecases import new_cases, promotion
from trueloop.ledger import Entry, Home
from trueloop.runtime.models.spec import Model

_MOST_ATTEMPTS = 16
_POSITIVE = click.FloatRange(min=0, min_open=True)
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_model_url = click.option("--model-url", metavar="URL", help="With --model: an OpenAI-compatible server.")
_key_env = click.option("--key-env", metavar="NAME", help="With --model-url: the variable that holds its key.")


class CampaignWatcher(TerminalListener, improving.CampaignListener):
    def opened(self, entry: Entry, start: Candidate) -> None:
        assert start.profile
        self.console.print(Text.assemble((entry.id, "bold"), "  ", plain(entry.subject)))
        self.console.print(Text(f"start  {start.profile.score:.3f} on the cases of the search", "dim"))

    def decided(self, candidate: Candidate) -> None:
        if candidate.accepted or candidate.kind != "pruning":
            self.console.print(report.candidate_line(views.candidate_view(candidate)))


@click.command()
@click.argument("source", metavar="RUN")
@click.option("--split", "splits", metavar="NAME", multiple=True, help="Only the cases of this split.")
@click.option("--agent", metavar="AGENT", help="Have an agent read the traces as well.")
@click.option("--model", metavar="NAME", help="Or a model, as provider:name.")
@_model_url
@_key_env
@click.option("--html", type=output.OUTPUT_FILE, help="Also write it as one HTML file, with the traces.")
@agent_options
@output.json_option
def diagnose(source: str, splits: tuple[str, ...], agent: str | None, html: Path | None, **options: Any) -> None:
    """Group a run's bad cases by cause, ranked by what fixing each would gain.

    RUN is a run's id, or a file of scored conversations in the chat format of OpenAI's API.
    """
    model = _model(options)
    if agent and model:
        raise InputError("give --agent or --model, not both")
    analyst = agents.resolve(agent) if agent else model
    if is_suite(Path(source)):
        raise InputError(f"{source} is a suite; run it with `trueloop eval {source}`, and give the run's id")
    if Path(source).suffix and splits:
        raise InputError("--split goes with a run, not with a file")
    with output.busy("diagnosing"):
        if Path(source).suffix:
            view = diagnosing.of_file(Path(source), analyst)
        else:
            view = diagnosing.of_run(Home(), source, splits, analyst)
    if html:
        output.write_report(html, report.diagnosis_html(view))
    if options["as_json"]:
        output.print_json(view)
    else:
        output.show(report.diagnosis(view))


@click.command()
@click.argument("suite", type=_FILE)
@click.option("--agent", "agents", metavar="AGENT", multiple=True, help="Proposes: a preset or a shell command.")
@click.option("--model", metavar="NAME", help="Or a model, as provider:name.")
@_model_url
@_key_env
@click.option("--function", "functions", metavar="MODULE:NAME", multiple=True, help="Or a Python function.")
@click.option("--patch", "patches", type=_FILE, multiple=True, help="Or patch files, one a round.")
@click.option("--attempts", type=click.IntRange(1, _MOST_ATTEMPTS), help="Proposals a round, from one parent.")
@click.option("--resume", is_flag=True, help="Go on with the suite's last campaign.")
@click.option("--retry-rejected", is_flag=True, help="Judge again what earlier campaigns rejected.")
@click.option("--rounds", type=click.IntRange(min=1), help="Most rounds.")
@click.option("--minutes", type=_POSITIVE, help="Time for the whole campaign.")
@click.option("--usd", type=_POSITIVE, help="Cost of proposers, targets and judges together.")
@click.option("--case-runs", type=click.IntRange(min=1), help="Most trials of cases, the test split's included.")
@price_option
@cluster_option
@click.option("--markdown", type=output.OUTPUT_FILE, help="Also write the report as Markdown.")
@click.option("--html", type=output.OUTPUT_FILE, help="Also write it as one HTML file.")
@agent_options
@output.json_option
def improve(suite: Path, resume: bool, retry_rejected: bool, **options: Any) -> int:
    """Turn a suite's bad cases into small patches, and keep those that are really better.

    The suite's `improve` block says what may change. The best candidate arrives as a branch; `promote` takes it in.
    """
    home, proposers = Home(), _proposers(options)
    limits = {key: options[key] for key in ("rounds", "minutes", "usd", "case_runs") if options[key]}
    address = options["cluster"]
    workers = contextlib.nullcontext() if address is None else clusters.connected(home, address, output.warn)
    with workers as cluster, CampaignWatcher() as listener:
        request = improving.CampaignRequest(
            proposers, limits, retry_rejected=retry_rejected, listener=listener, cluster=cluster
        )
        entry = (improving.resume if resume else improving.start)(home, suite, request)
    output.say("")
    view = _print(home, entry, output.ShowRequest(options["as_json"], None, options["markdown"], options["html"]))
    if any(proposal["verdict"] == "accepted" for proposal in view["proposals"]):
        return Exit.NOT_GOOD_ENOUGH if view["harmful"] else Exit.OK
    return Exit.NOT_GOOD_ENOUGH if view["outcome"] is LoopOutcome.DONE else LoopOutcome(view["outcome"]).exit


@click.command()
@click.argument("name", metavar="ID")
@click.option("--force", is_flag=True, help="Even if the test split shows it to be worse, or was not run.")
@output.json_option
def promote(name: str, force: bool, as_json: bool) -> None:
    """Bring a campaign's best candidate into your files, as a commit. Unsaved work is never written over."""
    home = Home()
    entry = home.ledger.entry(name)
    _moved(entry, "promoted", promotion.promote(home, entry, force=force), as_json)


@click.command()
@click.argument("name", metavar="ID")
@output.json_option
def rollback(name: str, as_json: bool) -> None:
    """Take a promoted candidate out of your files again, as a commit. Your other changes stay."""
    home = Home()
    entry = home.ledger.entry(name)
    _moved(entry, "rolled back", promotion.rollback(home, entry), as_json)


@click.command("add-cases")
@click.argument("suite", type=_FILE)
@click.argument("source")
@click.option("--to", type=output.OUTPUT_FILE, help="Write all of the cases to this new .jsonl file instead.")
@output.json_option
def add_cases(suite: Path, source: str, to: Path | None, as_json: bool) -> None:
    """Make the suite's next version, with more cases: those of a table, or the bad ones of a run.

    SOURCE is the table's file or the run's id. Cases that the suite has already are left out.
    """
    added = new_cases.add(Home(), suite, source, to)
    if as_json:
        output.print_json(vars(added))
        return
    known = f"; {added.known} were there already" if added.known else ""
    click.echo(plain(f"added {counted(len(added.cases), 'case')} to {added.file}{known}"))
    if to:
        click.echo(plain(f"point `cases` in {suite.name} at it to use them"))


def show_entry(home: Home, entry: Entry, request: output.ShowRequest) -> None:
    if request.part is None:
        _print(home, entry, request, proposals=True)
        return
    request.refuse_files("proposal")
    if request.as_json:
        output.print_json(views.candidate_in_full(home, entry, request.part))
    else:
        output.show(report.candidate_in_full(views.candidate_in_full(home, entry, request.part)))


def _model(options: dict[str, Any]) -> Model | None:
    price = options.get("price")
    given = {"name": options["model"], "url": options["model_url"], "key_env": options["key_env"]}
    dollars = price and {"input": price.input_usd_per_million, "output": price.output_usd_per_million}
    return specs.validate(Model, {**given, "price": dollars}, "--model") if any(given.values()) else None


def _proposers(options: dict[str, Any]) -> list[Worker]:
    attempts, patches, model = options["attempts"], options["patches"], _model(options)
    named: list[Worker] = [agents.resolve(spec, price=options["price"]) for spec in options["agents"]]
    named += [*map(NamedFunctionProposer, options["functions"]), *([ModelProposer(model)] if model else [])]
    if patches and named:
        raise InputError("--patch goes without other proposers")
    if patches:
        return [PatchProposer.of(patches[slot :: attempts or 1]) for slot in range(attempts or 1)]
    if not named:
        raise InputError("name a proposer, with --agent, --model, --function or --patch")
    if attempts and attempts < len(named):
        raise InputError(f"--attempts {attempts} leaves no attempt for some of the {len(named)} proposers")
    return [named[slot % len(named)] for slot in range(attempts or min(len(named), _MOST_ATTEMPTS))]


def _print(home: Home, entry: Entry, request: output.ShowRequest, *, proposals: bool = False) -> views.View:
    view = views.view(home, entry)
    if request.markdown:
        output.write_report(request.markdown, report.markdown(view))
    if request.html:
        output.write_report(request.html, report.html(view))
    if request.as_json:
        output.print_json(view)
    else:
        output.show(report.campaign(view, proposals=proposals))
    return view


def _moved(entry: Entry, what: str, move: promotion.Move, as_json: bool) -> None:
    for warning in move.warnings:
        output.warn(warning)
    if as_json:
        output.print_json({"id": entry.id, **vars(move)})
    else:
        click.echo(plain(f"{what}{f' as {move.commit[:12]}' if move.commit else ''}: {listed(move.files)}"))

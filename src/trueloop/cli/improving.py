"""`diagnose`, `improve`, `promote`, `rollback`, `compare-traces` and `add-cases`."""

import contextlib
from collections.abc import Callable
from pathlib import Path

import click
from rich.text import Text

from trueloop import agents
from trueloop.agents.loop.budget import Worker
from trueloop.agents.loop.ending import LoopOutcome
from trueloop.agents.turn import Price
from trueloop.cli import output
from trueloop.cli.confining import POSITIVE, agent_options, price_option
from trueloop.cli.naming_models import model_options
from trueloop.cli.notifying import notify
from trueloop.cli.runs import cluster_option
from trueloop.cli.status_line import StatusLine
from trueloop.core.errors import Exit, InputError, TrueloopError
from trueloop.core.text import counted, listed, plain
from trueloop.evals.analysis.samples import SampleComparison
from trueloop.evals.reports.wording import amount
from trueloop.evals.spec.improve import Objective
from trueloop.evals.usecases import clusters
from trueloop.improve.campaign import CampaignRequest
from trueloop.improve.listener import CampaignListener
from trueloop.improve.proposers import ModelProposer, NamedFunctionProposer, PatchProposer
from trueloop.improve.records import Candidate, Move
from trueloop.improve.reports import diagnosis, files, release, terminal
from trueloop.improve.reports.campaign import campaign_report, candidate_in_full, candidate_report
from trueloop.improve.reports.experiment import ExperimentFolder
from trueloop.improve.reports.records import CampaignReport, CandidateInFull, PromotionReport
from trueloop.improve.usecases import campaigns, new_cases, promotion, releases
from trueloop.improve.usecases import diagnose as diagnosing
from trueloop.ledger import Entry, Home
from trueloop.runtime.models.spec import Model, ModelPrice

SHOWN = (CampaignReport, CandidateInFull)

_MOST_ATTEMPTS = 16
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_score_option = click.option(
    "--score", metavar="NAME", help="For traces: which logged score counts. NAME:1..5 gives its worst and its best."
)


class CampaignStatus(StatusLine, CampaignListener):
    """A campaign as it happens, on stderr: a line for each verdict."""

    def opened(self, entry: Entry, start: Candidate, objective: Objective | None) -> None:
        assert start.profile
        self.console.print(Text.assemble((entry.id, "bold"), "  ", plain(entry.subject)))
        aim = f"{objective.label} {amount(start.profile.objective)}, score " if objective else ""
        self.console.print(Text(plain(f"start  {aim}{start.profile.score:.3f} on the cases of the search"), "dim"))

    def decided(self, candidate: Candidate) -> None:
        if candidate.accepted or candidate.kind != "pruning":
            self.console.print(terminal.candidate_line(candidate_report(candidate)))


@click.command()
@click.argument("source", metavar="ID")
@_score_option
@click.option("--split", "splits", metavar="NAME", multiple=True, help="Only the cases of this split.")
@click.option("--agent", metavar="AGENT", help="Have an agent read the traces as well.")
@model_options("Or a model, as provider:name.")
@click.option("--html", type=output.OUTPUT_FILE, help="Also write it as one HTML file, with the traces.")
@agent_options
@output.prints(diagnosis.DiagnosisReport)
def diagnose(
    *,
    source: str,
    score: str | None,
    splits: tuple[str, ...],
    agent: str | None,
    model: Model | None,
    html: Path | None,
    as_json: bool,
) -> None:
    """Group bad cases by cause, ranked by what fixing each would gain.

    ID is that of a run, or of a campaign, which stands for its best candidate on the cases of the search. It may also
    be a file of traces from production: chat logs, OTLP JSON or a Langfuse export.
    """
    if agent and model:
        raise InputError("give --agent or --model, not both")
    analyst = agents.resolve(agent) if agent else model
    path = Path(source)
    if path.suffix and splits:
        raise InputError("--split goes with a run, not with a file")
    with output.busy("diagnosing"):
        report = (
            diagnosing.of_file(path, analyst, score)
            if path.suffix
            else diagnosing.of_id(Home(), source, splits, analyst)
        )
    if html:
        output.write_report(html, diagnosis.html(report))
    if as_json:
        output.print_record(report)
    else:
        output.show(diagnosis.terminal(report))


@click.command()
@click.argument("suite", type=_FILE)
@click.option("--agent", "agent_specs", metavar="AGENT", multiple=True, help="Proposes: a preset or a shell command.")
@model_options("Or a model, as provider:name.")
@click.option("--function", "functions", metavar="MODULE:NAME", multiple=True, help="Or a Python function.")
@click.option("--patch", "patches", type=_FILE, multiple=True, help="Or patch files, one a round.")
@click.option("--attempts", type=click.IntRange(1, _MOST_ATTEMPTS), help="Proposals a round, from one parent.")
@click.option("--supervisor", metavar="AGENT", help="Gives direction after each round with nothing accepted.")
@click.option("--resume", is_flag=True, help="Go on with the suite's last campaign.")
@click.option("--retry-rejected", is_flag=True, help="Judge again what earlier campaigns rejected.")
@click.option("--rounds", type=click.IntRange(min=1), help="Most rounds.")
@click.option("--minutes", type=POSITIVE, help="Time for the whole campaign.")
@click.option("--usd", type=POSITIVE, help="Cost of proposers, targets and judges together.")
@click.option("--case-runs", type=click.IntRange(min=1), help="Most trials of cases, the test split's included.")
@price_option
@cluster_option
@click.option("--experiment", type=output.OUTPUT_FOLDER, help="Write a folder for each version into this one.")
@click.option("--notify", "notifier", metavar="COMMAND", help="Run this at the end, with the report on its stdin.")
@click.option("--markdown", type=output.OUTPUT_FILE, help="Also write the report as Markdown.")
@click.option("--html", type=output.OUTPUT_FILE, help="Also write it as one HTML file.")
@agent_options
@output.prints(CampaignReport)
def improve(
    *,
    suite: Path,
    agent_specs: tuple[str, ...],
    model: Model | None,
    functions: tuple[str, ...],
    patches: tuple[Path, ...],
    attempts: int | None,
    supervisor: str | None,
    resume: bool,
    retry_rejected: bool,
    rounds: int | None,
    minutes: float | None,
    usd: float | None,
    case_runs: int | None,
    price: Price | None,
    cluster: str | None,
    experiment: Path | None,
    notifier: str | None,
    markdown: Path | None,
    html: Path | None,
    as_json: bool,
) -> Exit:
    """Turn a suite's bad cases into small patches, and keep those that are really better.

    The suite's `improve` block says what may change. The best candidate arrives as a branch; `promote` takes it in.
    """
    home, proposing_model = Home(), _priced(model, price)
    named: list[Worker] = [agents.resolve(spec, price=price) for spec in agent_specs]
    named += map(NamedFunctionProposer, functions)
    if proposing_model:
        named.append(ModelProposer(proposing_model))
    proposers = _proposers(named, patches, attempts)
    given = {"rounds": rounds, "minutes": minutes, "usd": usd, "case_runs": case_runs}
    limits = {key: value for key, value in given.items() if value}
    connection = contextlib.nullcontext() if cluster is None else clusters.connected(home, cluster, output.warn)
    folder = ExperimentFolder(home, experiment) if experiment else None
    try:
        with connection as workers, CampaignStatus() as listener:
            request = CampaignRequest(
                proposers,
                limits,
                retry_rejected=retry_rejected,
                listener=listener,
                cluster=workers,
                supervisor=agents.resolve(supervisor, price=price) if supervisor else None,
                experiment=folder,
                open_contract=_open_contract,
            )
            entry = campaigns.resume(home, suite, request) if resume else campaigns.start(home, suite, request)
    except TrueloopError as error:
        notify(notifier, str(error), outcome="error")
        raise
    output.say("")
    if folder:
        output.say(f"wrote {folder.add_report(entry)}")
    report = campaign_report(home, entry)
    _print(report, output.ShowRequest(as_json, None, markdown, html), proposals=False)
    notify(notifier, files.markdown(report), id=entry.id, outcome=entry.state, branch=report.branch or "")
    return _exit(report)


def _open_contract(home: Home, file: Path, start: str) -> Callable[[str], list[str]]:
    from trueloop.contracts.usecases.holding import objections_by

    return objections_by(home, file, start)


@click.command()
@click.argument("name", metavar="ID")
@click.option("--force", is_flag=True, help="Even if the test split shows it to be worse, or was not run.")
@output.prints(PromotionReport)
def promote(name: str, force: bool, as_json: bool) -> None:
    """Bring a campaign's best candidate into your files, as a commit. Unsaved work is never written over."""
    home = Home()
    entry = home.ledger.entry(name)
    _print_move(entry, "promoted", promotion.promote(home, entry, force=force), as_json)


@click.command()
@click.argument("name", metavar="ID")
@click.argument("proposal", required=False)
@click.option("--why", metavar="TEXT", default="", help="What went wrong. Later proposers are told.")
@output.prints(PromotionReport)
def rollback(name: str, proposal: str | None, why: str, as_json: bool) -> None:
    """Take a promoted campaign out of your files again, or one PROPOSAL of it, as a commit.

    Your other changes stay. Later campaigns refuse what was taken back.
    """
    home = Home()
    entry = home.ledger.entry(name)
    _print_move(entry, "rolled back", promotion.rollback(home, entry, why=why, only=proposal), as_json)


@click.command("compare-traces")
@click.argument("sources", metavar="BEFORE AFTER | TRACES...", nargs=-1, required=True)
@click.option("--around", metavar="ID", help="Cut the traces in two at this campaign's promotion, or at a time.")
@_score_option
@output.prints(SampleComparison)
def compare_traces(sources: tuple[str, ...], around: str | None, score: str | None, as_json: bool) -> Exit:
    """Say whether production did better after a release than before it. The two samples are not paired.

    Each argument is a file of traces (chat logs, OTLP JSON or a Langfuse export), or a run that scored such a file.
    """
    report = releases.compare(Home(), sources, around, score)
    if as_json:
        output.print_record(report)
    else:
        output.show(release.terminal(report))
    return Exit.NOT_GOOD_ENOUGH if report.verdict == "worse" else Exit.OK


@click.command("add-cases")
@click.argument("suite", type=_FILE)
@click.argument("source")
@click.option("--to", type=output.OUTPUT_FILE, help="Write all of the cases to this new .jsonl file instead.")
@_score_option
@output.prints(new_cases.AddedCases)
def add_cases(suite: Path, source: str, to: Path | None, score: str | None, as_json: bool) -> None:
    """Make the suite's next version, with more cases: those of a table, or the bad ones of a run or a log.

    SOURCE is a table, a file of traces, a run's id, or the id of a campaign, which stands for its best candidate on
    the cases of the search. Cases that the suite has already are left out.
    """
    added = new_cases.add(Home(), suite, source, to, score)
    if as_json:
        output.print_record(added)
        return
    known = f"; {added.known} were there already" if added.known else ""
    click.echo(plain(f"added {counted(len(added.cases), 'case')} to {added.file}{known}"))
    if added.unlabelled:
        click.echo(plain(f"write what is expected in {listed(added.unlabelled)}; until then each is an error"))
    if to:
        click.echo(plain(f"point `cases` in {suite.name} at it to use them"))


def show_entry(home: Home, entry: Entry, request: output.ShowRequest) -> None:
    if request.part is None:
        _print(campaign_report(home, entry), request, proposals=True)
        return
    request.refuse_files("proposal")
    candidate = candidate_in_full(home.ledger, entry, request.part)
    if request.as_json:
        output.print_record(candidate)
    else:
        output.show(terminal.candidate_in_full(candidate))


def exit_of(home: Home, entry: Entry) -> Exit:
    """The code with which the `improve` that ran this campaign exited."""
    return _exit(campaign_report(home, entry))


def _exit(report: CampaignReport) -> Exit:
    if any(proposal.verdict == "accepted" for proposal in report.proposals):
        return Exit.NOT_GOOD_ENOUGH if report.harmful else Exit.OK
    if report.outcome is None or report.outcome is LoopOutcome.DONE:  # The start had the score already.
        return Exit.NOT_GOOD_ENOUGH
    return report.outcome.exit


def _priced(model: Model | None, price: Price | None) -> Model | None:
    if not (model and price):
        return model
    dollars = ModelPrice(input=price.input_usd_per_million, output=price.output_usd_per_million)
    return model.model_copy(update={"price": dollars})


def _proposers(named: list[Worker], patches: tuple[Path, ...], attempts: int | None) -> list[Worker]:
    """One proposer for each attempt of a round."""
    if patches and named:
        raise InputError("--patch goes without other proposers")
    if patches:
        return [PatchProposer.of(patches[slot :: attempts or 1]) for slot in range(attempts or 1)]
    if not named:
        raise InputError("name a proposer, with --agent, --model, --function or --patch")
    if attempts and attempts < len(named):
        raise InputError(f"--attempts {attempts} leaves no attempt for some of the {len(named)} proposers")
    return [named[slot % len(named)] for slot in range(attempts or min(len(named), _MOST_ATTEMPTS))]


def _print(report: CampaignReport, request: output.ShowRequest, *, proposals: bool) -> None:
    if request.markdown:
        output.write_report(request.markdown, files.markdown(report))
    if request.html:
        output.write_report(request.html, files.html(report))
    if request.as_json:
        output.print_record(report)
    else:
        output.show(terminal.campaign(report, proposals=proposals))


def _print_move(entry: Entry, what: str, move: Move, as_json: bool) -> None:
    for warning in move.warnings:
        output.warn(warning)
    if as_json:
        output.print_record(PromotionReport(id=entry.id, **vars(move)))
    else:
        commit = f" as {move.commit[:12]}" if move.commit else ""
        click.echo(plain(f"{what}{commit}: {listed(move.files)}"))

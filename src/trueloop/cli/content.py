"""`content`: checking generated pages, measuring the verifier, and tuning it.

Each command imports what it needs when it runs, so that `content check` does not wait for the code of `tune`.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from trueloop.cli import output
from trueloop.cli.confining import POSITIVE, agent_options
from trueloop.cli.naming_models import model_options
from trueloop.content.checked_page import CheckedPage, verdict_of
from trueloop.content.reports import findings, profiles
from trueloop.content.reports.checks import ContentReport, OnePageReport, content_report
from trueloop.core.errors import Exit, InputError
from trueloop.core.text import counted
from trueloop.verifier.finding import HOW_TO_TIE
from trueloop.verifier.samples import read_samples
from trueloop.verifier.voting import votes_for

if TYPE_CHECKING:
    from trueloop.ledger import Entry, Home
    from trueloop.runtime.models.spec import Model

SHOWN = (OnePageReport, ContentReport)

_FILE = click.Path(dir_okay=False, path_type=Path)
_FOLDER = click.Path(file_okay=False, path_type=Path)
_profile_option = click.option("--profile", type=_FOLDER, help="The folder with your rules and what tune has learned.")
_local_model_option = click.option(
    "--local-model", is_flag=True, help="Judge meaning too, with a small model that is downloaded once and runs here."
)
_html_option = click.option("--html", type=output.OUTPUT_FILE, help="Write the marked pages as one HTML file.")


def _stages(context: click.Context, option: click.Parameter, value: str | None) -> tuple[int, ...]:
    sizes = [size.strip() for size in (value or "").split(",") if size.strip() not in ("", "all")]
    if not all(size.isdecimal() and int(size) for size in sizes):
        raise click.BadParameter("give numbers of pages, as in 10,50")
    return tuple(map(int, sizes))


@contextlib.contextmanager
def _sentences_counted() -> Iterator[Callable[[], None]]:
    """A spinner with the count of sentences read. It starts at the first, since a download has a bar of its own."""
    with contextlib.ExitStack() as stack:
        count, status = itertools.count(1), output.console(stderr=True).status("checking")

        def one_more() -> None:
            read = next(count)
            if read == 1:
                stack.enter_context(status)
            status.update(f"checking: the local model has read {counted(read, 'sentence')}")

        yield one_more


def _bench_records() -> tuple[type, ...]:
    from trueloop.content.reports.accuracy import BenchReport

    return (BenchReport,)


def _tune_records() -> tuple[type, ...]:
    from trueloop.content.reports.tuning import TuneReport

    return (TuneReport,)


@click.group()
def content() -> None:
    """Check generated pages against their source."""


@content.command()
@click.argument("files", metavar="[FILE]...", type=_FILE, nargs=-1)
@click.option("--source", type=_FILE, help="What the pages were written from: JSON, YAML, a table or prose.")
@click.option("--cases", type=_FILE, help="In place of files: a table with the columns id, source and output.")
@_profile_option
@_local_model_option
@model_options("Also ask this model, as seven judges: provider:name.")
@click.option("--filtered", is_flag=True, help="Also list what was set aside as a false alarm.")
@click.option("--junit", type=output.OUTPUT_FILE, help="Write JUnit XML, as a contract's check needs.")
@_html_option
@output.prints(*SHOWN)
def check(
    *,
    files: tuple[Path, ...],
    source: Path | None,
    cases: Path | None,
    profile: Path | None,
    local_model: bool,
    model: "Model | None",
    filtered: bool,
    junit: Path | None,
    html: Path | None,
    as_json: bool,
) -> Exit:
    """Find what is wrong with pages. Exits 1 if anything is; else 4 if a judge failed, or 3 if a value is untied."""
    from trueloop.content import check as checking
    from trueloop.ledger import Home
    from trueloop.workcopy.git import ProjectSecrets

    if cases and not (files or source):
        samples = read_samples(cases, labelled=False)
    elif files and source and not cases:
        samples = checking.samples_of(files, source)
    else:
        raise click.UsageError("give FILE with --source, or else --cases")
    with _sentences_counted() as progress:
        verifier = checking.verifier_for(
            profile, model, local_model=local_model, votes=votes_for(samples), progress=progress
        )
        with contextlib.nullcontext() if verifier.profile.uses_local_model else output.busy("checking"):
            pages = checking.without_secrets(checking.check(verifier, samples), ProjectSecrets(Path.cwd()).all)
    entry = checking.record_check(Home(), str(Path.cwd()), str(cases or files[0]), pages)
    if junit:
        output.write_report(junit, findings.junit(pages))
    _print_check(entry, pages, output.ShowRequest(as_json, html=html), filtered=filtered)
    return _exit(pages)


def show_entry(home: "Home", entry: "Entry", request: output.ShowRequest) -> None:
    from trueloop.content.check import pages_of

    pages = [page for page in pages_of(home.ledger, entry) if request.part in (None, page.id)]
    if not pages:
        raise InputError(f"{entry.id} has no page '{request.part}'")
    _print_check(entry, pages, request, filtered=True)


def exit_of(home: "Home", entry: "Entry") -> Exit:
    """The code with which the `content check` that made this entry exited."""
    from trueloop.content.check import pages_of

    return _exit(pages_of(home.ledger, entry))


def _exit(pages: Sequence[CheckedPage]) -> Exit:
    verdict = verdict_of(pages)
    if verdict != "unverified":
        return Exit.OK if verdict == "clean" else Exit.NOT_GOOD_ENOUGH
    return Exit.BROKEN_ENVIRONMENT if any(page.verification.failures for page in pages) else Exit.NEEDS_PERSON


def _print_check(entry: "Entry", pages: Sequence[CheckedPage], request: output.ShowRequest, *, filtered: bool) -> None:
    if request.markdown:
        output.write_report(request.markdown, findings.markdown(pages))
    if request.html:
        from trueloop.content.reports import marked

        output.write_report(request.html, marked.html(entry.subject, pages))
    if request.as_json:
        output.print_record(content_report(entry.id, pages))
        return
    console = output.console()
    for line in findings.terminal_lines(pages, filtered=filtered):
        console.print(line, soft_wrap=True)  # Editors and agents read one finding a line.
    for warning in findings.warnings(pages):
        output.warn(warning)
    console.print(findings.summary(pages, filtered=filtered), soft_wrap=True)
    for note in findings.notes(pages):
        output.say(note)


@content.command()
@click.argument("path", metavar="LABELLED", type=_FILE)
@_profile_option
@_local_model_option
@click.option("--label", help="A name for this version of the profile.")
@click.option("--family", "families", multiple=True, metavar="NAME", help="Only this family. May be repeated.")
@click.option("--limit", type=click.IntRange(min=1), help="Only a sample of this many pages, always the same.")
@click.option("--min-score", type=click.FloatRange(0, 1), default=0.0, help="Exit 1 below this mean F1 of the pages.")
@click.option("--stages", callback=_stages, metavar="10,50", help="Stop early on a clear failure.")
@click.option("--experiment", type=output.OUTPUT_FOLDER, help="Make an experiment folder in this one.")
@_html_option
@output.prints_lazily(_bench_records)
def bench(
    *,
    path: Path,
    profile: Path | None,
    local_model: bool,
    label: str | None,
    families: tuple[str, ...],
    limit: int | None,
    min_score: float,
    stages: tuple[int, ...],
    experiment: Path | None,
    html: Path | None,
    as_json: bool,
) -> Exit:
    """Measure the verifier on labelled pages. The run is an ordinary one, for `show` and `compare`."""
    from trueloop.cli.progress import watching
    from trueloop.content.bench import pages_of, suite_version_of
    from trueloop.content.reports import accuracy
    from trueloop.evals.usecases.evaluate import Evaluator, Overrides, RunRequest, Selection
    from trueloop.evals.usecases.exports import Exporter
    from trueloop.ledger import Home

    samples = read_samples(path, labelled=True)
    suite_version = suite_version_of(
        path, samples, str(profile.absolute()) if profile else None, local_model=local_model
    )
    request = RunRequest(Selection(families=families, limit=limit), label, Overrides(min_score, stages))
    with watching() as listener:
        run = Evaluator(Home(), path, listener=listener).evaluate(suite_version, request)
    pages = pages_of(run)
    report = accuracy.bench_report(run.id, pages)
    if html:
        output.write_report(html, accuracy.html(path.name, report, pages))
    if experiment:
        output.say(f"wrote {Exporter(run).experiment(experiment)}")
    for note in run.notes():
        output.warn(note)
    if as_json:
        output.print_record(report)
    else:
        output.show(accuracy.terminal(report))
    verifications = [each.page.verification for each in pages]
    if untied := sum(each.verdict == "unverified" and not each.failures for each in verifications):
        output.warn(f"unverified, and so not passed: {counted(untied, 'page')} with untied values. {HOW_TO_TIE}")
    if failed := sum(bool(each.failures) for each in verifications):
        output.warn(f"the check of {counted(failed, 'page')} failed; see `trueloop show {run.id}`")
        return Exit.BROKEN_ENVIRONMENT
    return Exit.OK if run.reaches() else Exit.NOT_GOOD_ENOUGH


@content.command()
@click.argument("path", metavar="LABELLED", type=_FILE)
@click.option("--profile", type=_FOLDER, required=True, help="The folder to improve. It is made if there is none.")
@click.option(
    "--recall",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.95,
    show_default=True,
    help="The share of risky pages to catch.",
)
@click.option("--family", "families", multiple=True, metavar="NAME", help="Only this family. May be repeated.")
@_local_model_option
@click.option("--agent", help="An agent that proposes too, and may edit prompts and rules: a preset or a command.")
@click.option("--rounds", type=click.IntRange(min=1), help="Most rounds of proposals.")
@click.option("--usd", type=POSITIVE, help="With --agent: its cost and the judges' together.")
@agent_options
@output.prints_lazily(_tune_records)
def tune(
    *,
    path: Path,
    profile: Path,
    recall: float,
    families: tuple[str, ...],
    local_model: bool,
    agent: str | None,
    rounds: int | None,
    usd: float | None,
    as_json: bool,
) -> Exit:
    """Fit a profile to labelled pages: hold the recall, and pass as many clean pages as that allows.

    If every page is clean, faults are planted in copies of them.
    """
    from trueloop import agents
    from trueloop.agents.loop.ending import LoopOutcome
    from trueloop.cli.improving import CampaignStatus
    from trueloop.content import tune as content_tune
    from trueloop.content.reports import tuning as reports
    from trueloop.improve.reports.campaign import campaign_report
    from trueloop.ledger import Home

    if not 0 < recall <= 1:  # Click's range lets "nan" through.
        raise click.BadParameter("must be a number above 0 and up to 1", param_hint="--recall")
    every = read_samples(path, labelled=True)
    if unknown := set(families) - {sample.family for sample in every}:
        raise InputError(f"{path.name}: no row has the family '{min(unknown)}'")
    samples = [sample for sample in every if not families or sample.family in families]
    home, limits = Home(), {key: value for key, value in (("rounds", rounds), ("usd", usd)) if value}
    with CampaignStatus() as listener:
        request = content_tune.TuneRequest(
            recall, agents.resolve(agent) if agent else None, limits, listener, local_model
        )
        tuning = content_tune.tune(home, samples, profile, request)
    campaigns = [campaign_report(home, entry) for entry in tuning.campaigns]
    report = reports.tune_report(profile, tuning, campaigns)
    for warning in tuning.warnings:
        output.warn(warning)
    if as_json:
        output.print_record(report)
    else:
        output.show(reports.terminal(report))
    if campaigns[-1].outcome is LoopOutcome.AGENT_FAILED:
        output.warn(f"the agent could not work: {campaigns[-1].why}")
        return Exit.BROKEN_ENVIRONMENT
    return Exit.OK


@content.command()
@output.prints(profiles.RuleList)
def rules(as_json: bool) -> None:
    """List the built-in rules and filters."""
    report = profiles.rule_list()
    if as_json:
        output.print_record(report)
    else:
        output.show(profiles.terminal(report))


@content.command()
@click.argument("folder", metavar="DIR", type=_FOLDER)
@output.prints(profiles.NewProfile)
def init(folder: Path, as_json: bool) -> None:
    """Start a profile: a commented profile.yaml, and the judges' prompts. Files that exist are left alone."""
    from trueloop.verifier.profile import starting_files

    new = {folder / name: text for name, text in starting_files().items() if not (folder / name).exists()}
    for file, text in new.items():
        output.save(file, text)
    if as_json:
        output.print_record(profiles.NewProfile(list(map(str, new))))
    else:
        click.echo(f"wrote {counted(len(new), 'file')} in {folder}")

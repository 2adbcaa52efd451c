"""`content`: checking generated pages, measuring the verifier, and tuning it."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trueloop.cli import output
from trueloop.cli.confining import agent_options
from trueloop.content import check as checking
from trueloop.content.reports import findings as report
from trueloop.core.errors import Exit, InputError
from trueloop.core.text import counted, plain
from trueloop.verifier.finding import HOW_TO_TIE
from trueloop.verifier.samples import read_samples

if TYPE_CHECKING:
    from trueloop.ledger import Entry, Home

_FILE = click.Path(dir_okay=False, path_type=Path)
_FOLDER = click.Path(file_okay=False, path_type=Path)
_profile_option = click.option("--profile", type=_FOLDER, help="The folder with your rules and what tune has learned.")
_html_option = click.option("--html", type=output.OUTPUT_FILE, help="Write the marked pages as one HTML file.")


def _stages(context: click.Context, option: click.Parameter, value: str | None) -> tuple[int, ...]:
    sizes = [size.strip() for size in (value or "").split(",") if size.strip() not in ("", "all")]
    if not all(size.isdecimal() and int(size) for size in sizes):
        raise click.BadParameter("give numbers of pages, as in 10,50")
    return tuple(map(int, sizes))


@click.group()
def content() -> None:
    """Check generated pages against their source."""


@content.command()
@click.argument("files", metavar="[FILE]...", type=_FILE, nargs=-1)
@click.option("--source", type=_FILE, help="What the pages were written from: JSON, YAML, a table or prose.")
@click.option("--cases", type=_FILE, help="In place of files: a table with the columns id, source and output.")
@_profile_option
@click.option("--model", metavar="PROVIDER:NAME", help="Also ask this model, as seven judges.")
@click.option("--filtered", is_flag=True, help="Also list what was set aside as a false alarm.")
@click.option("--junit", type=output.OUTPUT_FILE, help="Write JUnit XML, as a contract's check needs.")
@_html_option
@output.json_option
def check(files: tuple[Path, ...], source: Path | None, cases: Path | None, as_json: bool, **options: Any) -> Exit:
    """Find what is wrong with pages. Exits 1 if anything is; else 4 if a judge failed, or 3 if a value is untied."""
    from trueloop.ledger import Home
    from trueloop.workcopy.git import ProjectSecrets

    if cases and not (files or source):
        samples = read_samples(cases, labelled=False)
    elif files and source and not cases:
        samples = checking.samples_of(files, source)
    else:
        raise click.UsageError("give FILE with --source, or else --cases")
    verifier = checking.verifier_for(options["profile"], options["model"])
    with output.busy("checking"):
        pages = checking.without_secrets(checking.check(verifier, samples), ProjectSecrets(Path.cwd()).all)
    entry = checking.record(Home().ledger, str(Path.cwd()), str(cases or files[0]), pages)
    if options["junit"]:
        output.write_report(options["junit"], report.junit([(page.id, page.page, page.verification) for page in pages]))
    _show(entry, pages, output.ShowRequest(as_json, html=options["html"]), filtered=options["filtered"])
    if entry.state != "unverified":
        return Exit.OK if entry.state == "clean" else Exit.NOT_GOOD_ENOUGH
    return Exit.BROKEN_ENVIRONMENT if any(page.verification.failures for page in pages) else Exit.NEEDS_PERSON


def show_entry(home: "Home", entry: "Entry", request: output.ShowRequest) -> None:
    pages = [page for page in checking.pages_of(home.ledger, entry) if request.part in (None, page.id)]
    if not pages:
        raise InputError(f"{entry.id} has no page '{request.part}'")
    if request.markdown:
        output.write_report(
            request.markdown, report.markdown([(page.id, page.page, page.verification) for page in pages])
        )
    _show(entry, pages, request, filtered=True)


def _show(
    entry: "Entry", pages: Sequence[checking.CheckedPage], request: output.ShowRequest, *, filtered: bool
) -> None:
    verdicts = Counter(page.verification.verdict for page in pages)
    found = sum(len(page.verification.findings) for page in pages)
    aside = sum(len(page.verification.filtered) for page in pages)
    if request.html:
        from trueloop.runtime.render.pages import page as render

        views = [report.view_of(page.id, page.page, page.source, page.verification) for page in pages]
        totals = [("pages", len(pages)), *verdicts.items(), ("findings", found), ("set aside", aside)]
        output.write_report(
            request.html, render("content.html", title=entry.subject, totals=totals, tables=[], views=views)
        )
    if request.as_json:
        results = [{"id": page.id, **page.verification.to_json()} for page in pages]
        alone = results[0] if len(results) == 1 else {}
        output.print_json({**alone, "id": entry.id, "verdict": checking.verdict_of(pages), "results": results})
        return
    for page in pages:
        for line in report.lines_of(page.id, page.page, (*page.verification.findings, *page.verification.untied)):
            click.echo(line)
        for each in page.verification.filtered if filtered else ():
            click.echo(plain(f"{page.id}: set aside: {each.finding.message} {each.why} [{each.filter}]"))
        for failure in page.verification.failures:
            output.warn(f"{page.id} is not verified: {failure}")
    if untied := sum(len(page.verification.untied) for page in pages):
        output.warn(f"{counted(untied, 'value')} could not be tied to a field. {HOW_TO_TIE}")
    states = ", ".join(f"{number} {verdict}" for verdict, number in verdicts.items())
    hint = f", {aside} set aside{'' if filtered else ' (see --filtered)'}" if aside else ""
    click.echo(f"{counted(len(pages), 'page')}: {states}; {counted(found, 'finding')}{hint}")


@content.command()
@click.argument("path", metavar="LABELLED", type=_FILE)
@_profile_option
@click.option("--label", help="A name for this version of the profile.")
@click.option("--family", "families", multiple=True, metavar="NAME", help="Only this family. May be repeated.")
@click.option("--limit", type=click.IntRange(min=1), help="Only a sample of this many pages, always the same.")
@click.option("--min-score", type=click.FloatRange(0, 1), default=0.0, help="Exit 1 below this mean F1 of the pages.")
@click.option("--stages", callback=_stages, metavar="10,50", help="Stop early on a clear failure.")
@click.option("--experiment", type=_FOLDER, help="Make an experiment folder in this one.")
@_html_option
@output.json_option
def bench(path: Path, profile: Path | None, html: Path | None, as_json: bool, **options: Any) -> Exit:
    """Measure the verifier on labelled pages. The run is an ordinary one, for `show` and `compare`."""
    from trueloop.cli.progress import watching
    from trueloop.content import bench as content_bench
    from trueloop.evals.usecases import evaluate
    from trueloop.evals.usecases.exports import Exporter
    from trueloop.ledger import Home
    from trueloop.runtime.render.pages import page as render

    suite_version = content_bench.suite_version_of(
        path, read_samples(path, labelled=True), str(profile.absolute()) if profile else None
    )
    selection = evaluate.Selection(families=options["families"], limit=options["limit"])
    settings = {"min_score": options["min_score"], "stages": options["stages"] or ()}
    with watching() as listener:
        evaluator = evaluate.Evaluator(Home(), path, listener=listener)
        run = evaluate.evaluate(evaluator, suite_version, selection, options["label"], **settings)
    samples = content_bench.samples_of(run)
    figures = content_bench.figures_of(samples)
    tables = list(report.bench_tables(figures))
    if html:
        views = [report.view_of(s.page.id, s.page.page, s.page.source, s.page.verification, s.labels) for s in samples]
        totals = [(name, figures[name]) for name in ("risky", "clean", "unverified")] + [("run", run.id)]
        output.write_report(html, render("content.html", title=path.name, totals=totals, tables=tables, views=views))
    if options["experiment"]:
        output.say(f"wrote {Exporter(run).experiment(options['experiment'])}")
    for note in run.notes():
        output.warn(note)
    if as_json:
        output.print_json({"id": run.id, **figures, "samples": [sample.to_json() for sample in samples]})
    else:
        for headings, rows in tables:
            _print_table(headings, rows)
        click.echo(f"{run.id}: {figures['risky']} risky and {figures['clean']} clean pages; --html shows each one.")
    verifications = [sample.page.verification for sample in samples]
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
@click.option("--agent", help="An agent that proposes too, and may edit prompts and rules: a preset or a command.")
@click.option("--rounds", type=click.IntRange(min=1), help="Most rounds of proposals.")
@click.option("--usd", type=click.FloatRange(0, min_open=True), help="With --agent: its cost and the judges' together.")
@agent_options
@output.json_option
def tune(path: Path, profile: Path, recall: float, agent: str | None, as_json: bool, **options: Any) -> Exit:
    """Fit a profile to labelled pages: hold the recall, and pass as many clean pages as that allows."""
    from trueloop import agents
    from trueloop.cli.improving import CampaignWatcher
    from trueloop.content import tune as content_tune
    from trueloop.improve.reports import views as improve_view
    from trueloop.ledger import Home

    if not 0 < recall <= 1:
        raise click.BadParameter("must be a number above 0 and up to 1", param_hint="--recall")
    every = read_samples(path, labelled=True)
    if unknown := set(options["families"]) - {sample.family for sample in every}:
        raise InputError(f"{path.name}: no row has the family '{min(unknown)}'")
    samples = [sample for sample in every if sample.family in (options["families"] or [sample.family])]
    home, limits = Home(), {key: options[key] for key in ("rounds", "usd") if options[key]}
    with CampaignWatcher() as listener:
        request = content_tune.TuneRequest(recall, agents.resolve(agent) if agent else None, limits, listener)
        tuning = content_tune.tune(home, samples, profile, request)
    views = [improve_view.view(home, entry) for entry in tuning.campaigns]
    campaign, names = views[-1], [view["id"] for view in views]
    for warning in tuning.warnings:
        output.warn(warning)
    if as_json:
        told = {
            "id": names[-1],
            "campaigns": names,
            "proposals": [each for view in views for each in view["proposals"]],
        }
        output.print_json({**told, "profile": str(profile), "threshold": tuning.threshold, **tuning.figures})
    else:
        click.echo()
        _print_table(*next(report.bench_tables({**tuning.figures, "families": {}})))
        how = "with no support model" if tuning.threshold is None else "with its support model cross-validated"
        click.echo(f"These are the figures of {profile}, {how}.")
        click.echo(f"`trueloop show` has every proposal of {' and '.join(names)}.")
    if campaign["outcome"] == "agent_failed":
        output.warn(f"the agent could not work: {campaign['why']}")
        return Exit.BROKEN_ENVIRONMENT
    return Exit.OK


def _print_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    from trueloop.runtime.render.terminal import table

    shown = table(*headings)
    for row in rows:
        shown.add_row(*row)
    output.show(shown)
    click.echo()


@content.command()
@output.json_option
def rules(as_json: bool) -> None:
    """List the built-in rules and filters."""
    from trueloop.verifier.filters import built_in_filters
    from trueloop.verifier.rules import KINDS

    if as_json:
        filters = [rule.model_dump(mode="json", exclude_defaults=True) for rule in built_in_filters()]
        output.print_json(
            {"rules": [{"name": name, **kind._asdict()} for name, kind in KINDS.items()], "filters": filters}
        )
        return
    _print_table(["rule", "severity", "dimension", "finds"], [[name, *kind] for name, kind in KINDS.items()])
    _print_table(["filter", "sets a finding aside because"], [[rule.name, rule.why] for rule in built_in_filters()])


@content.command()
@click.argument("folder", metavar="DIR", type=_FOLDER)
@output.json_option
def init(folder: Path, as_json: bool) -> None:
    """Start a profile: a commented profile.yaml, and the judges' prompts. Files that exist are left alone."""
    from trueloop.verifier.profile import starting_files

    new = {folder / name: text for name, text in starting_files().items() if not (folder / name).exists()}
    for file, text in new.items():
        output.save(file, text)
    if as_json:
        output.print_json({"files": list(map(str, new))})
    else:
        click.echo(f"wrote {counted(len(new), 'file')} in {folder}")

"""`eval`, `compare`, `rescore` and `export`, and what `show` and `freeze` do for suites."""

import contextlib
import gc
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import click

from trueloop.cli import output
from trueloop.cli.confining import agent_options
from trueloop.cli.progress import watching
from trueloop.core import stored
from trueloop.core.errors import Exit, InputError
from trueloop.core.text import counted
from trueloop.evals.run.trials import Opener, open_trials
from trueloop.evals.usecases import evaluate as evaluation
from trueloop.evals.usecases import frozen_suites, suites
from trueloop.evals.usecases.runs import KIND, StoredRun
from trueloop.ledger import Entry, Home

Command = TypeVar("Command", bound=Callable[..., Any])

_FILE = click.Path(dir_okay=False, path_type=Path)
_SHOWN_SHORTFALLS = 10
_EXPORTS = {"junit": "JUnit XML", "markdown": "Markdown", "html": "one HTML file", "csv": "CSV", "xlsx": "a workbook"}


def _export_options(command: Command) -> Command:
    for name, what in reversed(_EXPORTS.items()):
        command = click.option(f"--{name}", type=output.OUTPUT_FILE, help=f"Write the results as {what}.")(command)
    within = output.OUTPUT_FOLDER
    return click.option("--experiment", type=within, help="Make an experiment folder in this one.")(command)


def _a_number(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and math.isnan(value):
        raise click.BadParameter("nan is not a number")
    return value


def _sizes(context: click.Context, option: click.Parameter, value: str | None) -> tuple[int, ...] | None:
    if value is None:
        return None
    sizes = [part.strip() for part in value.split(",") if part.strip() != "all"]
    if not all(size.isdecimal() and int(size) for size in sizes):
        raise click.BadParameter("give numbers of cases, as in 10,50")
    return tuple(map(int, sizes))


_min_score_option = click.option(
    "--min-score", type=click.FloatRange(0, 1), callback=_a_number, help="Exit 1 below this. By default the suite's."
)
cluster_option = click.option(
    "--cluster", metavar="ADDRESS", help="Run the cases on this dask scheduler's workers, or on `local` ones."
)


@contextlib.contextmanager
def _opener(home: Home, address: str | None) -> Iterator[Opener]:
    if address is None:
        yield open_trials
        return
    from trueloop.evals.usecases import clusters

    with clusters.connected(home, address, output.warn) as cluster:
        yield clusters.opener(home, cluster)


@click.command("eval")
@click.argument("path", metavar="SUITE", type=_FILE, default="suite.yaml")
@click.option("--resume", is_flag=True, help="Go on with this suite's last unfinished run, as it began.")
@_min_score_option
@click.option("--label", help="A name for this version of the system.")
@click.option("--case", "cases", multiple=True, metavar="ID", help="Only this case. May be repeated.")
@click.option("--family", "families", multiple=True, metavar="NAME", help="Only this family. May be repeated.")
@click.option("--split", "splits", multiple=True, metavar="NAME", help="Only this split. May be repeated.")
@click.option("--limit", type=click.IntRange(min=1), help="Only a sample of this many cases, always the same.")
@click.option("--stages", callback=_sizes, metavar="10,50", help="Stop after so many cases on a clear failure.")
@click.option("--repeats", type=click.IntRange(1, 1000), help="Trials of each case.")
@click.option("--concurrency", type=click.IntRange(1, 2000), help="Trials at once.")
@cluster_option
@_export_options
@agent_options
@output.json_option
def evaluate(path: Path, resume: bool, label: str | None, as_json: bool, **options: Any) -> Exit:
    """Score a system on a suite of cases."""
    selection = evaluation.Selection(*(options.pop(name) for name in ("cases", "families", "splits", "limit")))
    given = {name: options.pop(name) for name in ("min_score", "stages", "repeats", "concurrency")}
    settings = {name: value for name, value in given.items() if value is not None}
    gc.freeze()  # What has been imported is no garbage, and a long run would search it again and again.
    gc.set_threshold(20_000)
    home = Home()
    with _opener(home, options.pop("cluster")) as opener, watching() as listener:
        evaluator = evaluation.Evaluator(home, path, listener=listener, opener=opener)
        run = evaluation.resume(evaluator) if resume else None
        if run and (selection != evaluation.Selection() or settings.keys() - {"min_score"}):
            output.warn("a resumed run keeps the cases and settings that it began with")
        if not run:
            if resume:
                output.warn(f"{path.name} has no unfinished run, so this is a new one")
            run = evaluation.evaluate(evaluator, suites.load(path), selection, label, **settings)
    gc.freeze()  # Spares the search that Python makes as it exits.
    return _conclude(run, given["min_score"], options, as_json)


@click.command()
@click.argument("name", metavar="ID")
@click.argument("path", metavar="[SUITE]", type=_FILE, required=False)
@_min_score_option
@_export_options
@agent_options
@output.json_option
def rescore(name: str, path: Path | None, min_score: float | None, as_json: bool, **exports: Path | None) -> Exit:
    """Apply a suite's scorers, as they are now, to a run's stored outputs. The target is not called."""
    earlier = StoredRun.named(Home(), name)
    path, settings = path or earlier.path, {} if min_score is None else {"min_score": min_score}
    with watching() as listener:
        evaluator = evaluation.Evaluator(earlier.home, path, listener=listener)
        run = evaluation.rescore(evaluator, earlier, suites.load(path), **settings)
    return _conclude(run, min_score, exports, as_json)


def _conclude(run: StoredRun, min_score: float | None, exports: dict[str, Any], as_json: bool) -> Exit:
    try:
        written = _export(run, exports)
    except InputError as error:
        raise InputError(f"{error}; the run is kept, and `trueloop export {run.id}` writes it again") from None
    if as_json:
        output.print_json({**run.overview(), "files": written})
    else:
        _show_run(run)
    return Exit.OK if run.reaches(min_score) else Exit.NOT_GOOD_ENOUGH


def _show_run(run: StoredRun) -> None:
    from trueloop.evals.reports.terminal import run_view

    output.show(run_view(run.overview(), run.shortfalls(_SHOWN_SHORTFALLS)))


def _export(run: StoredRun, exports: dict[str, Path | None]) -> dict[str, str]:
    if not (wanted := {kind: path for kind, path in exports.items() if path}):
        return {}
    from trueloop.evals.usecases.exports import Exporter

    exporter = Exporter(run)
    for kind, path in wanted.items():
        if kind == "experiment":
            wanted[kind] = exporter.experiment(path)
        else:
            exporter.save(kind, path)
        output.say(f"wrote {wanted[kind]}")
    return {kind: str(path) for kind, path in wanted.items()}


@click.command()
@click.argument("name", metavar="ID")
@_export_options
@output.json_option
def export(name: str, as_json: bool, **exports: Path | None) -> None:
    """Write a run's results as files."""
    if not any(exports.values()):
        raise click.UsageError(
            "say what to write, such as --junit FILE or --experiment FOLDER; `workspace export` saves all work"
        )
    written = _export(StoredRun.named(Home(), name), exports)
    if as_json:
        output.print_json({"files": written})


def show_entry(home: Home, entry: Entry, request: output.ShowRequest) -> None:
    run = StoredRun(home, entry)
    if request.part is not None:
        _show_case(run, request.part, request)
        return
    _export(run, {"markdown": request.markdown, "html": request.html})
    if request.as_json:
        output.print_json({**run.overview(), "cases": run.cases()})
    else:
        _show_run(run)


def _show_case(run: StoredRun, name: str, request: output.ShowRequest) -> None:
    from trueloop.evals.reports import files, terminal
    from trueloop.evals.usecases.exports import Exporter

    case = run.case(name)
    if request.markdown:
        output.write_report(request.markdown, files.case_markdown(case))
    if request.html:
        output.write_report(request.html, Exporter(run).html(name))
    if request.as_json:
        output.print_json({"run": run.id, **case})
    else:
        output.show(terminal.case_view(case))


@click.command()
@click.argument("names", metavar="BASE_ID NEW_ID [...] | SUITE", nargs=-1, required=True)
@click.option("--last", type=click.IntRange(min=2), default=10, show_default=True, help="With SUITE: how many runs.")
@click.option("--markdown", type=output.OUTPUT_FILE, help="Also write it as Markdown.")
@click.option("--html", type=output.OUTPUT_FILE, help="Also write it as one HTML file.")
@output.json_option
def compare(names: tuple[str, ...], last: int, markdown: Path | None, html: Path | None, as_json: bool) -> Exit:
    """Say whether the last run is better than the first. More runs, or a suite's file, give a table of versions."""
    from trueloop.evals.usecases.compare import compare_many

    home = Home()
    if len(names) > 1:
        runs = [StoredRun.named(home, name) for name in names]
    else:
        project, subject = frozen_suites.place_of(Path(names[0]))
        entries = home.ledger.entries(kind=KIND, project=project, subject=subject, limit=last)
        runs = [StoredRun(home, entry) for entry in reversed(entries)]
    if len(runs) < 2:
        raise InputError("name two runs or more, or the file of a suite that has been run twice")
    view = compare_many(runs)
    if markdown or html:
        from trueloop.evals.reports.files import comparison_html, comparison_markdown

        for path, render in ((markdown, comparison_markdown), (html, comparison_html)):
            if path:
                output.write_report(path, render(view))
    if as_json:
        output.print_json(view)
    else:
        from trueloop.evals.reports.terminal import comparison_view

        output.show(comparison_view(view, output.console().width))
    if not view["cases"]:
        return Exit.NEEDS_PERSON  # Nothing was compared, which must not pass for "no worse".
    return Exit.NOT_GOOD_ENOUGH if view["verdict"] == "worse" else Exit.OK


def freeze_suite(path: Path, again: bool, as_json: bool) -> Exit:
    frozen = frozen_suites.freeze(Home().ledger, path, suites.load(path), approve=again)
    if as_json:
        approval = stored.dump(frozen)["approval"]
        output.print_json(
            {"version": frozen.number, "hash": frozen.version, "total": frozen.cases, "approval": approval}
        )
        return Exit.OK
    click.echo(f"{path.name} is frozen as version {frozen.number}, with {counted(frozen.cases, 'case')}.")
    if frozen.approval and frozen.approval["number"] == frozen.number:
        output.say(f"{frozen.approval['by']} approved: {'; '.join(frozen.approval['changes'])}")
    return Exit.OK

"""`eval`, `compare`, `rescore` and `export`, and what `show` and `freeze` do for suites."""

import contextlib
import functools
import gc
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click

from trueloop.cli import output, result_ids
from trueloop.cli.confining import POSITIVE, agent_options
from trueloop.cli.progress import watching
from trueloop.core.errors import BrokenEnvironment, Exit, InputError
from trueloop.core.text import counted
from trueloop.evals.records import SuiteApproval
from trueloop.evals.reports.ranked import MatrixReport
from trueloop.evals.reports.records import CaseOfRun, ComparisonReport, FinishedRun, RunWithCases
from trueloop.evals.run.trials import Opener, open_trials
from trueloop.evals.usecases import frozen_suites, suites
from trueloop.evals.usecases.evaluate import Evaluator, Overrides, RunRequest, Selection
from trueloop.evals.usecases.results import StoredResults
from trueloop.evals.usecases.runs import StoredRun, results_of
from trueloop.ledger import Entry, Home

_FILE = click.Path(dir_okay=False, path_type=Path)
_SHOWN_SHORTFALLS = 10
_GRID_ROWS = 6
_FORMATS = {
    "junit": "JUnit XML",
    "markdown": "Markdown",
    "html": "one HTML file",
    "csv": "CSV",
    "xlsx": "a workbook",
    "baseline": "one file that `compare` takes in place of an id",
}


@dataclass(frozen=True)
class ExportedFiles:
    """What `export` wrote."""

    files: dict[str, str]
    """The path of each report, by its flag's name."""


@dataclass(frozen=True)
class SuiteFreezeReport:
    """What `freeze` prints for a suite."""

    version: int
    hash: str
    """Of the cases and their scoring."""
    total: int
    """How many cases it has."""
    approval: SuiteApproval | None
    """The last one, which may be of an earlier version."""


def _export_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds a flag for each kind of report. The command gets `exports`: the paths that were given, by flag."""

    @functools.wraps(command)
    def with_exports(**options: Any) -> Any:
        given = {name: options.pop(name) for name in (*_FORMATS, "experiment")}
        return command(exports={name: path for name, path in given.items() if path}, **options)

    for name, what in reversed(_FORMATS.items()):
        click.option(f"--{name}", type=output.OUTPUT_FILE, help=f"Write the results as {what}.")(with_exports)
    experiment = click.option("--experiment", type=output.OUTPUT_FOLDER, help="Make an experiment folder in this one.")
    return experiment(with_exports)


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
@click.option("--reuse", is_flag=True, help="Take unchanged trials and judgements from earlier runs, at no cost.")
@click.option("--usd", type=POSITIVE, callback=_a_number, help="Stop before spending more than this. --resume goes on.")
@click.option("--drop-losers", is_flag=True, help="With a matrix: stop each run once it is clearly behind another.")
@cluster_option
@_export_options
@agent_options
@output.prints(FinishedRun, MatrixReport)
def evaluate(
    path: Path,
    resume: bool,
    min_score: float | None,
    label: str | None,
    cases: tuple[str, ...],
    families: tuple[str, ...],
    splits: tuple[str, ...],
    limit: int | None,
    stages: tuple[int, ...] | None,
    repeats: int | None,
    concurrency: int | None,
    reuse: bool,
    usd: float | None,
    drop_losers: bool,
    cluster: str | None,
    exports: dict[str, Path],
    as_json: bool,
) -> Exit:
    """Score a system on a suite of cases, or every combination of the suite's matrix."""
    selection = Selection(cases, families, splits, limit)
    overrides = Overrides(min_score, stages, repeats, concurrency)
    if resume and (
        reuse or drop_losers or selection != Selection() or replace(overrides, min_score=None) != Overrides()
    ):
        output.warn("a resumed run keeps the cases and settings that it began with")
    gc.freeze()  # What has been imported is no garbage, and a long run would search it again and again.
    gc.set_threshold(20_000)
    home = Home()
    with _opener(home, cluster) as opener, watching() as listener:
        evaluator = Evaluator(home, path, listener=listener, opener=opener)
        if resume:
            runs = evaluator.resume(usd)
        else:
            variants = suites.variants_of(suites.read_document(path), path)
            if drop_losers and len(variants) < 2:
                raise InputError(f"--drop-losers needs a matrix in {path.name}; for one system, see --stages")
            runs = evaluator.evaluate_each(variants, RunRequest(selection, label, overrides, reuse, usd, drop_losers))
    gc.freeze()  # Spares the search that Python makes as it exits.
    if runs[0].start.matrix:
        return _conclude_matrix(runs, min_score, exports, as_json)
    return _conclude(runs[0], min_score, exports, as_json)


@click.command()
@click.argument("name", metavar="ID")
@click.argument("path", metavar="[SUITE]", type=_FILE, required=False)
@_min_score_option
@click.option("--afresh", is_flag=True, help="Ask every judge again, even about what it has judged before.")
@_export_options
@agent_options
@output.prints(FinishedRun)
def rescore(
    name: str, path: Path | None, min_score: float | None, afresh: bool, exports: dict[str, Path], as_json: bool
) -> Exit:
    """Apply a suite's scorers, as they are now, to a run's stored outputs. The target is not called."""
    home = Home()
    earlier = StoredRun.named(home, name)
    path = path or earlier.path
    with watching() as listener:
        suite_version = suites.load(path, earlier.start.matrix)
        run = Evaluator(home, path, listener=listener).rescore(earlier, suite_version, min_score, afresh=afresh)
    return _conclude(run, min_score, exports, as_json)


def _conclude(run: StoredRun, min_score: float | None, exports: dict[str, Path], as_json: bool) -> Exit:
    kept = f"the run is kept, and `trueloop export {run.id}` writes it again"
    try:
        written = _export(run, exports)
    except InputError as error:
        raise InputError(f"{error}; {kept}") from None
    except OSError as error:
        raise BrokenEnvironment(f"{error.filename}: {error.strerror}; {kept}") from None
    if as_json:
        output.print_record(FinishedRun(**vars(run.report()), files=written))
    else:
        _show_run(run)
    return _exit(run, min_score)


def _conclude_matrix(
    runs: Sequence[StoredRun], min_score: float | None, exports: dict[str, Path], as_json: bool
) -> Exit:
    """It passes if its best run does, and none was cut off. Files other than HTML and Markdown are of the best."""
    from trueloop.evals.reports import files, terminal
    from trueloop.evals.usecases import side_by_side

    report = side_by_side.matrix_report(runs)
    by_id = {run.id: run for run in runs}
    ranked = [by_id[each.id] for each in sorted(report.runs, key=lambda each: each.rank)]
    is_whole = all(each.standing != "unfinished" for each in report.runs)
    state = "stopped" if not is_whole else "passed" if ranked[0].reaches(min_score) else "failed"
    pages = {
        "html": lambda: files.matrix_html(report, side_by_side.page_grid(ranked)),
        "markdown": lambda: files.matrix_markdown(report, state),
    }
    written = _export(ranked[0], {name: path for name, path in exports.items() if name not in pages})
    for name in pages.keys() & exports.keys():
        output.write_report(exports[name], pages[name]())
        written[name] = str(exports[name])
    if as_json:
        output.print_record(replace(report, files=written))
    else:
        output.show(terminal.matrix_view(report, state, side_by_side.grid(ranked, _GRID_ROWS), output.console().width))
    return Exit.OK if state == "passed" else Exit.NOT_GOOD_ENOUGH


def _exit(run: StoredRun, min_score: float | None = None) -> Exit:
    return Exit.OK if run.reaches(min_score) else Exit.NOT_GOOD_ENOUGH


def exit_of(home: Home, entry: Entry) -> Exit:
    """The code with which the `eval` that made this run exited."""
    return _exit(StoredRun(home, entry))


def _show_run(run: StoredResults) -> None:
    from trueloop.evals.reports.terminal import run_view

    output.show(run_view(run.report(), run.shortfalls(_SHOWN_SHORTFALLS)))


def _export(run: StoredResults, exports: dict[str, Path]) -> dict[str, str]:
    """Returns the path of each thing that was written."""
    if not exports:
        return {}
    from trueloop.evals.usecases.exports import Exporter, ReportFormat

    exporter, written = Exporter(run), {}
    for name, path in exports.items():
        if name == "experiment":
            path = exporter.experiment(path)
        else:
            exporter.save(ReportFormat(name), path)
        written[name] = str(path)
        output.say(f"wrote {path}")
    return written


@click.command()
@click.argument("name", metavar="ID")
@_export_options
@output.prints(ExportedFiles)
def export(name: str, exports: dict[str, Path], as_json: bool) -> None:
    """Write the results of a run, a check, a freeze or a round as files. A loop or a campaign gives its best."""
    if not exports:
        raise click.UsageError(
            "say what to write, such as --junit FILE or --experiment FOLDER; `workspace export` saves all work"
        )
    written = _export(result_ids.results_named(Home(), name), exports)
    if as_json:
        output.print_record(ExportedFiles(written))


SHOWN: tuple[type, ...] = (RunWithCases, CaseOfRun)
"""The records that `show_entry` prints."""


def show_entry(home: Home, entry: Entry, request: output.ShowRequest) -> None:
    run = results_of(home, entry)
    if request.part is not None:
        _show_case(run, request.part, request)
        return
    given = {"markdown": request.markdown, "html": request.html}
    _export(run, {name: path for name, path in given.items() if path})
    if request.as_json:
        output.print_record(RunWithCases(**vars(run.report()), cases=run.cases()))
    else:
        _show_run(run)


def _show_case(run: StoredResults, name: str, request: output.ShowRequest) -> None:
    from trueloop.evals.reports import files, terminal
    from trueloop.evals.usecases.exports import Exporter

    case = run.traced_case(name)
    if request.markdown:
        output.write_report(request.markdown, files.case_markdown(case))
    if request.html:
        output.write_report(request.html, Exporter(run).html(name))
    if request.as_json:
        output.print_record(CaseOfRun(**vars(case), run=run.id))
    else:
        output.show(terminal.case_view(case))


@click.command()
@click.argument("names", metavar="BASE_ID NEW_ID [...] | SUITE", nargs=-1, required=True)
@click.option("--last", type=click.IntRange(min=2), default=10, show_default=True, help="With SUITE: how many runs.")
@click.option("--markdown", type=output.OUTPUT_FILE, help="Also write it as Markdown.")
@click.option("--html", type=output.OUTPUT_FILE, help="Also write it as one HTML file.")
@click.option(
    "--margin",
    type=click.FloatRange(0, 1, max_open=True),
    callback=_a_number,
    help="Exit 1 unless shown to be at most this much worse, as in 0.03.",
)
@output.prints(ComparisonReport, MatrixReport)
def compare(
    names: tuple[str, ...], last: int, markdown: Path | None, html: Path | None, margin: float | None, as_json: bool
) -> Exit:
    """Say whether the last run is better than the first. More runs, or a suite's file, give a table of versions.

    A baseline's file may stand for a run, and among several names a suite's file stands for its last run. One run of a
    matrix alone, or its suite, gives that matrix's ranking again.

    Checks, freezes, rounds and loops are compared on their tests. One loop or campaign alone sets its best against its
    start.
    """
    from trueloop.evals.reports import files, terminal
    from trueloop.evals.usecases.compare import compare_many
    from trueloop.evals.usecases.side_by_side import grid, page_grid

    home = Home()
    if matrix := result_ids.matrix_named(home, names):
        if margin is not None:
            raise InputError("--margin needs two runs; name their ids")
        given = {"markdown": markdown, "html": html}
        _conclude_matrix(matrix, None, {name: path for name, path in given.items() if path}, as_json)
        return Exit.OK
    with result_ids.results_to_compare(home, names, last) as runs:
        report = compare_many(runs, margin)
        of_suite = [run for run in runs if isinstance(run, StoredRun)]
        if markdown:
            output.write_report(markdown, files.comparison_markdown(report))
        if html:
            outputs = page_grid(of_suite, report) if of_suite else None
            output.write_report(html, files.comparison_html(report, outputs))
        if as_json:
            output.print_record(report)
        else:
            moved = min(_GRID_ROWS, len(report.fixed) + len(report.broken))
            outputs = grid([of_suite[0], of_suite[-1]], moved) if of_suite and moved else None
            output.show(terminal.comparison_view(report, output.console().width, outputs))
    return _exit_of_comparison(report)


def _exit_of_comparison(report: ComparisonReport) -> Exit:
    if report.margin:
        return Exit.OK if report.margin.holds else Exit.NOT_GOOD_ENOUGH
    if not report.cases or report.is_large_unexplained_fall:  # Neither may pass for "no worse".
        return Exit.NEEDS_PERSON
    return Exit.NOT_GOOD_ENOUGH if report.verdict == "worse" else Exit.OK


def freeze_suite(path: Path, again: bool, as_json: bool) -> Exit:
    frozen = frozen_suites.freeze(Home().ledger, path, suites.load(path), approve=again)
    if as_json:
        output.print_record(SuiteFreezeReport(frozen.number, frozen.version, frozen.cases, frozen.approval))
        return Exit.OK
    click.echo(f"{path.name} is frozen as version {frozen.number}, with {counted(frozen.cases, 'case')}.")
    if frozen.approval and frozen.approval.number == frozen.number:
        output.say(f"{frozen.approval.by} approved: {'; '.join(frozen.approval.changes)}")
    return Exit.OK

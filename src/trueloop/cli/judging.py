"""`calibrate` and `prefer`."""

from pathlib import Path

import click

from trueloop.cli import output
from trueloop.cli.naming_models import model_options
from trueloop.core.errors import Exit
from trueloop.core.text import counted
from trueloop.evals.reports import terminal
from trueloop.evals.reports.judging import CalibrationReport, PreferenceReport, SampleToLabel
from trueloop.evals.usecases import calibrate as calibrating
from trueloop.evals.usecases import prefer as preferring
from trueloop.evals.usecases.runs import StoredRun
from trueloop.ledger import Home
from trueloop.runtime.models import Model

_SHOWN_DISAGREEMENTS = 10


@click.command()
@click.argument("name", metavar="RUN")
@click.option(
    "--labels",
    type=click.Path(dir_okay=False, path_type=Path),
    default="labels.csv",
    show_default=True,
    help="A table with the columns id and label, which is pass or fail.",
)
@click.option("--sample", type=click.IntRange(min=1), help="First step: write this many random cases to that file.")
@click.option("--scorer", metavar="NAME", help="Only this scorer. By default all of them together.")
@output.prints(CalibrationReport, SampleToLabel)
def calibrate(name: str, labels: Path, sample: int | None, scorer: str | None, as_json: bool) -> None:
    """Measure a run's scorers against people's labels, and correct its score by them."""
    run = StoredRun.named(Home(), name)
    if sample:
        drawn = calibrating.draw_sample(run, sample, labels)
        if as_json:
            output.print_record(SampleToLabel(str(labels), drawn))
        else:
            click.echo(f"Wrote {counted(len(drawn), 'case')} to {labels}. Label each as pass or fail, and then run")
            click.echo(f"`trueloop calibrate {run.id} --labels {labels}`.")
        return
    report = calibrating.calibrate(run, labels, scorer)
    if as_json:
        output.print_record(report)
    else:
        disputed = list(map(run.traced_case, report.disagreements[:_SHOWN_DISAGREEMENTS]))
        output.show(terminal.calibration_view(report, disputed))


@click.command()
@click.argument("base", metavar="BASE_ID")
@click.argument("new", metavar="NEW_ID")
@model_options("The judge, as provider:name.")
@click.option(
    "--criterion", default=preferring.CRITERION, help="What to decide. By default, which is the better answer."
)
@click.option("--limit", type=click.IntRange(min=1), help="Only a sample of this many cases, always the same.")
@output.prints(PreferenceReport)
def prefer(base: str, new: str, model: Model | None, criterion: str, limit: int | None, as_json: bool) -> Exit:
    """Have a model choose between two runs' outputs, in both orders. Exits 1 if the newer is worse."""
    if not model:
        raise click.UsageError("name the judge, with --model")
    home = Home()
    with output.busy("judging"):
        report = preferring.prefer(StoredRun.named(home, base), StoredRun.named(home, new), model, criterion, limit)
    if as_json:
        output.print_record(report)
    else:
        output.show(terminal.preference_view(report))
    if report.verdict == "worse":
        return Exit.NOT_GOOD_ENOUGH
    return Exit.BROKEN_ENVIRONMENT if 10 * report.counts["error"] > len(report.cases) else Exit.OK

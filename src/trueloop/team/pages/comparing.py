"""Runs and reports side by side: any two, or all of a matrix."""

from dataclasses import fields

from fastapi import APIRouter, Response

from trueloop.core.text import clip
from trueloop.evals.records import RUN
from trueloop.evals.reports import files
from trueloop.evals.reports.records import ComparisonReport, RunComparison
from trueloop.evals.usecases import runs, side_by_side
from trueloop.evals.usecases.compare import run_row
from trueloop.team.pages.context import Visitor
from trueloop.team.pages.work import DIFF_BYTES, lead
from trueloop.team.usecases import comparing, issues, work
from trueloop.team.usecases.answers import NotFound

routes = APIRouter()


@routes.get("/compare")
def compare_page(visit: Visitor, base: str = "", new: str = "") -> Response:
    """By default `new` is the latest full run, and `base` the full run before it."""
    caller = visit.caller
    new = new or next((row.id for row in comparing.comparable_runs(caller) if row.is_full_run), "")
    later = work.find(caller, new, RUN.name) if new else None
    earlier = work.find(caller, base, RUN.name) if base else later and comparing.full_run_before(caller, later)
    choices = comparing.comparable_runs(caller, later)
    picker = visit.part(
        "picker.html", choices=choices, ends=work.rows(caller, [*filter(None, (earlier, later))]), new=new
    )
    if not earlier or not later:
        return visit.page("compare", "compare.html", picker=picker, runs=len(choices))
    compared, task = comparing.compare_runs(caller, earlier.id, later.id), work.task_of(later)
    with work.reading(earlier, later):
        pair = [runs.StoredRun(caller.home, entry) for entry in (earlier, later)]
        shared = {each.name: getattr(compared, each.name) for each in fields(RunComparison)}
        report = ComparisonReport(**shared, runs=[run_row(run.report(), None) for run in pair])
        grid = side_by_side.page_grid(pair, report)
        unclosed = issues.gravest_first(caller, task, closed=False) if task else []
        slots = {
            "lead": picker,
            **{f"about {side.id}": visit.part("side.html", side=side) for side in compared.sides},
            "dimensions": visit.part("dimensions.html", view=compared),
            "end": visit.part("compared.html", issues=unclosed, diff=clip(pair[1].diff, DIFF_BYTES), view=compared),
        }
        return visit.around("compare", lambda: files.comparison_html(report, grid, of_task=bool(task)), slots=slots)


@routes.get("/work/{work_id}/matrix")
def matrix_page(visit: Visitor, work_id: str) -> Response:
    entry = work.find(visit.caller, work_id, RUN.name)
    with work.reading(entry):
        matrix = {run.id: run for run in comparing.matrix_of(visit.caller, entry)}
        if not matrix:
            raise NotFound("this run is of no matrix")
        report = side_by_side.matrix_report(list(matrix.values()))
        grid = side_by_side.page_grid([matrix[run.id] for run in sorted(report.runs, key=lambda run: run.rank)])
        slots = {"lead": lead(visit, entry, part=True)}
        return visit.around("work", lambda: files.matrix_html(report, grid), slots=slots)

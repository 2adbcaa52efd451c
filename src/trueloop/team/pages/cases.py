"""One of a task's cases with its history; and adding, correcting, removing and uploading cases."""

import json
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Depends, Response, UploadFile

from trueloop.core import specs
from trueloop.ledger.access import without_keys
from trueloop.team.api import limits
from trueloop.team.api.auth import CASES_FILE
from trueloop.team.pages.context import Reviewer, Text, Visitor
from trueloop.team.specs import TaskCase
from trueloop.team.usecases import case_histories, tasks
from trueloop.team.usecases.answers import Refusal, RequestConflict
from trueloop.team.usecases.case_entry import CaseForm, cases_in_file
from trueloop.team.usecases.casebook import Casebook

routes = APIRouter()


def case_path(task_id: str, case_id: str) -> str:
    return f"tasks/{task_id}/case?id={quote(case_id, safe='')}"


def _form(
    case_id: Text = "",
    title: Text = "",
    family: Text = "",
    weight: Text = "",
    steps: Text = "",
    expected: Text = "",
    more: Text = "",
) -> CaseForm:
    return CaseForm(case_id, title, family, weight, steps, expected, more)


Typed = Annotated[CaseForm, Depends(_form)]


def _storable(cases: list[TaskCase]) -> list[TaskCase]:
    """YAML and files can spell what a request's JSON may not hold, and a workbook hides a key from the mask."""
    bodies = [json.dumps(case.model_dump(by_alias=True), default=str).encode() for case in cases]
    for body in bodies:
        limits.check_json(body)
    return [specs.validate(TaskCase, json.loads(without_keys(body)), "") for body in bodies]


@routes.get("/tasks/{task_id}/case")
def case_page(visit: Visitor, task_id: str, id: str) -> Response:
    task, history = tasks.get_task(visit.caller, task_id), case_histories.case_history(visit.caller, task_id, id)
    return visit.page("", "case.html", task=task, history=history, form=CaseForm.of(history.case))


@routes.post("/tasks/{task_id}/cases")
def add_case(visit: Reviewer, task_id: str, form: Typed) -> Response:
    tasks.get_task(visit.caller, task_id)
    added = tasks.add_cases(visit.caller, task_id, _storable([form.case()])).body
    return visit.then(case_path(task_id, added.added[0]))


@routes.post("/tasks/{task_id}" + CASES_FILE)
def upload_cases(visit: Reviewer, task_id: str, file: UploadFile | None = None) -> Response:
    tasks.get_task(visit.caller, task_id)
    if not file or not file.filename:
        raise Refusal("choose a file of cases")
    tasks.add_cases(visit.caller, task_id, _storable(cases_in_file(file.filename, file.file.read())))
    return visit.then(f"tasks/{task_id}#cases")


@routes.post("/tasks/{task_id}/case")
def change_case(
    visit: Reviewer, task_id: str, id: str, form: Typed, wording: Text = "", reason: Text = "", remove: Text = ""
) -> Response:
    """`wording` is the one that the form showed, so that nobody overwrites a change that they have not seen."""
    with Casebook.held(visit.caller, task_id) as book:
        if book.case(id).entry_id != wording:
            raise RequestConflict("someone has changed this case meanwhile; open it again to see how")
        if remove:
            tasks.remove_case(visit.caller, task_id, id, reason)
        else:
            tasks.update_case(visit.caller, task_id, id, _storable([form.case()])[0], reason)
    return visit.then(case_path(task_id, id))

"""Labelling a sample of a run's outputs, one at a time."""

from fastapi import APIRouter, Response

from trueloop.evals.reports import files
from trueloop.team.api import replies
from trueloop.team.pages.context import Reviewer, Text, Visitor
from trueloop.team.pages.work import lead
from trueloop.team.usecases import labels, work
from trueloop.team.usecases.answers import NotFound, Refusal

routes = APIRouter()
_LABELS = {"pass": True, "fail": False, "none": None}


@routes.get("/work/{work_id}/label")
def label_page(visit: Visitor, work_id: str, place: int | None = None) -> Response:
    """With no `place`, the first case of the sample that has no label; or, if all have one, what to do next."""
    entry, sample = work.find(visit.caller, work_id), labels.sample_of(visit.caller, work_id)
    place = sample.first_unlabelled() if place is None else place
    if place is not None and not 0 <= place < len(sample.order):
        raise NotFound("the sample has no such case")
    return visit.page(
        "work",
        "label.html",
        slots={"lead": lead(visit, entry, part=True)},
        run=entry.id,
        sample=sample,
        place=place,
        size=sample.size(place or 0),
        case=None if place is None else work.get_case(visit.caller, work_id, sample.order[place]),
        text=files.page_text,
    )


@routes.post("/work/{work_id}/label")
def label_case(visit: Reviewer, work_id: str, place: int = 0, label: Text = "") -> Response:
    work.find(visit.caller, work_id)
    if label not in _LABELS:
        raise Refusal("label: give pass or fail")
    size = labels.label_case(visit.caller, work_id, place, _LABELS[label])
    following = place if label == "none" else place + 1
    return visit.then(f"work/{work_id}/label" + (f"?place={following}" if following < size else ""))


@routes.get("/work/{work_id}/labels.csv")
def labels_file(visit: Visitor, work_id: str) -> Response:
    return replies.as_file(labels.labels_file(visit.caller, work_id).encode(errors="replace"), "labels.csv")

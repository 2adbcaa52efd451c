"""The pages. They are rendered here, from the same records and template parts as the one-file reports."""

from http import HTTPStatus

from fastapi import APIRouter, Request, Response

from trueloop.team.pages import cases, comparing, content, labels, members, signing_in, tasks, work
from trueloop.team.pages.context import bare

IN_A_WORKSPACE = (tasks, cases, work, comparing, labels, content, members)


def router() -> APIRouter:
    routes = APIRouter()
    routes.include_router(signing_in.routes)
    routes.include_router(members.owners_routes)
    for module in IN_A_WORKSPACE:
        routes.include_router(module.routes, prefix="/w/{workspace}")
    return routes


def refusal(request: Request, status: int, message: str) -> Response:
    if status == HTTPStatus.UNAUTHORIZED:
        return bare("login.html", status, message=message, then=signing_in.way_back(request))
    return bare("error.html", status, heading=HTTPStatus(status).phrase, message=message)

"""Signing in and out, and the links that lead from an id to its page."""

from datetime import UTC, datetime, timedelta
from importlib import resources
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Form, Request, Response
from starlette.responses import RedirectResponse

from trueloop.ledger import KeyStore
from trueloop.runtime.render.pages import table_script
from trueloop.team.api.auth import COOKIE
from trueloop.team.api.replies import address_of
from trueloop.team.pages.context import bare, root_of, workspaces_of
from trueloop.team.records import TASK
from trueloop.team.usecases import work
from trueloop.team.usecases.answers import NotFound, Unauthorized
from trueloop.team.usecases.caller import Caller

routes = APIRouter()
SHOWN_UNDER = {TASK.name: "tasks", "content": "content", **dict.fromkeys(work.KINDS, "work")}
_SESSION = timedelta(days=14)


def way_back(request: Request) -> str:
    """Where to go on after signing in."""
    return f"{quote(request.scope['path'])}?{request.url.query}".rstrip("?") if request.method == "GET" else "/"


@routes.get("/login")
def sign_in_page(request: Request, token: str | None = None) -> Response:
    if token is None:
        return bare("login.html", message="", then="/")
    session = request.app.state.owner.open_session(token)
    if session is None:
        raise Unauthorized("this link is not the one that the running server printed")
    return _signed_in(request, session, "/")


@routes.post("/login")
def sign_in(request: Request, key: Annotated[str, Form()] = "", then: Annotated[str, Form()] = "/") -> Response:
    home = request.app.state.settings.home
    access = KeyStore(home.ledger.database)
    caller = Caller.holding(home, access.key_for(key.strip()))
    caller.audit("signed in", caller.key)
    session = access.open_session(caller.key, datetime.now(UTC) + _SESSION)
    return _signed_in(request, session, then if then.startswith(("/w/", "/go/")) else "/")


def _signed_in(request: Request, session: str, then: str) -> Response:
    _end_session(request)  # Its cookie is about to be replaced, and Sign out could never end it.
    reply = RedirectResponse(then, 303)
    secure = address_of(request).startswith("https:")
    reply.set_cookie(COOKIE, session, int(_SESSION.total_seconds()), secure=secure, httponly=True, samesite="lax")
    return reply


def _end_session(request: Request) -> None:
    if session := request.cookies.get(COOKIE):
        request.app.state.owner.close_session(session)
        KeyStore(request.app.state.settings.home.ledger.database).close_session(session)


@routes.post("/logout")
def sign_out(request: Request) -> Response:
    _end_session(request)
    reply = RedirectResponse("/login", 303)
    reply.delete_cookie(COOKIE)
    return reply


@routes.get("/")
def start(request: Request) -> Response:
    """The workspace in which something last began."""
    ledger = request.app.state.settings.home.ledger

    def last_began(workspace: str) -> list[datetime]:
        return [entry.started for entry in ledger.within(workspace).entries(limit=1)]

    return RedirectResponse(root_of(max(workspaces_of(request), key=last_began)) + "/", 303)


@routes.get("/go/{name}")
def go(request: Request, name: str) -> Response:
    """Pushed work has one id in two places, and the link to it means the workspace's."""
    for workspace in reversed(workspaces_of(request)):
        entry = request.app.state.settings.home.ledger.within(workspace).find(name)
        if entry and entry.kind in SHOWN_UNDER:
            return RedirectResponse(f"{root_of(workspace)}/{SHOWN_UNDER[entry.kind]}/{entry.id}", 303)
    raise NotFound("you have no task, loop or run with that id")


@routes.get("/pages.js")
def script() -> Response:
    own = resources.files(__package__).joinpath("pages.js").read_text(encoding="utf-8")
    return Response(f"{table_script().text}\n{own}", media_type="text/javascript")

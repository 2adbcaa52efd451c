"""What every request passes first, whether for REST, MCP or a page: who sent it, how often, and how much."""

import contextlib
import dataclasses
from collections.abc import Callable
from urllib.parse import unquote, urlsplit

import anyio
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from trueloop.core.errors import TrueloopError
from trueloop.ledger import KeyStore
from trueloop.ledger.access import without_keys
from trueloop.team.api import limits
from trueloop.team.api.settings import ServerSettings
from trueloop.team.usecases.answers import Forbidden, Unauthorized
from trueloop.team.usecases.caller import Caller

COOKIE = "trueloop_session"
UPLOADS = "/api/attachments"
CASES_FILE = "/cases/file"
"""How the address of the one form that carries a file ends."""
_OPEN = {"/health", "/skill-setup.md", "/openapi.json", "/login", "/pages.js"}
_DRAIN_SECONDS = 10
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src 'self' data:; "
    "script-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def is_api(request: Request) -> bool:
    return request.scope["path"].split("/")[1:2] in (["api"], ["mcp"])


class AuthMiddleware:
    """Leaves `caller` in the request's state: the key's holder, or None for the owner and on the open routes."""

    def __init__(
        self, app: ASGIApp, settings: ServerSettings, explain: Callable[[Request, Exception], Response]
    ) -> None:
        self._app, self._settings, self._explain = app, settings, explain
        self._rate = limits.RequestRate(settings.rate)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        unread = True

        async def read() -> Message:
            nonlocal unread
            message = await receive()
            unread = message.get("more_body", False)
            return message

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        scope["query_string"] = without_keys(scope["query_string"])  # A `reason` is stored, and shown to others.
        request = Request(scope, read)
        try:
            await self._admit(request)
            pending = [{"type": "http.request", "body": await _body(request)}]
        except ClientDisconnect:
            return
        except TrueloopError as error:
            # A client that is still sending would see a reset connection, and not our answer.
            with anyio.move_on_after(0 if "expect" in request.headers else _DRAIN_SECONDS):
                while unread:
                    await read()
            await self._explain(request, error)(scope, receive, send_guarded)
            return

        async def replay() -> Message:
            return pending.pop() if pending else await receive()

        await self._app(scope, replay, send_guarded)

    async def _admit(self, request: Request) -> None:
        scope, address = request.scope, request.client.host if request.client else ""
        try:
            caller = None if scope["path"] in _OPEN else await run_in_threadpool(self._identify, request)
        except Unauthorized:
            self._rate.take(address)
            raise
        request.state.caller = caller
        self._rate.take(caller.key if caller else address)
        if "\0" in scope["path"] + unquote(scope["query_string"].decode("latin-1")):
            raise limits.Malformed("an address must not hold a NUL character")
        if request.method not in ("GET", "HEAD") and not is_api(request) and not self._from_our_page(request):
            raise Forbidden("this form was not sent from one of this server's pages")

    def _identify(self, request: Request) -> Caller | None:
        """The API never looks at cookies, so no other site can make a browser call it."""
        home = self._settings.home
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            caller = Caller.holding(home, KeyStore(home.ledger.database).key_for(secret.strip()))
            return dataclasses.replace(caller, verifier=self._settings.verifier)
        if is_api(request):
            raise Unauthorized("send your key in the header `Authorization: Bearer KEY`")
        session = request.cookies.get(COOKIE)
        if not session:
            raise Unauthorized("")
        if request.app.state.owner.has_session(session):
            return None
        key = KeyStore(home.ledger.database).key_of_session(session)
        if not key:
            raise Unauthorized("your session has ended")
        return Caller.holding(home, key)

    def _from_our_page(self, request: Request) -> bool:
        if site := request.headers.get("sec-fetch-site"):
            return site == "same-origin"
        # Browsers leave that header out over plain HTTP, except to loopback.
        with contextlib.suppress(ValueError):
            ours = (request.headers.get("host"), urlsplit(self._settings.url or "").netloc)
            return (urlsplit(request.headers.get("origin", "")).netloc or "no origin") in ours
        return False


async def _body(request: Request) -> bytes:
    path, api = request.scope["path"], is_api(request)
    has_file = not api and path.startswith("/w/") and path.endswith(CASES_FILE)
    most = limits.UPLOAD_BYTES if path == UPLOADS else limits.JSON_BYTES if api or has_file else limits.FORM_BYTES
    refusal = limits.TooLarge(f"the body is larger than the limit of {most / 1e6:g} MB")
    if int(request.headers.get("content-length", 0)) > most:
        raise refusal
    received = bytearray()
    async for chunk in request.stream():
        received += chunk
        if len(received) > most:
            raise refusal
    body = bytes(received)
    if has_file:
        return without_keys(body)
    if body and not api:
        limits.check_text(unquote(body.decode(errors="replace")))
        MutableHeaders(scope=request.scope)["content-type"] = "application/x-www-form-urlencoded"
    elif body and path != UPLOADS:
        await run_in_threadpool(limits.check_json, body, any_text=path.startswith("/api/pushed/"))
        # It is JSON, whatever `curl -d` called it.
        MutableHeaders(scope=request.scope)["content-type"] = "application/json"
    # An upload is masked where it is stored.
    return body if path in ("/login", UPLOADS) else without_keys(body)

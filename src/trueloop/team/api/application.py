"""The parts of the server, put together."""

import contextlib
from collections.abc import AsyncIterator
from importlib import resources
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp
from starlette.exceptions import HTTPException
from starlette.routing import Route

from trueloop.core import specs
from trueloop.core.errors import BrokenEnvironment, TrueloopError
from trueloop.core.text import clip
from trueloop.team import pages
from trueloop.team.api import limits, replies, rest, team_tools
from trueloop.team.api.auth import AuthMiddleware, is_api
from trueloop.team.api.owner import Owner
from trueloop.team.api.settings import ServerSettings


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        first_time = self.openapi_schema is None
        document = super().openapi()
        if first_time:
            rest.describe_answers(document)
        return document


def create(settings: ServerSettings) -> FastAPI:
    mcp = team_tools.manager()

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with mcp.run():
            yield

    # FastAPI's own documentation pages load from a CDN.
    app = _Application(title="trueloop", version=version("trueloop"), docs_url=None, redoc_url=None, lifespan=lifespan)
    app.state.settings, app.state.owner = settings, Owner(settings.owner_token)
    app.state.unshown_keys = {}

    @app.head("/health", include_in_schema=False)
    @app.get("/health", operation_id="health")
    def health() -> dict[str, str]:
        """200 while the ledger answers."""
        settings.home.ledger.find("")
        return {"status": "ok"}

    @app.get("/skill-setup.md", operation_id="skill_setup", response_class=Response)
    def skill_setup(request: Request) -> Response:
        """All that an agent needs to know."""
        text = resources.files(__package__).joinpath("skill-setup.md").read_text(encoding="utf-8")
        return Response(text.replace("{{address}}", replies.address_of(request)), media_type="text/markdown")

    app.include_router(rest.router())
    app.include_router(pages.router(), include_in_schema=False)
    app.router.routes.append(Route("/mcp", StreamableHTTPASGIApp(mcp)))
    for kind in (TrueloopError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, explain)
    app.add_middleware(AuthMiddleware, settings=settings, explain=explain)
    return app


def explain(request: Request, error: Exception) -> Response:
    """A refusal, as JSON for programs and as a page for people."""
    status, message, headers = getattr(error, "status", 422), str(error), {}
    if isinstance(error, RequestValidationError):
        message = specs.explain(error.errors())
    elif isinstance(error, HTTPException):
        status, headers = error.status_code, dict(error.headers or {})
        message = "nothing is at this address" if status == 404 else error.detail
    elif isinstance(error, BrokenEnvironment):
        status, message = 503, replies.unavailable(error)
    elif isinstance(error, limits.TooMany):
        headers["Retry-After"] = str(error.retry_after)
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    message = clip(message, 4_000)
    reply = replies.as_json({"error": message}, status) if is_api(request) else pages.refusal(request, status, message)
    reply.headers.update(headers)
    return reply

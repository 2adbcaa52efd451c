"""The REST routes."""

import inspect
from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, Depends, Request, Response, Security
from fastapi.security import HTTPBearer
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from trueloop.team.api import replies
from trueloop.team.api.auth import UPLOADS
from trueloop.team.api.operations import OPERATIONS, Operation
from trueloop.team.usecases import attachments, findings
from trueloop.team.usecases.answers import Refusal
from trueloop.team.usecases.caller import role_for


class Error(BaseModel):
    error: str


def router() -> APIRouter:
    # The gate has checked the key. Naming the scheme puts it in /openapi.json.
    refused: dict[int | str, dict[str, Any]] = {"4XX": {"model": Error, "description": "Refused; nothing was changed"}}
    routes = APIRouter(dependencies=[Security(HTTPBearer())], responses=refused)
    for operation in OPERATIONS:
        _add(routes, operation)

    any_bytes = {"requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string"}}}}}

    @routes.post(UPLOADS, status_code=201, operation_id="upload_attachment", openapi_extra=any_bytes)
    async def upload_attachment(request: Request) -> Response:
        """Store the body as a file, and get the digest by which a report can attach it."""
        return replies.as_json(
            await run_in_threadpool(attachments.upload, request.state.caller, await request.body()), 201
        )

    @routes.get(UPLOADS + "/{digest}", operation_id="get_attachment")
    def get_attachment(request: Request, digest: str, name: str = "attachment") -> Response:
        """A file of this workspace. The extension of `name` decides how it is served."""
        return replies.as_file(attachments.download(request.state.caller, digest), name)

    @routes.get("/api/content/labels", operation_id="export_labels")
    def export_labels(request: Request) -> Response:
        """The pages that reviewers have marked in full, as JSON lines for `trueloop content tune`."""
        return replies.as_lines(findings.labels(request.state.caller), "labels.jsonl")

    return routes


async def _has_no_body(request: Request) -> None:
    """Or what it says would be dropped, and the call answered as if all were well."""
    if await request.body() and await request.json():
        raise Refusal("this call takes no body; give any parameter in the address, as in ?reason=TEXT")


def _add(routes: APIRouter, operation: Operation) -> None:
    use_case: Callable[..., Any] = operation.use_case

    async def has_role(request: Request) -> None:
        """A wrong role is said before a wrong body."""
        request.state.caller.require(role_for(use_case))

    def endpoint(request: Request, **arguments: Any) -> Response:
        answer = use_case(request.state.caller, **arguments)
        return replies.as_json(answer, getattr(answer, "status", 200))

    first = inspect.Parameter("request", inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=Request)
    vars(endpoint)["__signature__"] = inspect.Signature([first, *operation.parameters])
    routes.add_api_route(
        operation.path,
        endpoint,
        methods=[operation.method],
        name=use_case.__name__,
        operation_id=use_case.__name__,
        description=f"{inspect.getdoc(use_case)}\n\nThe least role: {role_for(use_case)}.",
        dependencies=[Depends(has_role), *([Depends(_has_no_body)] if operation.refuses_a_body else [])],
        responses={} if operation.method == "GET" else {"2XX": {"description": "Created (201), or waiting (202)"}},
    )

"""The REST routes."""

import inspect
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, Depends, Request, Response, Security
from fastapi.security import HTTPBearer
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from trueloop.core import stored
from trueloop.runtime.render.json_schema import schemas_of
from trueloop.team.api import replies
from trueloop.team.api.auth import UPLOADS
from trueloop.team.api.operations import OPERATIONS, Operation
from trueloop.team.usecases import attachments, findings
from trueloop.team.usecases.answers import Refusal
from trueloop.team.usecases.caller import role_for


class ApiError(BaseModel):
    error: str


def router() -> APIRouter:
    # AuthMiddleware has checked the key. Naming the scheme puts it in /openapi.json.
    refused = {"model": ApiError, "description": "Refused; nothing was changed"}
    routes = APIRouter(dependencies=[Security(HTTPBearer())], responses={"4XX": refused})
    for operation in OPERATIONS:
        _add(routes, operation)

    any_bytes = {"requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string"}}}}}

    @routes.post(UPLOADS, status_code=201, operation_id="upload_attachment", openapi_extra=any_bytes)
    async def upload_attachment(request: Request) -> Response:
        """Store the body as a file, and get the digest by which a report can attach it."""
        uploaded = await run_in_threadpool(attachments.upload, request.state.caller, await request.body())
        return replies.as_json(stored.dump(uploaded), 201)

    @routes.get(UPLOADS + "/{digest}", operation_id="get_attachment")
    def get_attachment(request: Request, digest: str, name: str = "attachment") -> Response:
        """A file of this workspace. The extension of `name` decides how it is served."""
        return replies.as_file(attachments.download(request.state.caller, digest), name)

    @routes.get("/api/content/labels", operation_id="export_labels")
    def export_labels(request: Request) -> Response:
        """The pages that reviewers have marked in full, as JSON lines for `trueloop content tune`."""
        return replies.as_lines(findings.labels(request.state.caller), "labels.jsonl")

    return routes


def describe_answers(document: dict[str, Any]) -> None:
    """Add each operation's answers to an OpenAPI document. FastAPI would build these schemas at every start."""
    answers = {
        f"{operation.use_case.__name__} {status}": [record]
        for operation in OPERATIONS
        for status, record in operation.answers
    }
    # A case is both sent and answered, and the two have different schemas.
    schemas, definitions = schemas_of(answers, ref_template="#/components/schemas/Answer.{model}")
    document["components"]["schemas"] |= {f"Answer.{name}": schema for name, schema in definitions.items()}
    described = {route["operationId"]: route for path in document["paths"].values() for route in path.values()}
    for key, schema in schemas.items():
        name, status = key.split()
        content = {"application/json": {"schema": schema}}
        described[name]["responses"][status] = {"description": HTTPStatus(int(status)).phrase, "content": content}


async def _has_no_body(request: Request) -> None:
    """Refuse a body, which would otherwise be dropped and the call answered as if all were well."""
    if await request.body() and await request.json():
        raise Refusal("this call takes no body; give any parameter in the address, as in ?reason=TEXT")


def _add(routes: APIRouter, operation: Operation) -> None:
    use_case: Callable[..., Any] = operation.use_case

    async def has_role(request: Request) -> None:
        """Refuse a wrong role before the body is validated."""
        request.state.caller.require(role_for(use_case))

    def endpoint(request: Request, **arguments: Any) -> Response:
        status, answer = operation.call(request.state.caller, arguments)
        return replies.as_json(answer, status)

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
        status_code=operation.answers[0][0],
    )

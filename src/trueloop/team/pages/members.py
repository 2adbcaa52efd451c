"""Workspaces, their keys, and their audit logs."""

import secrets
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from starlette.responses import RedirectResponse

from trueloop.core import specs
from trueloop.team.pages.context import LOCAL, ROWS, PageContext, Reviewer, Text, Visitor, context_of, root_of
from trueloop.team.pages.signing_in import SHOWN_UNDER
from trueloop.team.records import APPROVAL, ISSUE
from trueloop.team.specs import NewKey, Role
from trueloop.team.usecases import keys, work
from trueloop.team.usecases.answers import Forbidden, RequestConflict
from trueloop.team.usecases.caller import Caller

routes, owners_routes = APIRouter(), APIRouter()


def _owner(request: Request) -> PageContext:
    if request.state.caller:
        raise Forbidden("only the owner, who opened the link that the server printed, can make a workspace")
    return context_of(request, LOCAL)


@owners_routes.get("/workspaces")
def workspaces_page(request: Request) -> Response:
    return _owner(request).page("workspaces", "workspaces.html", root_of=root_of)


@owners_routes.post("/workspaces")
def create_workspace(request: Request, workspace: Text = "", name: Text = "") -> Response:
    """A workspace begins with its first key, which is a reviewer's."""
    visit, workspace = _owner(request), keys.workspace_name(workspace)
    if workspace in visit.workspaces:
        raise RequestConflict(f"there is a workspace '{workspace}' already")
    wanted = specs.validate(NewKey, {"role": Role.REVIEWER, "name": name}, "")
    made = keys.create_key(Caller.owner(visit.caller.home, workspace), wanted).body
    request.app.state.unshown_keys[visit.caller.key, made.id] = made.key
    return RedirectResponse(f"{root_of(workspace)}/keys?made={made.id}", 303)


@routes.get("/keys")
def keys_page(visit: Visitor, after: str | None = None, made: str = "") -> Response:
    """`made` is the id of the key that the visitor has just made. Its secret is shown once."""
    listed = keys.list_keys(visit.caller, ROWS, after)
    secret = visit.request.app.state.unshown_keys.pop((visit.caller.key, made), None)
    return visit.page("keys", "keys.html", keys=listed, made=made, secret=secret, form=secrets.token_hex(16))


@routes.post("/keys")
def create_key(visit: Reviewer, role: Text = "", name: Text = "", days: Text = "", form: Text = "") -> Response:
    """`form` differs each time that the page is shown, so a form that is sent twice makes one key."""
    wanted = specs.validate(NewKey, {"role": role, "name": name, "days": days or None}, "")
    made = keys.create_key_once(visit.caller, wanted, form or secrets.token_hex(16))
    if isinstance(made, keys.IssuedKey):
        visit.request.app.state.unshown_keys[visit.caller.key, made.id] = made.key
    return visit.then(f"keys?made={made.id}")


@routes.post("/keys/{key_id}/revoke")
def revoke_key(visit: Reviewer, key_id: str) -> Response:
    keys.revoke_key(visit.caller, key_id)
    return visit.then("keys")


@routes.get("/audit")
def audit_page(visit: Visitor, after: str | None = None) -> Response:
    acts = keys.list_audit(visit.caller, ROWS, after)
    subjects = {subject: _named(visit.caller, subject) for subject in {act.subject for act in acts.items}}
    return visit.page("audit", "audit.html", acts=acts, subjects=subjects)


def _named(caller: Caller, subject: str) -> tuple[str, str]:
    """What an id in the audit log stands for, and the address of that within the workspace."""
    entry = caller.ledger.find(subject)
    if entry is None:
        key = caller.access.key(subject)
        return (f"the key of {key.name}" if key and key.name else subject), "keys"
    if entry.kind == APPROVAL.name:
        name = f"{entry.subject} in {APPROVAL.load(entry.data).task_name}"
        return name, f"tasks/{entry.project}/case?id={quote(entry.subject, safe='')}"
    if entry.kind == ISSUE.name:
        return ISSUE.load(entry.data).issue.description, f"tasks/{entry.project}#{entry.id}"
    row = work.rows(caller, [entry])[0] if entry.kind in work.KINDS else None
    name = " · ".join(filter(None, (row.title, row.label))) if row else entry.subject
    return name or subject, f"{SHOWN_UNDER[entry.kind]}/{entry.id}"

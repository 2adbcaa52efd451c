"""Keys, and the audit log."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from trueloop.app.team import keys
from trueloop.core import specs
from trueloop.core.team import NewKey
from trueloop.server.pages.visit import Visitor

routes = APIRouter()
Text = Annotated[str, Form()]


@routes.get("/keys")
def keys_page(visit: Visitor, after: str | None = None) -> Response:
    return visit.page("keys", "keys.html", keys=keys.list_keys(visit.caller, after=after), made=None)


@routes.post("/keys")
def create_key(visit: Visitor, role: Text = "", name: Text = "", days: Text = "") -> Response:
    made = keys.create_key(visit.caller, specs.validate(NewKey, {"role": role, "name": name, "days": days or None}, ""))
    return visit.page("keys", "keys.html", keys=keys.list_keys(visit.caller), made=made)


@routes.post("/keys/{key_id}/revoke")
def revoke_key(visit: Visitor, key_id: str) -> Response:
    keys.revoke_key(visit.caller, key_id)
    return visit.then("keys")


@routes.get("/audit")
def audit_page(visit: Visitor, after: str | None = None) -> Response:
    return visit.page("audit", "audit.html", acts=keys.list_audit(visit.caller, after=after))

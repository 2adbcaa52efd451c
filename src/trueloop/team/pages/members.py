"""Keys, and the audit log."""

import secrets
from typing import Annotated

from fastapi import APIRouter, Form, Response

from trueloop.core import specs
from trueloop.team.pages.context import Visitor
from trueloop.team.specs import NewKey
from trueloop.team.usecases import keys

routes = APIRouter()
Text = Annotated[str, Form()]


@routes.get("/keys")
def keys_page(visit: Visitor, after: str | None = None, made: str = "") -> Response:
    """`made` is the id of the key that the visitor has just made. Its secret is shown once."""
    listed = keys.list_keys(visit.caller, after=after)
    secret = visit.request.app.state.unshown_keys.pop((visit.caller.key, made), None)
    return visit.page("keys", "keys.html", keys=listed, made=made, secret=secret, form=secrets.token_hex(16))


@routes.post("/keys")
def create_key(visit: Visitor, role: Text = "", name: Text = "", days: Text = "", form: Text = "") -> Response:
    """`form` differs each time that the page is shown, so a form that is sent twice makes one key."""
    wanted = specs.validate(NewKey, {"role": role, "name": name, "days": days or None}, "")
    made = keys.create_key_once(visit.caller, wanted, form or secrets.token_hex(16))
    if isinstance(made, keys.IssuedKey):
        visit.request.app.state.unshown_keys[visit.caller.key, made.id] = made.key
    return visit.then(f"keys?made={made.id}")


@routes.post("/keys/{key_id}/revoke")
def revoke_key(visit: Visitor, key_id: str) -> Response:
    keys.revoke_key(visit.caller, key_id)
    return visit.then("keys")


@routes.get("/audit")
def audit_page(visit: Visitor, after: str | None = None) -> Response:
    return visit.page("audit", "audit.html", acts=keys.list_audit(visit.caller, after=after))

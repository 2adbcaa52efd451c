"""Keys, and the audit log."""

import re
import secrets
import unicodedata
from datetime import UTC, datetime, timedelta

from trueloop.ledger import Act, Key
from trueloop.team.specs import NewKey, Role
from trueloop.team.usecases.answers import (
    PAGE,
    BadCursor,
    Created,
    Cursor,
    Limit,
    NotFound,
    Refusal,
    View,
    moment,
    paged,
    serial_of,
)
from trueloop.team.usecases.caller import Caller, id_for, needs


def workspace_name(typed: str) -> str:
    name = unicodedata.normalize("NFKC", typed).strip().lower()
    if not re.fullmatch(r"[^\W_][\w.-]{0,63}", name):
        raise Refusal(f"'{typed}' cannot name a workspace: use up to 64 letters, digits, dots, dashes and underscores")
    return name


def key_view(key: Key) -> View:
    times = {"createdAt": moment(key.created), "expiresAt": moment(key.expires), "revokedAt": moment(key.revoked)}
    return {"id": key.id, "workspace": key.workspace, "role": key.role, "name": key.name, "status": key.state, **times}


def whoami(caller: Caller) -> View:
    """Your workspace and role."""
    return {"workspace": caller.workspace, "role": caller.role.value, "name": caller.name}


@needs(Role.REVIEWER)
def create_key(caller: Caller, key: NewKey) -> View:
    """Make a key for this workspace. It is shown this once."""
    return create_key_once(caller, key, secrets.token_hex(16))


@needs(Role.REVIEWER)
def create_key_once(caller: Caller, key: NewKey, request: str) -> View:
    """The same `request` again is answered with the key that it made, without the secret."""
    name = id_for("key", caller.workspace, caller.key, request, key.document())
    expires = datetime.now(UTC) + timedelta(days=key.days) if key.days else None
    own = caller.access.key(caller.key)
    if own and own.expires:  # Or a key could outlive itself.
        expires = min(expires or own.expires, own.expires)
    with caller.ledger.atomically("keys"):
        if earlier := caller.access.key(name):
            return key_view(earlier)
        made, secret = caller.access.issue(name, workspace_name(caller.workspace), key.role.value, key.name, expires)
        caller.audit("key created", made.id, f"{made.role} {made.name}".strip())
    return Created(key_view(made), key=secret)


@needs(Role.REVIEWER)
def list_keys(caller: Caller, limit: Limit = PAGE, after: Cursor = None) -> View:
    """This workspace's keys, newest first."""
    found = caller.access.keys(caller.workspace, limit + 1, after)
    if after and not found and all(key.id != after for key in caller.access.keys(caller.workspace)):
        raise BadCursor
    return paged(found, limit, key_view, lambda key: key.id)


@needs(Role.REVIEWER)
def revoke_key(caller: Caller, key_id: str) -> View:
    """Revoke a key, and with it the browser sessions that it opened."""
    with caller.ledger.atomically("keys"):
        key = caller.access.key(key_id)
        if key is None or key.workspace != caller.workspace:
            raise NotFound("this workspace has no such key")
        if not key.revoked:
            caller.access.revoke(key.id)
            caller.audit("key revoked", key.id, key.name)
        return key_view(caller.access.key(key.id) or key)


@needs(Role.REVIEWER)
def list_audit(caller: Caller, limit: Limit = PAGE, after: Cursor = None) -> View:
    """Who changed what in this workspace, newest first."""

    def view(act: Act) -> View:
        said = {"actor": act.actor, "action": act.action, "subject": act.subject, "detail": act.detail}
        return {"at": moment(act.at), **said}

    return paged(caller.access.acts(caller.workspace, limit + 1, serial_of(after)), limit, view, lambda act: act.serial)

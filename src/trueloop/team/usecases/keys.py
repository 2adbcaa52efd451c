"""Keys, and the audit log."""

import re
import secrets
import unicodedata
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from trueloop.ledger import Act, Key
from trueloop.team.specs import NewKey, Role
from trueloop.team.usecases.answers import (
    PAGE,
    BadCursor,
    Created,
    Cursor,
    Limit,
    Listing,
    NotFound,
    Refusal,
    paged,
    serial_of,
)
from trueloop.team.usecases.caller import Caller, id_for, needs
from trueloop.team.wire import CamelCase, moment


@dataclass(frozen=True, kw_only=True)
class ListedKey(CamelCase):
    id: str
    workspace: str
    role: str
    name: str
    """Who holds it."""
    status: str
    """active, expired or revoked."""
    created_at: str
    expires_at: str | None
    revoked_at: str | None


@dataclass(frozen=True, kw_only=True)
class IssuedKey(ListedKey):
    key: str = field(repr=False)
    """The secret. It is not stored, so this is the only time that it is shown."""


@dataclass(frozen=True)
class KeyHolder:
    workspace: str
    role: str
    name: str
    """As the audit log shows it."""


@dataclass(frozen=True)
class AuditLine:
    at: str
    actor: str
    action: str
    subject: str
    """The id of what was changed."""
    detail: str


def workspace_name(typed: str) -> str:
    name = unicodedata.normalize("NFKC", typed).strip().lower()
    if not re.fullmatch(r"[^\W_][\w.-]{0,63}", name):
        raise Refusal(f"'{typed}' cannot name a workspace: use up to 64 letters, digits, dots, dashes and underscores")
    return name


def listed_key(key: Key) -> ListedKey:
    return ListedKey(
        id=key.id,
        workspace=key.workspace,
        role=key.role,
        name=key.name,
        status=key.state,
        created_at=moment(key.created),
        expires_at=moment(key.expires) if key.expires else None,
        revoked_at=moment(key.revoked) if key.revoked else None,
    )


def whoami(caller: Caller) -> KeyHolder:
    """Your workspace and role."""
    return KeyHolder(caller.workspace, caller.role.value, caller.name)


@needs(Role.REVIEWER)
def create_key(caller: Caller, key: NewKey) -> Created[IssuedKey]:
    """Make a key for this workspace. It is shown this once."""
    made = create_key_once(caller, key, secrets.token_hex(16))
    assert isinstance(made, IssuedKey), "the request is new"
    return Created(made)


@needs(Role.REVIEWER)
def create_key_once(caller: Caller, key: NewKey, request: str) -> IssuedKey | ListedKey:
    """The same `request` again is answered with the key that it made, without the secret."""
    name = id_for("key", caller.workspace, caller.key, request, key.document())
    expires = datetime.now(UTC) + timedelta(days=key.days) if key.days else None
    own = caller.access.key(caller.key)
    if own and own.expires:  # Or a key could outlive itself.
        expires = min(expires or own.expires, own.expires)
    with caller.ledger.atomically("keys"):
        if earlier := caller.access.key(name):
            return listed_key(earlier)
        made, secret = caller.access.issue(name, workspace_name(caller.workspace), key.role.value, key.name, expires)
        caller.audit("key created", made.id, f"{made.role} {made.name}".strip())
    return IssuedKey(**vars(listed_key(made)), key=secret)


@needs(Role.REVIEWER)
def list_keys(caller: Caller, limit: Limit = PAGE, after: Cursor = None) -> Listing[ListedKey]:
    """This workspace's keys, newest first."""
    found = caller.access.keys(caller.workspace, limit + 1, after)
    if after and not found and all(key.id != after for key in caller.access.keys(caller.workspace)):
        raise BadCursor
    return paged(found, limit, listed_key, lambda key: key.id)


@needs(Role.REVIEWER)
def revoke_key(caller: Caller, key_id: str) -> ListedKey:
    """Revoke a key, and with it the browser sessions that it opened."""
    with caller.ledger.atomically("keys"):
        key = caller.access.key(key_id)
        if key is None or key.workspace != caller.workspace:
            raise NotFound("this workspace has no such key")
        if not key.revoked:
            caller.access.revoke(key.id)
            caller.audit("key revoked", key.id, key.name)
        return listed_key(caller.access.key(key.id) or key)


@needs(Role.REVIEWER)
def list_audit(caller: Caller, limit: Limit = PAGE, after: Cursor = None) -> Listing[AuditLine]:
    """Who changed what in this workspace, newest first."""

    def line(act: Act) -> AuditLine:
        return AuditLine(moment(act.at), act.actor, act.action, act.subject, act.detail)

    return paged(caller.access.acts(caller.workspace, limit + 1, serial_of(after)), limit, line, lambda act: act.serial)

"""Who is asking, and the part of the ledger that is theirs."""

import functools
import hashlib
import json
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from trueloop.core.text import clip
from trueloop.ledger import Entry, Home, Key, KeyStore, Ledger
from trueloop.team.specs import Role
from trueloop.team.usecases.answers import PAGE, BadCursor, Forbidden, NotFound, Unauthorized, View, paged

if TYPE_CHECKING:
    from trueloop.verifier import Verifier

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Caller:
    home: Home
    """As the caller's workspace sees it."""
    role: Role
    name: str
    key: str = ""
    """The id of their key. Whoever owns the ledger's files needs none."""
    verifier: "Verifier | None" = None
    """For their content checks, if the server was given a profile."""

    @classmethod
    def holding(cls, home: Home, key: Key | None) -> "Caller":
        if key is None:
            raise Unauthorized("this key is not known here")
        if key.state != "active":
            raise Unauthorized(f"this key {'was revoked' if key.revoked else 'has expired'}")
        return cls(home.within(key.workspace), Role(key.role), f"{key.name or key.role} ({key.id})", key.id)

    @classmethod
    def owner(cls, home: Home, workspace: str) -> "Caller":
        return cls(home.within(workspace), Role.REVIEWER, "owner")

    @property
    def ledger(self) -> Ledger:
        return self.home.ledger

    @property
    def workspace(self) -> str:
        return self.ledger.workspace

    @property
    def access(self) -> KeyStore:
        return KeyStore(self.ledger.database)

    @property
    def reviews(self) -> bool:
        return self.role is Role.REVIEWER

    def require(self, role: Role) -> None:
        if not self.role.includes(role):
            raise Forbidden(f"this needs the role {role}, and this key's is {self.role}")

    def audit(self, action: str, subject: str, detail: str = "") -> None:
        self.access.note(self.workspace, self.name, action, subject, clip(detail, 500))

    def entry(self, name: str, kind: str) -> Entry:
        entry = self.ledger.find(name)
        if entry is None or entry.kind != kind:
            raise NotFound(f"this workspace has no {kind} '{clip(name, 80)}'")
        return entry

    def draft(self, kind: str, state: str, subject: str, data: Mapping[str, Any], **others: Any) -> Entry:
        """An entry of the caller's, not yet added. `others` may give its `id`, `project` and `parent`."""
        place = {"id": f"{kind}-{secrets.token_hex(8)}", "project": "", "parent": None, **others}
        data = {**data, "by": self.name}
        return Entry(kind=kind, state=state, subject=subject, started=datetime.now(UTC), ended=None, data=data, **place)

    def page(self, view: Callable[[Entry], View], limit: int = PAGE, after: str | None = None, **filters: Any) -> View:
        """A filter that is None does not narrow it."""
        given = {name: value for name, value in filters.items() if value is not None}
        return paged(self.entries_after(after, limit + 1, **given), limit, view, lambda entry: entry.id)

    def entries_after(self, after: str | None, limit: int, **filters: Any) -> list[Entry]:
        if after and not self.ledger.find(after):
            raise BadCursor
        return self.ledger.entries(limit=limit, after=after, **filters)


def id_for(kind: str, *content: object) -> str:
    """For what must be kept once, however often it is sent."""
    return f"{kind}-{hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]}"


UseCase = Callable[Concatenate[Caller, P], T]


def needs(role: Role) -> Callable[[UseCase[P, T]], UseCase[P, T]]:
    """The least role that may call a use case. Without this, a viewer may."""

    def decorate(use_case: UseCase[P, T]) -> UseCase[P, T]:
        @functools.wraps(use_case)
        def guarded(caller: Caller, /, *args: P.args, **named: P.kwargs) -> T:
            caller.require(role)
            return use_case(caller, *args, **named)

        vars(guarded)["role"] = role
        return guarded

    return decorate


def role_for(use_case: Callable[..., Any]) -> Role:
    return getattr(use_case, "role", Role.VIEWER)

"""Who is asking, and the part of the ledger that is theirs."""

import functools
import hashlib
import json
import secrets
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from trueloop.core.text import clip
from trueloop.ledger import Entry, EntryKind, Home, Key, KeyStore, Ledger
from trueloop.team.specs import Role
from trueloop.team.usecases.answers import BadCursor, Forbidden, Listing, NotFound, Unauthorized, paged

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

    def entry(self, name: str, kind: EntryKind[Any]) -> Entry:
        entry = self.ledger.find(name)
        if entry is None or entry.kind != kind.name:
            raise NotFound(f"this workspace has no {kind.name} '{clip(name, 80)}'")
        return entry

    def page(
        self,
        show: Callable[[Entry], T],
        limit: int,
        after: str | None,
        *,
        kind: str | Collection[str],
        state: str | Collection[str] | None = None,
        project: str | None = None,
        parent: str | None = None,
        oldest_first: bool = False,
    ) -> Listing[T]:
        """One page of this workspace's entries. With no `state` or `project`, those of any."""
        if after and not self.ledger.find(after):
            raise BadCursor
        filters = {"kind": kind, "state": state, "project": project}
        given = {name: value for name, value in filters.items() if value is not None}
        found = self.ledger.entries(parent=parent, limit=limit + 1, after=after, oldest_first=oldest_first, **given)
        return paged(found, limit, show, lambda entry: entry.id)


def new_entry(
    kind: EntryKind[T],
    value: T,
    *,
    state: str,
    subject: str = "",
    task: str = "",
    parent: str | None = None,
    name: str | None = None,
) -> Entry:
    """An entry for `Ledger.add`. The id of its task stands where local work has its project's folder."""
    name = name or f"{kind.name}-{secrets.token_hex(8)}"
    return Entry(name, kind.name, state, task, subject, parent, datetime.now(UTC), None, kind.dump(value))


def id_for(kind: str, *content: object) -> str:
    """An id made from the content, so that what is sent twice is kept once."""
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

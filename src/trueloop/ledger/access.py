"""The server's keys, browser sessions and audit log. Of a secret, only its digest is stored."""

import hashlib
import re
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from trueloop.ledger import schema
from trueloop.ledger.database import Database, select

_SECRET = re.compile(rb"tl_[0-9a-f]{48}")


def without_keys(data: bytes) -> bytes:
    """Mask the server's keys, since evidence is often a copied request. The length stays, and so do text offsets."""
    return _SECRET.sub(b"tl_" + b"x" * 48, data)


@dataclass(frozen=True)
class Key:
    id: str
    workspace: str
    role: str
    name: str
    created: datetime
    expires: datetime | None = None
    revoked: datetime | None = None

    @property
    def state(self) -> str:
        if self.revoked:
            return "revoked"
        return "expired" if self.expires and self.expires <= _now() else "active"


@dataclass(frozen=True)
class Act:
    """One line of the audit log."""

    serial: int
    at: datetime
    actor: str
    action: str
    subject: str
    detail: str


class KeyStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def issue(self, key_id: str, workspace: str, role: str, name: str, expires: datetime | None) -> tuple[Key, str]:
        key, secret = Key(key_id, workspace, role, name, _now(), expires), f"tl_{secrets.token_hex(24)}"
        self._database.write(schema.keys.insert(), [{**vars(key), "digest": _digest(secret)}])
        return key, secret

    def key_for(self, secret: str) -> Key | None:
        return self._key(schema.keys.c.digest == _digest(secret))

    def key(self, name: str) -> Key | None:
        return self._key(schema.keys.c.id == name)

    def keys(self, workspace: str | None = None, limit: int | None = None, after: str | None = None) -> list[Key]:
        """The keys of one workspace or of all, newest first."""
        table = schema.keys
        query = select(table, Key).filter_by(**({} if workspace is None else {"workspace": workspace}))
        if after:
            last = table.alias()
            query = query.where(table.c.serial < sa.select(last.c.serial).filter_by(id=after).scalar_subquery())
        return [Key(*row) for row in self._database.read(query.order_by(table.c.serial.desc()).limit(limit))]

    def revoke(self, name: str) -> None:
        self._database.write(schema.keys.update().filter_by(id=name, revoked=None).values(revoked=_now()))

    def workspaces(self) -> list[str]:
        """The names of all workspaces. One exists from the moment that it has a key."""
        return sorted(row[0] for row in self._database.read(sa.select(schema.keys.c.workspace).distinct()))

    def open_session(self, key: str, expires: datetime) -> str:
        secret = secrets.token_hex(24)
        self._database.write(schema.sessions.delete().where(schema.sessions.c.expires < _now()))
        self._database.write(schema.sessions.insert(), [{"digest": _digest(secret), "key": key, "expires": expires}])
        return secret

    def key_of_session(self, secret: str) -> Key | None:
        table = schema.sessions
        session = sa.select(table.c.key).where(table.c.digest == _digest(secret), table.c.expires > _now())
        return self._key(schema.keys.c.id == session.scalar_subquery())

    def close_session(self, secret: str) -> None:
        self._database.write(schema.sessions.delete().filter_by(digest=_digest(secret)))

    def note(self, workspace: str, actor: str, action: str, subject: str, detail: str = "") -> None:
        row = {"workspace": workspace, "actor": actor, "action": action, "subject": subject, "detail": detail}
        self._database.write(schema.audit.insert(), [{**row, "at": _now()}])

    def acts(self, workspace: str, limit: int, after: int | None = None) -> list[Act]:
        """A workspace's audit log, newest first."""
        serial = schema.audit.c.serial
        query = select(schema.audit, Act).filter_by(workspace=workspace).where(*([serial < after] if after else []))
        return [Act(*row) for row in self._database.read(query.order_by(serial.desc()).limit(limit))]

    def _key(self, condition: sa.ColumnElement[bool]) -> Key | None:
        return next((Key(*row) for row in self._database.read(select(schema.keys, Key).where(condition))), None)


def _digest(secret: str) -> str:
    """Secrets are long and random, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _now() -> datetime:
    return datetime.now(UTC)

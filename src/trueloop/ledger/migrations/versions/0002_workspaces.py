"""Workspaces, their keys and their audit log, and indexes for paged lists."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.add_column("entries", sa.Column("workspace", sa.Text, nullable=False, server_default=""))
    for name, table, columns, where in (
        ("entries_on_top", "entries", ["workspace", "serial"], "parent IS NULL"),
        ("entries_by_kind", "entries", ["workspace", "kind", "serial"], "parent IS NULL"),
        ("entries_by_project", "entries", ["workspace", "project", "kind", "serial"], "parent IS NULL"),
        ("results_short", "results", ["run", "serial"], "status <> 'passed'"),
    ):
        op.create_index(name, table, columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where))
    op.create_table(
        "keys",
        sa.Column("serial", serial, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False, unique=True) for name in ("id", "digest")),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("workspace", "role", "name")),
        sa.Column("created", sa.Double, nullable=False),
        *(sa.Column(name, sa.Double) for name in ("expires", "revoked")),
    )
    op.create_table(
        "sessions",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, sa.ForeignKey("keys.id"), nullable=False),
        sa.Column("expires", sa.Double, nullable=False),
    )
    op.create_table(
        "audit",
        sa.Column("serial", serial, primary_key=True),
        sa.Column("at", sa.Double, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("workspace", "actor", "action", "subject", "detail")),
        sa.Index("audit_in_order", "workspace", "serial"),
    )

"""Entries, events, results, versions and blobs."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "entries",
        sa.Column("serial", serial, primary_key=True),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("kind", "state", "project", "subject", "data")),
        sa.Column("parent", sa.Text, sa.ForeignKey("entries.id", ondelete="CASCADE")),
        sa.Column("started", sa.Double, nullable=False),
        sa.Column("ended", sa.Double),
        sa.Index("entries_by_parent", "parent", "serial"),
        sa.Index("entries_by_subject", "project", "subject", "serial"),
    )
    op.create_table(
        "events",
        sa.Column("serial", serial, primary_key=True),
        sa.Column("entry", sa.Text, sa.ForeignKey("entries.id", ondelete="CASCADE"), nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("kind", "key", "data")),
        sa.UniqueConstraint("entry", "kind", "key", name="events_once"),
    )
    op.create_table(
        "results",
        sa.Column("serial", serial, primary_key=True),
        sa.Column("run", sa.Text, sa.ForeignKey("entries.id", ondelete="CASCADE"), nullable=False),
        sa.Column("trial", sa.Integer, nullable=False),
        *(sa.Column(name, sa.Double, nullable=False) for name in ("score", "weight", "seconds")),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("input_tokens", "output_tokens")),
        sa.Column("usd", sa.Double),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("case_id", "status", "family", "split", "details")),
        sa.UniqueConstraint("run", "case_id", "trial", name="results_once"),
        sa.Index("results_in_order", "run", "serial"),
    )
    op.create_table(
        "versions",
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("kind", "project", "subject")),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("data", sa.Text, nullable=False),
    )
    op.create_table(
        "blobs",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("deflated", sa.LargeBinary, nullable=False),
    )

"""Event types, item attributes, imports that overlap, and erasure by session."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

COLUMNS = {
    "datasets": {"newest_event": sa.BigInteger()},
    "imports": {"file": sa.Text(), "options": sa.JSON(), "columns": sa.JSON(), "known_bundle": sa.Text()},
    "events": {"type": sa.Text(), "quantity": sa.Double(), "value": sa.Double()},
    "items": {"attributes": sa.JSON(), "withdrawn": sa.Boolean()},
    "receipts": {"session": sa.Text(), "listed": sa.Text()},
    "erasures": {"session": sa.Text()},
}


def upgrade() -> None:
    for table, columns in COLUMNS.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind))
    for name in ("known", "undone"):
        op.add_column("imports", sa.Column(name, sa.BigInteger(), nullable=False, server_default="0"))
    named = sa.text("session IS NOT NULL")
    op.create_index(
        "ix_events_session_dataset", "events", ["session", "dataset"], sqlite_where=named, postgresql_where=named
    )
    op.execute(
        "UPDATE datasets SET newest_event = "
        "(SELECT max(CASE WHEN time < received THEN time ELSE received END) FROM events WHERE dataset = datasets.name)"
    )

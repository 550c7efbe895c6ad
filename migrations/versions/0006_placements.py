"""Placements, their experiments, and the counts of lists."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    moment = sa.DateTime(timezone=True)
    op.add_column("receipts", sa.Column("placement", sa.Text()))
    op.create_table(
        "placements",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("options", sa.JSON(), nullable=False),
        sa.Column("updated_at", moment, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_placements"),
    )
    op.create_table(
        "experiments",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("placement", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("arms", sa.JSON(), nullable=False),
        sa.Column("goal", sa.Text()),
        sa.Column("models", sa.JSON(), nullable=False),
        sa.Column("last_event_before", sa.BigInteger(), nullable=False),
        sa.Column("started_at", moment, nullable=False),
        sa.Column("ended_at", moment),
        sa.Column("sealed", sa.JSON()),
        sa.PrimaryKeyConstraint("id", name="pk_experiments"),
        sa.UniqueConstraint("placement", "number", name="uq_experiments_placement_number"),
    )
    op.create_table(
        "participants",
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("experiment", "subject", "id", "arm", "dataset")),
        sa.Column("user_id", sa.Text()),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in ("since", "lists")),
        sa.Column("clicks", sa.BigInteger(), nullable=False, server_default="0"),
        sa.PrimaryKeyConstraint("experiment", "subject", "id", name="pk_participants"),
    )
    counts = ("lists", "listed", "filled", "asked", "unknown", "clicks")
    op.create_table(
        "traffic",
        sa.Column("hour", sa.Integer(), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("model", "placement")),
        *(sa.Column(name, sa.BigInteger(), nullable=False, server_default="0") for name in counts),
        sa.Column("top_items", sa.JSON()),
        sa.PrimaryKeyConstraint("hour", "model", "placement", name="pk_traffic"),
    )

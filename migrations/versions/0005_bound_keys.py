"""What a key is bound to, and the count of the sessions that each client address was given."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for name in ("datasets", "placements", "origins"):
        op.add_column("keys", sa.Column(name, sa.JSON()))
    op.add_column("keys", sa.Column("signing_secret", sa.Text()))
    op.create_table(
        "issued_sessions",
        sa.Column("hour", sa.Integer(), nullable=False),
        sa.Column("client", sa.Text(), nullable=False),
        sa.Column("sessions", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("hour", "client", name="pk_issued_sessions"),
    )

"""What retrainings are ordered and checked by, and whether a model retrains by itself."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.add_column("models", sa.Column("auto_retrain", sa.Text(), nullable=False, server_default="on"))
    op.add_column("models", sa.Column("auto_retrained_at", MOMENT))
    op.add_column("versions", sa.Column("origin", sa.Text(), nullable=False, server_default="request"))
    op.add_column("versions", sa.Column("requested_at", MOMENT))
    op.add_column("versions", sa.Column("profile", sa.JSON()))
    op.execute(
        "UPDATE versions SET requested_at = "
        "coalesce((SELECT jobs.created_at FROM jobs WHERE jobs.id = versions.job_id), versions.created_at)"
    )
    # Somebody chose these models' versions over a later one that had served.
    op.execute("UPDATE models SET auto_retrain = 'paused' WHERE previous_version > active_version")

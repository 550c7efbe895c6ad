"""Remove what DBOS kept: a schema on Postgres, and a second file beside SQLite's. The jobs table has every job."""

from pathlib import Path

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    connection = op.get_bind()
    if connection.dialect.name == "sqlite":
        queue = Path(str(connection.engine.url.database)).with_suffix(".queue.db")
        for ending in ("", "-wal", "-shm", "-journal"):
            Path(f"{queue}{ending}").unlink(missing_ok=True)
    elif _is_ours_alone(connection):
        op.execute("DROP SCHEMA dbos CASCADE")


def _is_ours_alone(connection: sa.Connection) -> bool:
    """Another program may use DBOS in the same database."""
    owned = "SELECT count(*) FROM pg_tables WHERE schemaname = 'dbos' AND tableowner = current_user"
    if connection.scalar(sa.text(f"{owned} AND tablename IN ('queues', 'workflow_status')")) != 2:
        return False
    queues = set(connection.scalars(sa.text("SELECT name FROM dbos.queues")))
    workflows = set(connection.scalars(sa.text("SELECT DISTINCT name FROM dbos.workflow_status")))
    return queues == {"jobs"} and workflows <= {"job"}

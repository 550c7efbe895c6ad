"""Workers' heartbeats."""

from datetime import datetime, timedelta

from sqlalchemy import delete, select

from whyrec.durations import seconds
from whyrec.store.database import Store
from whyrec.store.records import now
from whyrec.store.tables import workers


def beat(store: Store, worker: str) -> dict[str, datetime]:
    """Returns every worker's last beat."""
    insert = store.backend.insert(workers).values(id=worker, beat_at=now())
    with store.write() as connection:
        connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_={"beat_at": now()}))
        return {row.id: row.beat_at for row in connection.execute(select(workers))}


def forget(store: Store, worker: str) -> None:
    with store.write() as connection:
        connection.execute(delete(workers).where(workers.c.id == worker))


def alive(store: Store) -> list[str]:
    """The workers that have been heard from lately."""
    lately = now() - timedelta(seconds=seconds(store.config.worker_timeout))
    with store.read() as connection:
        return list(connection.scalars(select(workers.c.id).where(workers.c.beat_at > lately)))

"""Jobs: what was asked for, and how far it has come. Each move between states is one conditional update."""

import secrets
import time
from datetime import datetime
from typing import Any, Literal

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, delete, func, select, update

from whyrec.errors import Cancelled, Conflict, NotFound
from whyrec.store import uploads
from whyrec.store.database import Store
from whyrec.store.records import Record, now
from whyrec.store.tables import jobs

Kind = Literal["import", "train", "evaluate", "erase"]
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]

_UNFINISHED = jobs.c.status.in_(["queued", "running"])


class Job(Record):
    id: str
    kind: Kind
    status: Status
    request: dict[str, Any] = Field(description="What was asked for. Fields left at their defaults are absent.")
    schedule: str | None = Field(description="The schedule that started the job.")
    stage: str | None = Field(description="What the job is doing, or was doing last.")
    progress: float = Field(description="The finished share of the stage, from 0 to 1.")
    attempts: int = Field(description="How often the job has started. It starts again when its process dies.")
    result: dict[str, Any] | None = Field(description="Once it has succeeded, what its command prints with --json.")
    error: str | None = Field(description="Once it has failed, the cause.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @property
    def finished(self) -> bool:
        return self.finished_at is not None


def new_id() -> str:
    """Ids sort by the time at which they were made."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(5)}"


def add(
    store: Store,
    connection: Connection,
    *,
    job_id: str,
    kind: Kind,
    request: dict[str, Any],
    idempotency_key: str | None = None,
    schedule: str | None = None,
) -> Job:
    """Queue a job, or find the one that was queued under this key."""
    row = {"id": job_id, "kind": kind, "request": request, "status": "queued", "created_at": now()}
    insert = store.backend.insert(jobs).values(**row, idempotency_key=idempotency_key, schedule=schedule)
    connection.execute(insert.on_conflict_do_nothing())
    wanted = jobs.c.id == job_id if idempotency_key is None else jobs.c.idempotency_key == idempotency_key
    job = Job.model_validate(connection.execute(select(jobs).where(wanted)).one())
    if (job.kind, job.request) != (kind, request):
        raise Conflict(f"This idempotency key was used for job {job.id}, which asked for something else.")
    return job


def get(store: Store, job_id: str) -> Job:
    with store.read() as connection:
        row = connection.execute(select(jobs).where(jobs.c.id == job_id)).first()
    if row is None:
        raise NotFound(f"There is no job {job_id!r}.")
    return Job.model_validate(row)


def has_key(store: Store, idempotency_key: str) -> bool:
    with store.read() as connection:
        return connection.scalar(select(jobs.c.id).filter_by(idempotency_key=idempotency_key)) is not None


def recent(
    store: Store, *, limit: int = 20, offset: int = 0, kind: Kind | None = None, status: Status | None = None
) -> list[Job]:
    """Newest first."""
    wanted = {name: value for name, value in (("kind", kind), ("status", status)) if value}
    query = select(jobs).filter_by(**wanted).order_by(jobs.c.id.desc()).limit(limit).offset(offset)
    with store.read() as connection:
        return [Job.model_validate(row) for row in connection.execute(query)]


def unfinished_ids(store: Store) -> list[str]:
    """Oldest first."""
    with store.read() as connection:
        return list(connection.scalars(select(jobs.c.id).where(_UNFINISHED).order_by(jobs.c.id)))


def runnable_ids(store: Store) -> list[str]:
    """The unfinished jobs, up to the first import. Those behind it wait, so that they see its data."""
    with store.read() as connection:
        rows = connection.execute(select(jobs.c.id, jobs.c.kind).where(_UNFINISHED).order_by(jobs.c.id)).all()
    last = next((place for place, row in enumerate(rows) if row.kind == "import"), len(rows))
    return [row.id for row in rows[: last + 1]]


def importing(store: Store) -> bool:
    with store.read() as connection:
        return connection.scalar(select(jobs.c.id).where(_UNFINISHED, jobs.c.kind == "import").limit(1)) is not None


def counts(store: Store) -> dict[tuple[Kind, Status], int]:
    query = select(jobs.c.kind, jobs.c.status, func.count()).group_by(jobs.c.kind, jobs.c.status)
    with store.read() as connection:
        return {(kind, status): count for kind, status, count in connection.execute(query)}


def cancel(store: Store, job_id: str) -> Job:
    """From here on the job can publish nothing. Its worker notices, and ends its process."""
    with store.write() as connection:
        cancellable = _UNFINISHED & ~jobs.c.sealed & (jobs.c.kind != "erase")
        if _move(connection, job_id, cancellable, status="cancelled", finished_at=now()):
            uploads.discard(connection, job_id)
    job = get(store, job_id)
    if job.status == "cancelled":
        return job
    if job.kind == "erase":
        raise Conflict("An erasure cannot be cancelled.")
    raise Conflict(
        f"It is too late to cancel job {job_id}: it has {job.status if job.finished else 'stored its work'}."
    )


def seal(connection: Connection, job_id: str | None) -> None:
    """Call in the transaction that publishes a job's work, so that either this or a cancel wins, and never both."""
    if job_id is None:
        return
    sealing = update(jobs).where(jobs.c.id == job_id).values(sealed=True).returning(jobs.c.status)
    if connection.scalar(sealing) in ("cancelled", "failed"):
        raise Cancelled


def start(store: Store, job_id: str, worker: str) -> Job | None:
    """Begin an attempt, taking the job from whoever had it. None if it has finished."""
    with store.write() as connection:
        attempt = {"attempts": jobs.c.attempts + 1, "stage": "starting", "progress": 0.0, "started_at": now()}
        return _move(connection, job_id, _UNFINISHED, status="running", worker=worker, **attempt)


def report(store: Store, job_id: str, worker: str, stage: str, progress: float) -> bool:
    """Returns whether the worker should go on: not after a cancel, nor once another worker has taken over."""
    with store.write() as connection:
        return _move(connection, job_id, _held_by(worker), stage=stage, progress=progress) is not None


def hand_back(store: Store, job_id: str, worker: str) -> None:
    """Queue the job again. An attempt that a shutdown cut short does not count against it."""
    with store.write() as connection:
        _move(connection, job_id, _held_by(worker), status="queued", worker=None, attempts=jobs.c.attempts - 1)


def succeed(store: Store, job_id: str, worker: str, result: dict[str, Any]) -> None:
    _finish(store, job_id, worker, status="succeeded", result=result, progress=1.0)


def fail(store: Store, job_id: str, worker: str, error: str) -> None:
    _finish(store, job_id, worker, status="failed", error=error)


def prune(store: Store, finished_before: datetime) -> None:
    with store.write() as connection:
        connection.execute(delete(jobs).where(jobs.c.finished_at < finished_before))


def _finish(store: Store, job_id: str, worker: str, **outcome: Any) -> None:
    with store.write() as connection:
        job = _move(connection, job_id, _held_by(worker), finished_at=now(), **outcome)
        if job and not job.request.get("dry_run"):
            uploads.discard(connection, job_id)


def _held_by(worker: str) -> ColumnElement[bool]:
    return (jobs.c.status == "running") & (jobs.c.worker == worker)


def _move(connection: Connection, job_id: str, condition: ColumnElement[bool], **values: Any) -> Job | None:
    row = connection.execute(update(jobs).where(jobs.c.id == job_id, condition).values(values).returning(jobs)).first()
    return None if row is None else Job.model_validate(row)

"""Jobs: what was asked for, and how far it has come. Each move between states is one conditional update."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime
from typing import Any, Literal

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, FromClause, case, delete, exists, func, select, true, update

from whyrec.errors import Cancelled, Conflict, NotFound
from whyrec.store import uploads
from whyrec.store.database import Store
from whyrec.store.grants import Grant
from whyrec.store.names import DEFAULT
from whyrec.store.records import Record, now
from whyrec.store.tables import jobs, models, schedules, workers

Kind = Literal["import", "train", "evaluate", "erase"]
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]


def _unfinished(table: FromClause) -> ColumnElement[bool]:
    return table.c.status.in_(["queued", "running"])


_UNFINISHED = _unfinished(jobs)
_attempt: ContextVar[int | None] = ContextVar("attempt", default=None)


class Job(Record):
    id: str
    kind: Kind
    status: Status
    request: dict[str, Any] = Field(description="What was asked for. Fields left at their defaults are absent.")
    schedule: str | None = Field(description="The schedule that started the job, or `(automatic)`.")
    stage: str | None = Field(description="What the job is doing, or was doing last.")
    progress: float = Field(description="The finished share of the stage, from 0 to 1.")
    attempts: int = Field(description="How often the job has started. It starts again when its process dies.")
    sealed: bool = Field(description="Whether it has stored its work. It can then neither fail nor be cancelled.")
    result: dict[str, Any] | None = Field(description="Once it has succeeded, what its command prints with --json.")
    error: str | None = Field(description="Once it has ended without a result, the cause.")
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
    store: Store,
    *,
    limit: int = 20,
    offset: int = 0,
    kind: Kind | None = None,
    status: Status | None = None,
    grant: Grant | None = None,
) -> list[Job]:
    """Newest first."""
    wanted = {name: value for name, value in (("kind", kind), ("status", status)) if value}
    query = (
        select(jobs)
        .filter_by(**wanted)
        .where(reached(jobs, grant))
        .order_by(jobs.c.id.desc())
        .limit(limit)
        .offset(offset)
    )
    with store.read() as connection:
        return [Job.model_validate(row) for row in connection.execute(query)]


def reached(table: FromClause, grant: Grant | None) -> ColumnElement[bool]:
    """Whether a key reaches a job or a schedule: it must reach the dataset and the model that the request names."""
    if grant is None or grant.datasets is None:
        return true()
    dataset, model = (table.c.request[name].as_string() for name in ("dataset", "model"))
    has_model = _model_of(table).in_(list(grant.models))
    is_new = ~exists().where(models.c.name == _model_of(table))
    return case(
        (table.c.kind == "import", func.coalesce(dataset, DEFAULT).in_(grant.datasets)),
        (dataset.is_(None), has_model & (table.c.kind != "erase")),
        else_=dataset.in_(grant.datasets) & (has_model | is_new | (model.is_(None) & (table.c.kind != "train"))),
    )


def is_reached(store: Store, job_id: str, grant: Grant) -> bool:
    with store.read() as connection:
        found = select(jobs.c.id).where(jobs.c.id == job_id, reached(jobs, grant))
        return job_id.isalnum() and connection.scalar(found) is not None


def others_will_train(store: Store, model: str, grant: Grant) -> bool:
    """Whether a job or a schedule that the key does not reach has a claim to this model's name."""
    queued = exists().where(_UNFINISHED, trains(jobs, model), ~reached(jobs, grant))
    planned = exists().where(trains(schedules, model), ~reached(schedules, grant))
    with store.read() as connection:
        return bool(connection.scalar(select(queued | planned)))


def last_training(store: Store, model: str) -> Job | None:
    """The model's latest one that has succeeded or failed."""
    ended = select(jobs).where(trains(jobs, model), jobs.c.status.in_(["succeeded", "failed"]))
    with store.read() as connection:
        row = connection.execute(ended.order_by(jobs.c.id.desc()).limit(1)).first()
    return Job.model_validate(row) if row else None


def unfinished_ids(store: Store) -> list[str]:
    """Oldest first."""
    with store.read() as connection:
        return list(connection.scalars(select(jobs.c.id).where(_UNFINISHED).order_by(jobs.c.id)))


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


def claim(store: Store, worker: str) -> Job | None:
    """Begin an attempt at the oldest job that nobody is working on and that waits for no other.

    A job waits for earlier imports, so that it sees their data, and a training for earlier ones of its model.
    """
    job, earlier = jobs.alias(), jobs.alias()
    # A worker asks only while it is idle, so a job in its own name is one whose attempt broke off.
    is_own = job.c.worker.is_not_distinct_from(worker)
    is_free = (job.c.status == "queued") | is_own | ~exists().where(workers.c.id == job.c.worker)
    same_model = (job.c.kind == "train") & trains(earlier, _model_of(job))
    waits = exists().where(_unfinished(earlier), earlier.c.id < job.c.id, (earlier.c.kind == "import") | same_model)
    # The row that a frozen process has locked must not keep workers from the other jobs.
    first = select(job.c.id).where(_unfinished(job), is_free, ~waits).order_by(is_own.desc(), job.c.id).limit(1)
    chosen = first.with_for_update(of=job, skip_locked=True).scalar_subquery()
    attempt = {"attempts": jobs.c.attempts + 1, "stage": "starting", "progress": 0.0, "started_at": now()}
    with store.write() as connection:
        return _move(connection, chosen, _UNFINISHED, status="running", worker=worker, **attempt)


def trains(table: FromClause, model: str | ColumnElement[str]) -> ColumnElement[bool]:
    """Whether a job or a schedule is a training of this model."""
    return (table.c.kind == "train") & (_model_of(table) == model)


def _model_of(table: FromClause) -> ColumnElement[str]:
    return func.coalesce(table.c.request["model"].as_string(), DEFAULT)


@contextmanager
def attempting(job: Job) -> Iterator[None]:
    """Within the block, `seal` also refuses once a later attempt has begun, as when this process had frozen."""
    token = _attempt.set(job.attempts)
    try:
        yield
    finally:
        _attempt.reset(token)


def seal(connection: Connection, job_id: str | None) -> None:
    """Call in the transaction that publishes a job's work, so that either this or a cancel wins, and never both."""
    if job_id is None or not (job := _move(connection, job_id, true(), sealed=True)):
        return
    if job.finished or _attempt.get() not in (None, job.attempts):
        raise Cancelled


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
    """A job that has stored its work has succeeded all the same, and lacks only its result."""
    _finish(store, job_id, worker, status=case((jobs.c.sealed, "succeeded"), else_="failed"), error=error)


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


def _move(
    connection: Connection, job_id: str | ColumnElement[str], condition: ColumnElement[bool], **values: Any
) -> Job | None:
    row = connection.execute(update(jobs).where(jobs.c.id == job_id, condition).values(values).returning(jobs)).first()
    return None if row is None else Job.model_validate(row)

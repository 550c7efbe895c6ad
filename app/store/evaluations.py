"""Evaluation runs. Each is one document, with its per-user deviations beside it for paired tests."""

from collections.abc import Sequence
from contextlib import suppress
from io import BytesIO
from typing import Any

import numpy as np
from sqlalchemy import insert, select

from whyrec.errors import NotFound
from whyrec.evaluation.diff import Diff, RunResult, diff
from whyrec.evaluation.run import Run
from whyrec.store import jobs
from whyrec.store.database import Store
from whyrec.store.tables import evaluations


def add(store: Store, results: list[RunResult], job_id: str | None = None) -> None:
    """All or none. Runs that are stored already, by an earlier attempt of their job, stay as they are."""
    rows = [_row(result) for result in results]
    with store.write() as connection:
        jobs.seal(connection, job_id)
        ids = [row["id"] for row in rows]
        stored = set(connection.scalars(select(evaluations.c.id).where(evaluations.c.id.in_(ids))))
        if new := [row for row in rows if row["id"] not in stored]:
            connection.execute(insert(evaluations), new)


def _row(result: RunResult) -> dict[str, Any]:
    run, packed = result.run, BytesIO()
    np.savez(packed, allow_pickle=False, **result.deviations)
    return {
        "id": run.id,
        "dataset": run.data.name if run.data.kind == "dataset" else None,
        "method": run.method,
        "protocol": run.protocol,
        "created_at": run.created_at,
        "document": run.model_dump_json(),
        "deviations": packed.getvalue(),
    }


def _cell(store: Store, id: str, column: str) -> Any:
    with store.read() as connection:
        value = connection.scalar(select(evaluations.c[column]).where(evaluations.c.id == id)) if id.isalnum() else None
    if value is None:
        raise NotFound(f"There is no evaluation run {id!r}.")
    return value


def get(store: Store, id: str) -> Run:
    return Run.model_validate_json(_cell(store, id, "document"))


def dataset_of(store: Store, id: str) -> str | None:
    """None for a run on a file, and where there is no such run."""
    with suppress(NotFound):
        return str(_cell(store, id, "dataset"))
    return None


def result(store: Store, id: str) -> RunResult:
    return RunResult(get(store, id), dict(np.load(BytesIO(_cell(store, id, "deviations")))))


def latest(store: Store, limit: int, offset: int = 0, datasets: Sequence[str] | None = None) -> list[Run]:
    """Newest first."""
    query = select(evaluations.c.document).order_by(evaluations.c.created_at.desc(), evaluations.c.id)
    if datasets is not None:
        query = query.where(evaluations.c.dataset.in_(datasets))
    with store.read() as connection:
        return list(map(Run.model_validate_json, connection.scalars(query.limit(limit).offset(offset))))


def compare(store: Store, id: str, other: str) -> Diff:
    return diff(result(store, id), result(store, other))

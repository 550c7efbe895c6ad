"""Uploaded files. They travel through the database, which is all that an API host and a worker share."""

import hashlib
from datetime import datetime
from itertools import count
from typing import BinaryIO

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from whyrec.errors import Gone, TooLarge
from whyrec.store.database import Store
from whyrec.store.records import now
from whyrec.store.tables import jobs, uploads

MAX_BYTES = 2 * 2**30
_PART_BYTES = 4 * 2**20
_GONE = "The uploaded file has been deleted. Upload it again."


def stage(store: Store, job_id: str, field: str, file: BinaryIO) -> str:
    """Store a file in short transactions, ahead of its job. Returns its SHA-256."""
    digest = hashlib.sha256()
    for position in count():
        data = file.read(_PART_BYTES)
        if position * _PART_BYTES + len(data) > MAX_BYTES:
            raise TooLarge(f"An upload may hold {MAX_BYTES:,} bytes. Compress the file, or use `whyrec import`.")
        if position and not data:
            break
        digest.update(data)
        with store.write() as connection:
            part = {"job_id": job_id, "field": field, "position": position, "data": data, "created_at": now()}
            connection.execute(insert(uploads), part)
    return digest.hexdigest()


def fetch(store: Store, job_id: str, field: str, sha256: str, file: BinaryIO) -> None:
    digest = hashlib.sha256()
    sql = "SELECT data FROM uploads WHERE job_id = ? AND field = ? AND position = ?"
    for position in count():
        if not (rows := store.fetch(sql, (job_id, field, position))):
            break
        digest.update(rows[0][0])
        file.write(rows[0][0])
    if digest.hexdigest() != sha256:
        raise Gone(_GONE)


def are_kept(store: Store, job_id: str) -> bool:
    return bool(store.fetch("SELECT 1 FROM uploads WHERE job_id = ? LIMIT 1", (job_id,)))


def hand_over(connection: Connection, job_id: str, next_job_id: str) -> None:
    moving = update(uploads).where(uploads.c.job_id == job_id).values(job_id=next_job_id, created_at=now())
    if not connection.execute(moving).rowcount:
        raise Gone(_GONE)


def discard(connection: Connection, job_id: str) -> None:
    connection.execute(delete(uploads).where(uploads.c.job_id == job_id))


def discard_kept(connection: Connection, of_jobs: ColumnElement[bool]) -> None:
    """Delete the files that dry runs have kept, as they may hold a user who is being erased."""
    finished = select(jobs.c.id).where(of_jobs, jobs.c.finished_at.is_not(None))
    connection.execute(delete(uploads).where(uploads.c.job_id.in_(finished)))


def sweep(store: Store, unused_since: datetime) -> None:
    """Delete the files of dry runs that nobody confirmed, and of uploads that broke off."""
    in_use = select(jobs.c.id).where(jobs.c.finished_at.is_(None) | (jobs.c.finished_at >= unused_since))
    with store.write() as connection:
        connection.execute(delete(uploads).where(uploads.c.created_at < unused_since, uploads.c.job_id.not_in(in_use)))

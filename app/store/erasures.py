"""The record of each erasure. It holds the id only until its rows are gone, and a keyed hash of it for good."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime, timedelta
from hashlib import blake2b
from typing import Any, Literal, NamedTuple

from pydantic import Field
from sqlalchemy import Connection, Row, insert, select, update

from whyrec.errors import InputError, NotFound
from whyrec.store import datasets
from whyrec.store.database import Store, current_revision
from whyrec.store.jobs import new_id
from whyrec.store.records import Record, now
from whyrec.store.tables import erasures, jobs

# Replicas write receipts a moment after their answers. For this long, those of an erased user are dropped.
RECEIPT_DELAY = timedelta(minutes=1)

Subject = Literal["user", "session"]


class Hidden(NamedTuple):
    """Those whose erasure is under way."""

    users: frozenset[str] = frozenset()
    sessions: frozenset[str] = frozenset()


class Erasure(Record):
    id: str
    revision: int = Field(description="Data that was read at this revision or later lacks the user.")
    dataset: str | None = Field(description="Null for all datasets.")
    removed: dict[str, int] = Field(description="The interactions removed from each dataset that held the user.")
    receipts: int = Field(description="The receipts removed.")
    created_at: datetime
    finished_at: datetime | None = Field(description="Null while the job is under way.")


def fingerprint(store: Store, id: str, subject: Subject = "user") -> str:
    digest = blake2b(id.encode(), digest_size=16, key=store.redis.installation.encode()).hexdigest()
    return digest if subject == "user" else f"{subject}:{digest}"


def begin(
    store: Store, connection: Connection, erasure_id: str, id: str, dataset: str | None, subject: Subject = "user"
) -> None:
    """Hide the user or session. Call it inside `store.change()`."""
    if not id or "\0" in id:
        raise InputError(f"A {subject}'s id is text that is not empty and holds no NUL.")
    if dataset is not None:
        datasets.require(connection, dataset)
    row = {"id": erasure_id, "fingerprint": fingerprint(store, id, subject), "dataset": dataset}
    row["user_id" if subject == "user" else "session"] = id
    connection.execute(
        insert(erasures).values(**row, revision=current_revision(connection), removed={}, created_at=now())
    )


def row_of(connection: Connection, erasure_id: str) -> Row[Any]:
    row = connection.execute(select(erasures).filter_by(id=erasure_id)).first()
    if row is None:
        raise NotFound(f"There is no erasure {erasure_id!r}.")
    return row


def get(store: Store, erasure_id: str) -> Erasure:
    with store.read() as connection:
        return Erasure.model_validate(row_of(connection, erasure_id))


def latest(store: Store, id: str, subject: Subject, dataset: str | None) -> Erasure | None:
    """The last erasure of this user or session from just this dataset, or with None from all."""
    query = select(erasures).filter_by(fingerprint=fingerprint(store, id, subject), dataset=dataset)
    with store.read() as connection:
        row = connection.execute(query.order_by(erasures.c.id.desc()).limit(1)).first()
    return Erasure.model_validate(row) if row else None


def hidden(connection: Connection, dataset: str | None = None) -> Hidden:
    """In one dataset, or in any."""
    under_way = erasures.c.user_id.is_not(None) | erasures.c.session.is_not(None)
    found = connection.execute(select(*erasures.c["user_id", "session", "dataset"]).where(under_way))
    rows = [row for row in found if dataset is None or row.dataset in (None, dataset)]
    return Hidden(*(frozenset(filter(None, (row[column] for row in rows))) for column in (0, 1)))


def remembered(connection: Connection, dataset: str) -> list[Row[Any]]:
    """The fingerprint and the time of each erasure that covers the dataset."""
    covers = erasures.c.dataset.is_(None) | (erasures.c.dataset == dataset)
    records = select(erasures.c.fingerprint, erasures.c.created_at).where(erasures.c.fingerprint.is_not(None), covers)
    return list(connection.execute(records))


def inherit(connection: Connection, dataset: str, earlier: str) -> None:
    """The erasures that were kept to an earlier dataset hold for the imports into its successor too."""
    for row in connection.execute(select(erasures).filter_by(dataset=earlier)).all():
        record = {name: getattr(row, name) for name in ("revision", "fingerprint", "created_at")}
        record |= {"id": f"{row.id.partition('.')[0]}.{new_id()}", "finished_at": row.finished_at or now()}
        connection.execute(insert(erasures).values(**record, dataset=dataset, removed={}))


def recent(connection: Connection) -> dict[str | None, set[str]]:
    """The fingerprints of those who were just erased, by dataset. Under None are those erased from all."""
    is_recent = erasures.c.finished_at.is_(None) | (erasures.c.finished_at > now() - RECEIPT_DELAY)
    found: dict[str | None, set[str]] = {}
    for row in connection.execute(select(*erasures.c["dataset", "fingerprint"]).where(is_recent)):
        found.setdefault(row.dataset, set()).add(row.fingerprint)
    return found


def any_among(erased: Mapping[str | None, set[str]], fingerprints: Iterable[str], held_in: Collection[str]) -> bool:
    """Whether one of these was erased from one of these datasets. Another shop's user may have the same id."""
    return any(one in erased.get(dataset, ()) for one in fingerprints for dataset in (None, *held_in))


def touched_after(connection: Connection, dataset: str, revision: int) -> bool:
    """Whether the dataset, as read at this revision, held a user who has been removed from it since."""
    later = connection.scalars(select(erasures.c.removed).where(erasures.c.revision > revision))
    return any(dataset in removed for removed in later)


def since(store: Store, dataset: str, moment: datetime) -> int:
    """How many erasures have removed rows from the dataset since then."""
    with store.read() as connection:
        later = connection.scalars(select(erasures.c.removed).where(erasures.c.created_at >= moment))
        return sum(dataset in removed for removed in later)


def finish(store: Store, erasure_id: str) -> Erasure:
    with store.write() as connection:
        connection.execute(update(erasures).filter_by(id=erasure_id, finished_at=None).values(finished_at=now()))
        return Erasure.model_validate(row_of(connection, erasure_id))


def stranded(connection: Connection) -> list[str]:
    """The unfinished erasures that no job is going to finish."""
    working = connection.scalars(select(jobs.c.request).filter_by(kind="erase", finished_at=None))
    in_hand = {request["erasure"] for request in working}
    return [id for id in connection.scalars(select(erasures.c.id).filter_by(finished_at=None)) if id not in in_hand]

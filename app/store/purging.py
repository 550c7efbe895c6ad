"""Removing a user from everything that is stored. Each step can be repeated after a crash."""

import re
from typing import Any

from sqlalchemy import Connection, Row, select, update

from whyrec.progress import Progress
from whyrec.store import bundles, datasets, erasures, interactions, live_cache, tables, uploads, versions
from whyrec.store.database import Store
from whyrec.store.errors import Superseded, starts_over
from whyrec.store.tables import events, jobs, receipts

_WITHHELD = "The message named a user who has since been erased."


def purge(store: Store, erasure_id: str, progress: Progress) -> None:
    """Afterwards the id is in no table, chunk or cache file of this host, nor in the space that they left free."""
    _remove_rows(store, erasure_id, progress, clean=set())
    progress("clearing freed space", 0.0)
    versions.drop_unused(store)
    with store.failures_explained():
        store.backend.scrub()


@starts_over
def _remove_rows(store: Store, erasure_id: str, progress: Progress, clean: set[str]) -> None:
    """`clean` gathers the bundles that are known to lack the user."""
    with store.read() as connection:
        erasure = erasures.row_of(connection, erasure_id)
        parts = _parts(connection, erasure)
    if erasure.user_id is None:
        return
    for place, part in enumerate(parts):
        progress("rewriting imports", place / len(parts))
        if part.bundle not in clean:
            clean.add(_rewritten(store, erasure, part))
    with store.change() as connection:
        if any(part.bundle not in clean for part in _parts(connection, erasure)):
            raise Superseded("Imports kept arriving during the erasure. Try again.")
        _remove_live_rows(store, connection, erasure)
        _mark_versions(connection, erasure)
        bundles.drop_staged(connection, tables.bundles.c.kind == "interactions")
        uploads.discard_kept(connection)
        _withhold_messages(connection, erasure.user_id)
        connection.execute(update(tables.erasures).filter_by(id=erasure.id).values(user_id=None))
        names = _datasets(connection, erasure)
    for dataset in names:
        live_cache.forget(store, dataset, [erasure.user_id])


def _datasets(connection: Connection, erasure: Row[Any]) -> list[str]:
    return [name for name in datasets.names(connection) if erasure.dataset in (None, name)]


def _parts(connection: Connection, erasure: Row[Any]) -> list[Row[Any]]:
    return [part for name in _datasets(connection, erasure) for part in datasets.parts(connection, name)]


def _rewritten(store: Store, erasure: Row[Any], part: Row[Any]) -> str:
    """The id of a bundle that holds the import without the user."""
    log = interactions.without_users(interactions.read_part(store, part), [erasure.user_id])
    if len(log) == part.interactions:
        return str(part.bundle)
    with interactions.staged(store, log) as rows, store.change() as connection:
        interactions.substitute(connection, part.dataset, [part], rows)
        _count(connection, erasure, part.dataset, part.interactions - len(log))
    return rows.bundle


def _remove_live_rows(store: Store, connection: Connection, erasure: Row[Any]) -> None:
    store.backend.lock(connection, "events")
    for dataset in _datasets(connection, erasure):
        if count := connection.execute(events.delete().filter_by(user_id=erasure.user_id, dataset=dataset)).rowcount:
            _count(connection, erasure, dataset, count)
    theirs = receipts.delete().filter_by(user_id=erasure.user_id)
    if erasure.dataset is not None:
        theirs = theirs.where(receipts.c.model.in_(select(tables.versions.c.model).filter_by(dataset=erasure.dataset)))
    count = connection.execute(theirs).rowcount
    connection.execute(update(tables.erasures).filter_by(id=erasure.id).values(receipts=count))
    live_cache.void(store, connection)


def _withhold_messages(connection: Connection, user: str) -> None:
    """An import's error or notes may quote a cell of its file."""
    mention = re.compile(rf"(?<!\w)({re.escape(user)}|{re.escape(repr(user)[1:-1])})(?!\w)")
    for job in connection.execute(select(*jobs.c["id", "error", "result"]).filter_by(kind="import")).all():
        this = update(jobs).filter_by(id=job.id)
        if job.error and mention.search(job.error):
            connection.execute(this.values(error=_WITHHELD))
        if any(map(mention.search, notes := (job.result or {}).get("notes", []))):
            kept = [_WITHHELD if mention.search(note) else note for note in notes]
            connection.execute(this.values(result=job.result | {"notes": kept}))


def _count(connection: Connection, erasure: Row[Any], dataset: str, rows: int) -> None:
    removed = erasures.row_of(connection, erasure.id).removed
    removed[dataset] = removed.get(dataset, 0) + rows
    connection.execute(update(tables.erasures).filter_by(id=erasure.id).values(removed=removed))


def _mark_versions(connection: Connection, erasure: Row[Any]) -> None:
    """Those that were mined with the user, and those whose imports are gone, so that nobody can tell."""
    removed = erasures.row_of(connection, erasure.id).removed
    held = {part.id for part in _parts(connection, erasure)}
    for version in versions.where(connection, tables.versions.c.status == "ready"):
        read = version.data_revision
        # Merged imports live on under the first one's number.
        untraceable = erasure.dataset in (None, version.dataset) and not held.issuperset(read.imports[:1])
        if read.number < erasure.revision and (version.dataset in removed or untraceable):
            this = update(tables.versions).filter_by(model=version.model, number=version.number)
            connection.execute(this.values(to_retire=True))

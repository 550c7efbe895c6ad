"""Removing a user or a session from everything that is stored. Each step can be repeated after a crash."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, func, select, update

from whyrec.progress import Progress
from whyrec.store import bundles, datasets, erasures, imports, live_cache, participants, tables, uploads, versions
from whyrec.store.database import Store
from whyrec.store.erased import rows_of_hidden
from whyrec.store.erasures import Hidden
from whyrec.store.errors import Superseded, starts_over
from whyrec.store.names import DEFAULT
from whyrec.store.records import in_batches
from whyrec.store.tables import events, jobs, receipts

_WITHHELD = "The message named a user who has since been erased."


def purge(store: Store, erasure_ids: Iterable[str], progress: Progress) -> None:
    """Afterwards the id is in no table, chunk or cache file of this host, nor in the space that they left free."""
    for erasure_id in erasure_ids:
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
    if (id := erasure.user_id or erasure.session) is None:
        return
    groups = datasets.by_bundle(parts).values()
    for place, group in enumerate(groups):
        progress("rewriting imports", place / len(groups))
        if not clean >= datasets.bundles_of(group):
            clean |= _rewritten(store, erasure, group)
    with store.change() as connection:
        if not clean >= datasets.bundles_of(_parts(connection, erasure)):
            raise Superseded("Imports kept arriving during the erasure. Try again.")
        cached = _remove_live_rows(store, connection, erasure)
        _mark_versions(connection, erasure)
        bundles.drop_staged(connection, tables.bundles.c.kind == "interactions")
        imported = jobs.c.kind == "import"
        if erasure.dataset is not None:
            imported &= func.coalesce(jobs.c.request["dataset"].as_string(), DEFAULT) == erasure.dataset
        uploads.discard_kept(connection, imported)
        _withhold_quotes(connection, imported, id)
        connection.execute(update(tables.erasures).filter_by(id=erasure.id).values(user_id=None, session=None))
        names = {*_datasets(connection, erasure), *erasures.row_of(connection, erasure.id).removed}
    for dataset in names:
        live_cache.forget(store, dataset, {id, *cached})


def _datasets(connection: Connection, erasure: Row[Any]) -> list[str]:
    return [name for name in datasets.names(connection) if erasure.dataset in (None, name)]


def _parts(connection: Connection, erasure: Row[Any]) -> list[Row[Any]]:
    return [part for name in _datasets(connection, erasure) for part in datasets.parts(connection, name)]


def _rewritten(store: Store, erasure: Row[Any], group: list[Row[Any]]) -> set[str]:
    """The bundles that hold these imports without the erased rows."""
    first = group[0]
    if erasure.user_id is not None:
        hidden = Hidden(users=frozenset([erasure.user_id]))
    elif any(part.columns is None or "session" in part.columns for part in group):
        hidden = Hidden(sessions=frozenset([erasure.session]))
    else:  # its sessions are called after users, and user 17 is not session 17
        return datasets.bundles_of(group)
    return imports.drop_rows(
        store,
        group,
        lambda log: rows_of_hidden(log, hidden),
        lambda connection, rows: _count(connection, erasure, first.dataset, rows),
    )


def _remove_live_rows(store: Store, connection: Connection, erasure: Row[Any]) -> set[str]:
    """Returns the users whose events have changed."""
    store.backend.lock(connection, "events")
    whose = {"session": erasure.session} if erasure.user_id is None else {"user_id": erasure.user_id}
    deleting = events.delete().filter_by(**whose).returning(*events.c["dataset", "user_id", "session"])
    if erasure.dataset is not None:
        # A model's move may have copied them to another dataset. A copy has the same time of arrival.
        arrivals = select(events.alias().c.received).filter_by(**whose, dataset=erasure.dataset)
        deleting = deleting.where(events.c.received.in_(arrivals))
    rows = connection.execute(deleting).all()
    removed = Counter(row.dataset for row in rows)
    for dataset, count in removed.items():
        _count(connection, erasure, dataset, count)
    users, sessions = {row.user_id for row in rows if row.user_id}, {row.session for row in rows if row.session}
    participants.erase(connection, erasure.dataset, erasure.user_id, {erasure.session or "", *sessions})
    scope = receipts.delete()
    if erasure.dataset is not None:
        is_reached = tables.versions.c.dataset.in_([erasure.dataset, *removed])
        scope = scope.where(receipts.c.model.in_(select(tables.versions.c.model).where(is_reached)))
    # A receipt holds a history, so a user's quotes their sessions, and the other way round.
    count = connection.execute(scope.filter_by(**whose)).rowcount
    for column, ids in ((receipts.c.user_id, users), (receipts.c.session, sessions)):
        for some in in_batches(ids.difference(whose.values())):
            count += connection.execute(scope.where(column.in_(some))).rowcount
    connection.execute(update(tables.erasures).filter_by(id=erasure.id).values(receipts=count))
    live_cache.void(store, connection)
    return users


def _withhold_quotes(connection: Connection, imported: ColumnElement[bool], id: str) -> None:
    """An import's error or notes may quote a cell of its file, and a dry run shows whole rows."""
    mention = re.compile(rf"(?<!\w)({re.escape(id)}|{re.escape(repr(id)[1:-1])})(?!\w)")
    for job in connection.execute(select(*jobs.c["id", "error", "result"]).where(imported)).all():
        this = update(jobs).filter_by(id=job.id)
        if job.error and mention.search(job.error):
            connection.execute(this.values(error=_WITHHELD))
        result = job.result or {}
        changes: dict[str, Any] = {"sample": []} if result.get("sample") else {}
        if any(map(mention.search, notes := result.get("notes", []))):
            changes["notes"] = [_WITHHELD if mention.search(note) else note for note in notes]
        if changes:
            connection.execute(this.values(result=result | changes))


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
        untraceable = erasure.dataset in (None, version.dataset) and not held.issuperset(read.imports)
        if read.number < erasure.revision and (version.dataset in removed or untraceable):
            this = update(tables.versions).filter_by(model=version.model, number=version.number)
            connection.execute(this.values(to_retire=True))

"""A dataset's imports: admitting a file's rows, and listing, removing, merging and rewriting imports.

An import's bundle holds the rows that were new. Those that an earlier import had brought wait in a second bundle,
which nothing reads until that import is removed.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field
from sqlalchemy import Connection, Row, select, update

from whyrec.errors import NotFound
from whyrec.interactions import Interactions, Labels
from whyrec.miners.arrays import Bools, Int64s
from whyrec.progress import Progress, silent
from whyrec.store import bundles, columns, datasets, erasures, events, interactions
from whyrec.store.combined_log import combined, event_types, no_labels
from whyrec.store.database import Store
from whyrec.store.datasets import Mode, Ordering
from whyrec.store.erased import rows_from_before
from whyrec.store.errors import Superseded, starts_over
from whyrec.store.interactions import Staged
from whyrec.store.overlaps import Arrivals
from whyrec.store.records import Record
from whyrec.store.tables import imports
from whyrec.undoing import settled

if TYPE_CHECKING:
    from whyrec.ingest.reader import ReadLog

MAX_BUNDLES = 8

Parts = Sequence[Row[Any]]


class Import(Record):
    id: int = Field(description="Its number.")
    file: str | None
    interactions: int = Field(description="The rows that count through it.")
    known: int = Field(description="Its further rows, which earlier imports had brought.")
    order: str
    options: dict[str, Any] | None = Field(description="How it was read. An append is read as the last import was.")
    created_at: datetime


class Admitted(NamedTuple):
    """A file's rows, held against a dataset."""

    dataset: str
    new: Interactions  # to the dataset's imports; returns and what they undo included
    standing: Interactions  # those of them that count
    known: Interactions | None
    live: int  # of the new rows, those that had come as live events
    erased: int  # rows that were dropped
    orderings: tuple[Ordering | None, Ordering]  # the dataset's, without them and with them
    facts: dict[str, Any]
    held: list[int] | None  # the imports that it was held against, unless it takes their place
    erasures: int  # how many there had been


def listed(store: Store, dataset: str) -> list[Import]:
    """Oldest first."""
    with store.read() as connection:
        datasets.require(connection, dataset)
        return [_described(part) for part in datasets.parts(connection, dataset)]


def _described(part: Row[Any]) -> Import:
    return Import(**{**part._mapping, "interactions": part.interactions - part.undone})


def number_of_job(connection: Connection, job_id: str | None) -> int | None:
    return None if job_id is None else connection.scalar(select(imports.c.id).filter_by(job_id=job_id))


def item_ids(store: Store, dataset: str) -> set[str]:
    """The items that its imports name."""
    with store.read() as connection:
        held = datasets.by_bundle(datasets.parts(connection, dataset))
    arrays = (bundles.read(store, bundle, only=("item.offsets", "item.text")) for bundle in held)
    return {item for some in arrays for item in columns.ids(some, "item").to_pylist()}


def admit(
    store: Store, dataset: str, mode: Mode, log: "ReadLog", file: str | None, stored_as: int | None = None
) -> Admitted:
    """Nothing is stored yet. A file that was `stored_as` an import already is held against those before it."""
    report, rows = log.report, log.ledger
    options = report.reading.model_dump(mode="json", exclude_defaults=True)
    named = "session" in report.columns and not report.reading.session_gap
    with store.read() as connection:
        held = datasets.parts(connection, dataset) if mode == "append" else []
        records = erasures.remembered(connection, dataset)
    held = [part for part in held if stored_as is None or part.id < stored_as]
    if rows.user is None and any(part.has_users for part in held):
        rows = _with_users(rows, "user" in report.columns and "session" not in report.columns)
    if (erased := rows_from_before(store, rows, records, "session" in report.columns)) is not None:
        rows = rows.take(~erased)

    live = interactions.live_events(store, dataset, held)
    arrivals = Arrivals(rows, named)
    for bundle, parts in datasets.by_bundle(held).items():
        earlier, names_sessions = interactions.read(store, bundle), datasets.names_sessions(parts[0])
        theirs, ours = _hold_against(arrivals, earlier, names_sessions, _spans(parts).values())
        if report.reading.session_gap and any((part.options or {}).get("session_gap") for part in parts):
            rows = _continuing(rows, ours, earlier.session.take(theirs))
        if live:
            live.match(earlier, names_sessions)
    new, known = _split(rows, arrivals.known)
    standing = log.interactions if new is log.ledger else settled(new)
    return Admitted(
        dataset,
        new,
        standing,
        known=known,
        live=len(live.match(new, named)[0]) if live else 0,
        erased=len(log.ledger) - len(rows),
        orderings=(datasets.ordering(held) if held else None, datasets.ordering(held, beside=rows)),
        facts={"file": file, "options": options, "columns": report.columns},
        held=[part.id for part in held] if mode == "append" else None,
        erasures=len(records),
    )


def _with_users(rows: Interactions, by_user: bool) -> Interactions:
    """Fit a file with one column of ids to a dataset with two, where order 17 is not customer 17."""
    if not by_user:
        return replace(rows, user=no_labels(len(rows)))
    prefix, nothing = (pa.scalar(text, pa.large_string()) for text in (events.own_session("", True), ""))
    sessions = Labels(rows.session.codes, pc.binary_join_element_wise(prefix, rows.session.ids, nothing))
    return replace(rows, session=sessions, user=rows.session)


def _continuing(log: Interactions, rows: Int64s, earlier: Labels) -> Interactions:
    """A file may begin in the middle of a visit. The sessions of these known rows take the names that they had."""
    names = Labels.encode(pa.concat_arrays([log.session.ids, earlier.ids]))
    renamed = names.codes[: len(log.session.ids)].copy()
    renamed[log.session.codes[rows]] = names.codes[len(log.session.ids) + earlier.codes]
    return replace(log, session=Labels(renamed[log.session.codes], names.ids).take(slice(None)))


def _hold_against(arrivals: Arrivals, held: Interactions, named: bool, files: Iterable[slice]) -> tuple[Int64s, Int64s]:
    """Without times or order ids, only the very same file is known. Returns the rows that were paired."""
    pairs = arrivals.match(held, named)
    for span in files:
        if span.stop - span.start == len(arrivals.log) and not arrivals.known.any():
            arrivals.known[:] = _are_alike(arrivals.log, held.take(np.arange(span.start, span.stop)))
    return pairs


def _are_alike(one: Interactions, other: Interactions) -> bool:
    pairs = zip(*((log.session, log.item, event_types(log)) for log in (one, other)), strict=True)
    same_ids = all(a.ids.equals(b.ids) and np.array_equal(a.codes, b.codes) for a, b in pairs)
    return same_ids and (one.time is None or other.time is None)


def _split(rows: Interactions, known: Bools) -> tuple[Interactions, Interactions | None]:
    return (rows.take(~known), rows.take(known)) if known.any() else (rows, None)


def _spans(parts: Parts) -> dict[int, slice]:
    """The rows of each of the imports that share a bundle."""
    ends = np.cumsum([part.interactions for part in parts]).tolist()
    return {part.id: slice(end - part.interactions, end) for part, end in zip(parts, ends, strict=True)}


def _apart(log: Interactions, parts: Parts) -> dict[int, Interactions]:
    if len(parts) == 1:
        return {parts[0].id: log}
    return {number: log.take(np.arange(span.start, span.stop)) for number, span in _spans(parts).items()}


@contextmanager
def staged(store: Store, admitted: Admitted, progress: Progress = silent) -> Iterator[Staged]:
    """For `interactions.publish`, after `check_current`."""
    with ExitStack() as stack:
        rows = stack.enter_context(interactions.staged(store, admitted.new, progress))
        undone = len(admitted.new) - len(admitted.standing)
        yield rows._replace(undone=undone, **admitted.facts, **_set_aside(stack, store, admitted.known))


def _set_aside(stack: ExitStack, store: Store, known: Interactions | None) -> dict[str, Any]:
    bundle = stack.enter_context(interactions.staged(store, known)).bundle if known else None
    return {"known": len(known or ()), "known_bundle": bundle}


def check_current(connection: Connection, admitted: Admitted) -> None:
    """Call it inside the `store.change()` that publishes."""
    held = [part.id for part in datasets.parts(connection, admitted.dataset)]
    if admitted.held not in (None, held) or len(erasures.remembered(connection, admitted.dataset)) > admitted.erasures:
        raise Superseded(f"Dataset {admitted.dataset!r} kept changing during the import. Try again.")


@starts_over
def remove(store: Store, dataset: str, number: int) -> Import:
    """Rows that a later import also brought stay, as that import's."""
    with store.read() as connection:
        datasets.require(connection, dataset)
        held = datasets.parts(connection, dataset)
    gone = next((part for part in held if part.id == number), None)
    if gone is None:
        raise NotFound(f"Dataset {dataset!r} holds no import {number}.")
    groups, left = datasets.by_bundle(held), [part for part in held if part is not gone]
    heirs = [part for part in left if part.id > number and part.known]
    logs: dict[int, Interactions] = {}
    for bundle, parts in groups.items():
        if heirs or (bundle == gone.bundle and len(parts) > 1):
            logs |= _apart(interactions.read(store, bundle), parts)

    def known_among(rows: Interactions, part: Row[Any], others: Parts) -> Bools:
        arrivals = Arrivals(rows, datasets.names_sessions(part))
        for other in others:
            _hold_against(arrivals, logs[other.id], datasets.names_sessions(other), [slice(0, len(logs[other.id]))])
        return arrivals.known

    aside: dict[int, Interactions | None] = {}
    for heir in heirs:
        known = interactions.read(store, heir.known_bundle)
        if known_among(known, heir, [gone]).any():
            # Where exports overlap, the known rows are the older ones.
            whole = combined([known, logs[heir.id]])
            earlier = [part for part in left if part.id < heir.id]
            logs[heir.id], aside[heir.id] = _split(whole, known_among(whole, heir, earlier))
    touched = {gone.bundle, *(part.bundle for part in heirs if part.id in aside)}
    rewritten = [parts for bundle, parts in datasets.by_bundle(left).items() if bundle in touched]
    anew = [{part.id: logs[part.id] for part in parts} for parts in rewritten]
    with _rewriting(store, held, anew, aside) as connection:
        if len(datasets.parts(connection, dataset)) != len(held):
            raise Superseded(f"Dataset {dataset!r} kept changing while the import was being removed. Try again.")
        bundles.drop(connection, datasets.bundles_of([gone]))
        connection.execute(update(imports).filter_by(id=number).values(bundle=None, known_bundle=None))
    return _described(gone)


@starts_over
def compact(store: Store, dataset: str) -> None:
    """Put a dataset's imports into shared bundles once they are many, since a history is looked up in each."""
    with store.read() as connection:
        held = datasets.parts(connection, dataset)
    if len(datasets.by_bundle(held)) <= MAX_BUNDLES:
        return
    for _, run in groupby(held, lambda part: (part.timed, part.has_users, datasets.names_sessions(part))):
        if len(groups := datasets.by_bundle(alike := list(run))) > 1:
            merged = combined([interactions.read(store, bundle) for bundle in groups])
            with interactions.staged(store, merged) as rows, store.change() as connection:
                _check_unchanged(connection, alike)
                bundles.drop(connection, groups)
                bundles.publish(connection, rows.bundle)
                connection.execute(update(imports).where(imports.c.bundle.in_(groups)).values(bundle=rows.bundle))


def drop_rows(
    store: Store, parts: Parts, chosen: Callable[[Interactions], Bools | None], count: Callable[[Connection, int], None]
) -> set[str]:
    """Write the imports of one bundle again without the `chosen` rows. Returns the bundles that then hold them."""
    log, aside, logs = interactions.read(store, parts[0].bundle), {}, {}
    if (rows := chosen(log)) is not None:
        spans = _spans(parts).items()
        logs = {number: log.take(span.start + np.flatnonzero(~rows[span])) for number, span in spans}
    for part in parts:
        known = interactions.read(store, part.known_bundle) if part.known_bundle else None
        if known and (copies := chosen(known)) is not None:
            aside[part.id] = known.take(~copies)
    if not (logs or aside):
        return datasets.bundles_of(parts)
    with _rewriting(store, parts, [logs] if logs else [], aside) as connection:
        if rows is not None:
            count(connection, int(rows.sum()))
        numbers = {part.id for part in parts}
        return datasets.bundles_of([row for row in datasets.parts(connection, parts[0].dataset) if row.id in numbers])


@contextmanager
def _rewriting(
    store: Store, held: Parts, groups: list[dict[int, Interactions]], aside: Mapping[int, Interactions | None]
) -> Iterator[Connection]:
    """Give imports other rows, with a bundle for each group, and other known rows. The block shares the transaction."""
    changes: dict[int, dict[str, Any]] = {part.id: {} for part in held}
    with ExitStack() as stack:
        for logs in groups:
            bundle = stack.enter_context(interactions.staged(store, combined(list(logs.values())))).bundle
            for number, log in logs.items():
                changes[number] = {"bundle": bundle, "interactions": len(log), "undone": len(log) - len(settled(log))}
        for number, known in aside.items():
            changes[number] |= _set_aside(stack, store, known)
        with store.change() as connection:
            _check_unchanged(connection, held)
            pairs = [(part, name) for part in held for name in ("bundle", "known_bundle") if name in changes[part.id]]
            bundles.drop(connection, {getattr(part, name) for part, name in pairs})
            for bundle in {changes[part.id][name] for part, name in pairs} - {None}:
                bundles.publish(connection, bundle)
            for number, values in changes.items():
                if values:
                    connection.execute(update(imports).filter_by(id=number).values(values))
            yield connection


def _check_unchanged(connection: Connection, parts: Parts) -> None:
    current = {(part.id, part.bundle, part.known_bundle) for part in datasets.parts(connection, parts[0].dataset)}
    if not current.issuperset((part.id, part.bundle, part.known_bundle) for part in parts):
        raise Superseded(f"Dataset {parts[0].dataset!r} changed while it was being rewritten. Try again.")

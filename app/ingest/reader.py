"""A file of interactions in, typed columns and a report out. Every import goes through here."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.errors import InputError
from whyrec.ingest import grouping, interest
from whyrec.ingest.cells import texts
from whyrec.ingest.cells.numbers import read_numbers
from whyrec.ingest.cells.times import EMPTY, moment, read_times, settle
from whyrec.ingest.columns import first_usable
from whyrec.ingest.details import read_details
from whyrec.ingest.layouts import log_layout
from whyrec.ingest.options import FileOptions
from whyrec.ingest.ordering import evident_order
from whyrec.ingest.report import Report
from whyrec.ingest.rows import Rows
from whyrec.ingest.sources import Source, open_tables
from whyrec.ingest.table import Batch, Layout, Table, line_numbers
from whyrec.ingest.threads import in_order
from whyrec.interactions import MISSING, Interactions, Labels, Order
from whyrec.items import ItemDetails
from whyrec.miners.arrays import Float32s, Int64s
from whyrec.progress import Progress, silent

_IDS = ("session", "user", "item")


@dataclass(frozen=True)
class Log:
    interactions: Interactions
    items: list[ItemDetails]  # from a column of titles, and then from the file of details
    report: Report


def read_log(
    source: Source, options: FileOptions, progress: Progress = silent, *, details: Source | None = None
) -> Log:
    log = _read(source, options, progress, histories=False)
    if options.baskets and "session" not in log.report.columns:
        log = replace(log, interactions=grouping.with_own_basket_ids(log.interactions))
    if details is None:
        return log
    more = read_details(details, options.for_details(), log.interactions.item.ids)
    return replace(log, items=log.items + more.items, report=log.report.model_copy(update={"details": more.report}))


def read_histories(source: Source, options: FileOptions) -> Interactions:
    """Histories are in the order of their times, or else of the file, however their items happen to lie."""
    log = _read(source, options, silent, histories=True)
    for skip in log.report.skipped_rows:
        logging.getLogger(__name__).warning("Left out %s.", skip)
    return log.interactions


def _read(source: Source, options: FileOptions, progress: Progress, histories: bool) -> Log:
    with open_tables(source, options, options.baskets) as tables:
        table, layout = first_usable(tables, partial(log_layout, options=options))
        return _read_table(table, layout, options, progress, histories)


def _read_table(
    table: Table, layout: Layout, options: FileOptions, progress: Progress, histories: bool, empty: tuple[str, ...] = ()
) -> Log:
    """Exports carry columns that a shop never fills, so a mostly `empty` one gives way to the next usual name."""
    _check_needs(layout, options)
    roles = dict.fromkeys([*layout.places, "item", *["session"] * options.baskets])
    rows = Rows(table, layout, {role: partial(_convert, role) for role in roles if role != "date"}, progress)
    notes = [f"The column {name} is mostly empty, and was not used." for name in empty]
    try:
        log, titles, events = _assemble(rows, options, notes)
    except InputError:
        for role in _IDS:
            name = None if getattr(options, f"{role}_column") else layout.names.get(role)
            # Where some rows have an item's id, the titles of the others may be those of pages.
            if name and name not in empty and rows.mostly_lack(role) and not (role == "item" and rows.kept.any()):
                with suppress(InputError):
                    other = log_layout(table, options, (*empty, name))
                    return _read_table(table, other, options, progress, histories, (*empty, name))
        raise
    log = _with_sessions(log, options, notes)
    order, reason = _order(log, options, histories)
    log = replace(log, order=order)
    report = Report(
        format=table.format + " with a basket a line" * options.baskets,
        columns=layout.names,
        interactions=len(log),
        sessions=len(log.session.ids),
        users=len(log.users.ids),
        items=len(log.item.ids),
        ordered=order != "none",
        order=order,
        order_reason=reason,
        first_time=None if log.time is None else moment(log.time.min()),
        last_time=None if log.time is None else moment(log.time.max()),
        events=events,
        skipped=rows.total - len(log),
        skipped_rows=list(rows.skips.values()),
        notes=notes,
    )
    return Log(log, [] if titles is None else _titled(log.item, titles), report)


def _check_needs(layout: Layout, options: FileOptions) -> None:
    for option, is_set, role in (
        ("--event", bool(options.event), "event"),
        ("--min-rating", options.min_rating is not None, "rating"),
        ("--session-gap", options.session_gap is not None, "time"),
        ("--order time", options.order == "time", "time"),
    ):
        if is_set and role not in layout.places:
            raise InputError(f"{option} needs a column of {role}s, and none was found. Name it with --{role}-column.")


def _convert(role: str, batch: Batch) -> object:
    if role not in batch.cells:
        return texts.compact(pa.array(line_numbers(batch.lines)))  # a basket's session is its line
    if role == "time":
        return read_times(batch.cells["time"], batch.cells.get("date"))
    if role in ("rating", "quantity"):
        with np.errstate(over="ignore"):
            return read_numbers(batch.cells[role]).astype(np.float32)
    return texts.compact(batch.cells[role])


def _assemble(rows: Rows, options: FileOptions, notes: list[str]) -> tuple[Interactions, Labels | None, dict[str, int]]:
    """The rows that count, their titles, and the file's event types."""
    roles = [role for role in (*_IDS, "event", "title") if role in rows.parts]
    labels = {role: column for column, role in in_order((partial(rows.labels, role), role) for role in roles)}
    for role, other in (("user", "session"), ("session", "user")):
        if role in labels and other in labels and not len(labels[role].ids):
            notes.append(f"The column {rows.names.get(role, role)} is empty, and was not used.")
            del labels[role]
    grouped_by = "session" if "session" in labels else "user"
    _leave_out_headers(rows, {role: labels[role] for role in (grouped_by, "item")})
    events = interest.choose_events(rows, labels["event"], labels["item"], options.event) if "event" in labels else {}
    for role in _IDS:
        if role in labels:
            rows.check_ids(role, labels[role], required=role in (grouped_by, "item"))
    times = _times(rows, options, notes)
    ratings, quantities = _numbers(rows, "rating"), _numbers(rows, "quantity")

    if quantities is not None:
        interest.leave_out_returns(rows, quantities)
    if ratings is not None and options.min_rating is not None:
        interest.leave_out_low_ratings(rows, ratings, options.min_rating)
    columns = ", ".join(f"--{role}-column {name!r}" for role, name in rows.names.items() if role != "date")
    rows.refuse_if_unusable(columns and f"It was read as with {columns}. Choose other columns, or none, with these.")

    kept = slice(None) if rows.kept.all() else rows.kept
    for role in labels:
        labels[role] = column = labels[role] if isinstance(kept, slice) else labels[role].take(kept)
        if role in _IDS and (whole := texts.without_points(column)) is not column:
            notes.append(f"The ids in {rows.names.get(role, role)} end in .0, which was dropped: {column.ids[0]}.")
            labels[role] = whole
    log = Interactions(
        session=labels[grouped_by],
        item=labels["item"],
        order="file",
        user=labels.get("user") if grouped_by == "session" else None,
        time=None if times is None else times[kept],
        rating=None if ratings is None else ratings[kept],
        event=labels.get("event"),
    )
    return log, labels.get("title"), events


def _leave_out_headers(rows: Rows, labels: dict[str, Labels]) -> None:
    """Files that were joined end to end repeat their header, and database shells underline it."""
    if rows.typed:
        return
    for cause, marks in (
        ("the header repeated", [pc.equal(column.ids, rows.names.get(role, "")) for role, column in labels.items()]),
        ("only dashes", [pc.starts_with(column.ids, "---") for column in labels.values()]),
    ):
        first, second = map(texts.rows_with, labels.values(), marks)
        if first is not None and second is not None:
            rows.leave_out(first & second, cause)


def _times(rows: Rows, options: FileOptions, notes: list[str]) -> Int64s | None:
    if "time" not in rows.parts:
        return None
    times, _ = settle(rows.parts.pop("time"), options.date_order, notes)
    if times.min() <= EMPTY:
        if not (options.session_gap or options.order == "time") and (times == EMPTY).all():
            notes.append(f"The column {rows.names['time']} is empty, and was not used.")
            return None
        rows.leave_out(times == EMPTY, "no time")
        rows.leave_out(times < EMPTY, "an unreadable time")
    return times


def _numbers(rows: Rows, role: str) -> Float32s | None:
    if role not in rows.parts:
        return None
    numbers: Float32s = np.concatenate(rows.parts.pop(role))
    rows.leave_out(np.isinf(numbers), f"an unreadable {role}")
    return numbers


def _with_sessions(log: Interactions, options: FileOptions, notes: list[str]) -> Interactions:
    if log.user is not None and (apart := grouping.apart_by_user(log)) is not None:
        notes.append("Sessions are numbered anew for each user, so a session is a user and a number.")
        log = apart
    if options.session_gap and log.time is not None:
        log = grouping.cut_at_pauses(log, log.time, options.session_gap)
    if len(log.session.ids) == len(log) > len(log.users.ids) and not options.session_gap:
        notes.append("No session has two rows, so no rule can be found. Group by user with --session-column none.")
    grouping.check_lengths(log.session)
    return log


def _order(log: Interactions, options: FileOptions, histories: bool) -> tuple[Order, str]:
    if options.order:
        return options.order, "--order says so"
    if histories:
        return "file" if log.time is None else "time", "these are histories"
    return ("none", "the file holds baskets") if options.baskets else evident_order(log)


def _titled(items: Labels, titles: Labels) -> list[ItemDetails]:
    """Each item's last title."""
    given = titles.codes != MISSING
    last = np.full(len(items.ids), MISSING, np.int32)
    last[items.codes[given]] = titles.codes[given]
    pairs = zip(items.ids.to_pylist(), Labels(last, titles.ids).decode().to_pylist(), strict=True)
    return [ItemDetails(item, texts.title(title)) for item, title in pairs if title]

"""A file or table of interactions in, typed columns and a report out. Every import goes through here."""

import logging
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow.compute as pc

from whyrec.errors import InputError
from whyrec.ingest import interest, item_order, session_ids
from whyrec.ingest.cells import texts
from whyrec.ingest.cells.times import EMPTY, moment, settle
from whyrec.ingest.columns import first_usable
from whyrec.ingest.details import Details, read_details
from whyrec.ingest.options import FileOptions
from whyrec.ingest.readings import IDS, FileReading, best_reading
from whyrec.ingest.remembered import layout_with, taken_over, to_remember
from whyrec.ingest.report import Report
from whyrec.ingest.rows import ConvertedRows
from whyrec.ingest.sources import Source, open_tables
from whyrec.ingest.table import Layout
from whyrec.ingest.vocabulary import STATUSES
from whyrec.interactions import MISSING, Interactions, Labels, Order
from whyrec.items import ItemDetails
from whyrec.miners.arrays import Bools, Float32s, Int64s
from whyrec.progress import Progress, silent
from whyrec.undoing import Effect, effects_of, only, standing_rows


@dataclass(frozen=True)
class ReadLog:
    interactions: Interactions
    items: list[ItemDetails]  # from a column of titles, and then from the file of details
    report: Report
    ledger: Interactions  # with the removals and returns, and the rows that they undo


def read_log(
    source: Source,
    options: FileOptions,
    progress: Progress = silent,
    *,
    details: Source | None = None,
    remembered: FileOptions | None = None,
    sample: bool = False,
) -> ReadLog:
    """`remembered` is the `reading` in the report of the file that this one adds to. It may then hold returns alone."""
    log = _read(source, options, progress, remembered, sample, histories=False)
    if details is None:
        return log
    more = _details_beside(log, details, options, sample)
    return replace(log, items=log.items + more.items, report=log.report.model_copy(update={"details": more.report}))


def read_histories(source: Source, options: FileOptions) -> Interactions:
    """Histories are in the order of their times, or else of the file, however their items happen to lie."""
    log = _read(source, options, silent, None, sample=False, histories=True)
    for skip in log.report.skipped_rows:
        logging.getLogger(__name__).warning("Left out %s.", skip)
    return log.interactions


def _details_beside(log: ReadLog, source: Source, options: FileOptions, sample: bool) -> Details:
    try:
        return read_details(source, options.for_details(), log.ledger.item.ids, sample)
    except InputError as error:
        message = f"In the item details: {error}"
        if "-column" in message:
            message += " Beside a log, column options apply to the log. Give them to `whyrec datasets items`."
        raise type(error)(message) from None


def _read(
    source: Source,
    given: FileOptions,
    progress: Progress,
    remembered: FileOptions | None,
    sample: bool,
    histories: bool,
) -> ReadLog:
    earlier = remembered or FileOptions()
    with open_tables(source, given, given.baskets or earlier.baskets, earlier) as tables:
        table, (header, layout, options) = first_usable(tables, partial(layout_with, given=given, remembered=earlier))
        reading = best_reading(header, layout, options, progress)
        rows, notes = reading.rows, reading.notes
        _check_needs(reading.layout, options)
        _drop_empty_ids(reading)
        events = interest.event_counts(rows, reading.labels["event"]) if "event" in reading.labels else {}
        times, date_order = _times(rows, options, earlier.date_order, notes)
        ledger, places = _ledger(reading, times, options, strict=remembered is None or bool(given.event))
        ledger = _with_sessions(ledger, options, notes)
        if options.baskets and "session" not in layout.places and not histories:
            ledger = session_ids.with_own_basket_ids(ledger)
        log = _settled(ledger, rows, places)
        if remembered is None:
            rows.refuse_if_unusable()
        order, reason = _order(log if len(log) else ledger, options, histories)
    report = Report(
        format=table.format + " with a basket a line" * options.baskets,
        columns={role: name for role, name in reading.layout.names.items() if " " not in role},
        column_names=header.shown_names(),
        sample=header.sample() if sample else [],
        interactions=len(log),
        sessions=len(log.session.ids),
        users=len(log.users.ids),
        items=len(log.item.ids),
        ordered=order != "none",
        order=order,
        order_reason=reason,
        first_time=None if log.time is None or not len(log) else moment(log.time.min()),
        last_time=None if log.time is None or not len(log) else moment(log.time.max()),
        events=events,
        skipped=rows.total - len(log),
        skipped_rows=list(rows.skips.values()),
        notes=notes + taken_over(options, given),
        reading=to_remember(header, layout, reading, options, earlier, date_order),
    )
    titles = _titled(ledger, reading.labels["title"]) if "title" in reading.labels else []
    net = replace(log, order=order)
    return ReadLog(net, titles, report, net if log is ledger else replace(ledger, order=order))


def _check_needs(layout: Layout, options: FileOptions) -> None:
    for option, is_set, role in (
        ("--event", bool(options.event), "event"),
        ("--min-rating", options.min_rating is not None, "rating"),
        ("--session-gap", options.session_gap is not None, "time"),
        ("--order time", options.order == "time", "time"),
    ):
        if is_set and role not in layout.places:
            raise InputError(f"{option} needs a column of {role}s, and none was found. Name it with --{role}-column.")


def _drop_empty_ids(reading: FileReading) -> None:
    labels = reading.labels
    for role, other in (("user", "session"), ("session", "user")):
        if role in labels and other in labels and not len(labels[role].ids):
            reading.notes.append(f"The column {reading.rows.names.get(role, role)} is empty, and was not used.")
            del labels[role]


def _times(
    rows: ConvertedRows, options: FileOptions, usual: str | None, notes: list[str]
) -> tuple[Int64s | None, str | None]:
    """The times, and the date order if it mattered."""
    if "time" not in rows.parts:
        return None, None
    times, date_order = settle(rows.parts.pop("time"), options.date_order, notes, usual)
    if times.max() <= EMPTY and (times == EMPTY).all() and not (options.session_gap or options.order == "time"):
        notes.append(f"The column {rows.names['time']} is empty, and was not used.")
        return None, None
    return times if rows.heads is None else times[rows.heads], date_order


def _ledger(
    reading: FileReading, times: Int64s | None, options: FileOptions, strict: bool
) -> tuple[Interactions, Int64s | None]:
    """The rows that count or undo, and their places in the file unless they are all. It cuts the labels to them."""
    rows, labels, notes = reading.rows, reading.labels, reading.notes
    grouped_by = "session" if "session" in labels else "user"
    _leave_out_headers(rows, {role: labels[role] for role in (grouped_by, "item")})
    off = interest.called_off(labels)
    events = interest.choose_events(rows, labels, options.event, strict, notes) if "event" in labels else None
    for role in IDS:
        if role in labels:
            rows.check_ids(role, labels[role], required=role in (grouped_by, "item"))
    if times is not None and times.min() <= EMPTY:
        rows.leave_out(times == EMPTY, "no time")
        rows.leave_out(times < EMPTY, "an unreadable time")
    ratings, quantities = _numbers(rows, "rating"), _numbers(rows, "quantity")
    if ratings is not None and options.min_rating is not None:
        rows.leave_out(ratings < np.float32(options.min_rating), f"a rating below {options.min_rating:g}", bad=False)
    events = interest.with_undoing_types(events, quantities, off)
    undoing = rows.kept & (False if events is None else effects_of(events) > Effect.NONE)
    if quantities is not None:
        undoing &= quantities != 0
        rows.leave_out(quantities <= 0, "a quantity of zero or less", bad=False)
    if off is None:
        for role in STATUSES:
            reading.layout.names.pop(role, None)
    else:
        rows.leave_out(off, "a cancelled or refunded order", bad=False)
        undoing &= ~off | (grouped_by == "session")  # without its order's number, it would undo other orders too
    rows.leave_out(undoing, "a removal or return as event type", bad=False)
    if columns := reading.layout.as_options():
        rows.advice = f"It was read as with {columns}. Choose other columns, or none, with these."
    rows.refuse_if_unusable(others=not strict and bool(undoing.any()))

    places = None if (kept := rows.kept | undoing).all() else np.flatnonzero(kept)
    if "step" in rows.parts and options.order in (None, "time"):
        steps = np.concatenate(rows.parts.pop("step"))
        times, places = item_order.by_steps(labels[grouped_by], steps, times, places, rows.names["step"], notes)
    chosen = slice(None) if places is None else places
    for role in labels.keys() & {*IDS, "title"}:
        column = labels[role] if places is None else labels[role].take(places)
        labels[role] = _respelled(column, rows.names.get(role, role), notes) if role in IDS else column
    ledger = Interactions(
        session=labels[grouped_by],
        item=labels["item"],
        order="file",
        user=labels.get("user") if grouped_by == "session" else None,
        time=None if times is None else times[chosen],
        rating=None if ratings is None else ratings[chosen],
        event=None if events is None else events.take(chosen),
        quantity=None if quantities is None else np.abs(quantities[chosen]),
    )
    return ledger, places


def _respelled(ids: Labels, name: str, notes: list[str]) -> Labels:
    if (whole := texts.without_points(ids)) is not ids:
        notes.append(f"The ids in {name} end in .0, which was dropped.")
    if (spaced := texts.with_plain_spaces(whole)) is not whole:
        notes.append(f"In {name}, ids that differ only in a non-breaking space were taken as one.")
    return spaced


def _settled(ledger: Interactions, rows: ConvertedRows, places: Int64s | None) -> Interactions:
    if (stands := standing_rows(ledger)) is None:
        return ledger
    undone: Bools = np.zeros(len(rows.kept), np.bool_)
    undone[slice(None) if places is None else places] = ~stands
    rows.leave_out(undone, "an item that was later removed or returned", bad=False)
    return only(ledger, stands)


def _leave_out_headers(rows: ConvertedRows, labels: dict[str, Labels]) -> None:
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


def _numbers(rows: ConvertedRows, role: str) -> Float32s | None:
    if role not in rows.parts:
        return None
    numbers: Float32s = np.concatenate(rows.parts.pop(role))
    rows.leave_out(np.isinf(numbers), f"an unreadable {role}")
    return numbers


def _with_sessions(log: Interactions, options: FileOptions, notes: list[str]) -> Interactions:
    if log.user is not None and (apart := session_ids.apart_by_user(log)) is not None:
        notes.append("Sessions are numbered anew for each user, so a session is a user and a number.")
        log = apart
    if options.session_gap and log.time is not None:
        log = session_ids.cut_at_pauses(log, log.time, options.session_gap)
    if len(log.session.ids) == len(log) > len(log.users.ids) > 0 and not options.session_gap:
        notes.append("No session has two rows, so no rule can be found. Group by user with --session-column none.")
    session_ids.check_lengths(log.session)
    return log


def _order(log: Interactions, options: FileOptions, histories: bool) -> tuple[Order, str]:
    if options.order:
        return options.order, "--order says so"
    if histories:
        return "file" if log.time is None else "time", "these are histories"
    return ("none", "the file holds baskets") if options.baskets else item_order.evident_order(log)


def _titled(ledger: Interactions, titles: Labels) -> list[ItemDetails]:
    """Each item's last title. Where a return has one, it may be a remark such as "damaged"."""
    items, given = ledger.item, titles.codes != MISSING
    if ledger.event is not None:
        given &= effects_of(ledger.event) < Effect.NONE
    last = np.full(len(items.ids), MISSING, np.int32)
    last[items.codes[given]] = titles.codes[given]
    pairs = zip(items.ids.to_pylist(), Labels(last, titles.ids).decode().to_pylist(), strict=True)
    return [ItemDetails(item, texts.title(title)) for item, title in pairs if title]

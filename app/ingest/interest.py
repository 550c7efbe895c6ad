"""Rows that are sound, but no sign of interest. Those that take an earlier one back get a type that says so."""

import re

import numpy as np
import pyarrow as pa

from whyrec.ingest.cells import texts
from whyrec.ingest.rows import ConvertedRows
from whyrec.ingest.vocabulary import ANSWERS, STATUSES, plain
from whyrec.interactions import MISSING, Labels
from whyrec.miners.arrays import Bools, Float32s
from whyrec.undoing import CANCELLED, CHOSEN, REMOVED, RETURNED, Effect, effect_of, effects_of
from whyrec.validation import unknown

_LISTED_TYPES = 30
_CALLED_OFF = re.compile(r"(?!part|not|un|non).*(cancel+ed|refunded|voided|failed|declined|storniert|annul|cancelad)")
_CALLED_OFF_WORDS = ("cancel", "refund", "void", "return", "returned", "rejected", "chargeback", "trash")
_WHOLE_ORDER = re.compile(r"order|refund|purchase|transaction|^cancel+(ed|ation)?$")


def event_counts(rows: ConvertedRows, events: Labels) -> dict[str, int]:
    """The commonest event types, with their rows."""
    names = events.ids.to_pylist()
    counts = np.bincount(events.codes[rows.kept] + 1, minlength=len(names) + 1)[1:]
    commonest = np.argsort(-counts, kind="stable")[:_LISTED_TYPES]
    return {names[code][:100]: int(counts[code]) for code in commonest if counts[code]}


def choose_events(
    rows: ConvertedRows, labels: dict[str, Labels], wanted: list[str], strict: bool, notes: list[str]
) -> Labels:
    """Leave out the types that neither count nor undo. With `strict`, the file must have one of the wanted types."""
    events = labels["event"]
    names = events.ids.to_pylist()
    if wanted:
        chosen, folded = {plain(name) or name for name in wanted}, [plain(name) or name for name in names]
        absent = [name for name in wanted if (plain(name) or name) not in folded]
        if strict and absent == wanted:
            raise unknown("event type", absent[0], event_counts(rows, events))
        notes += [f"The file has no event of the type {name!r}." for name in absent]
        counting = np.array([name in chosen for name in folded] + [False])
        is_undoing = effects_of(events) > Effect.NONE
        rows.leave_out(~counting[events.codes] & ~is_undoing, "an event type that was not chosen", bad=False)
        new = [name + CHOSEN * bool(counting[at] and effect_of(name) >= Effect.NONE) for at, name in enumerate(names)]
        events = texts.renamed(events, pa.array(new, events.ids.type))
    effects = effects_of(events)
    rows.leave_out(effects == Effect.NONE, "an event type that shows no interest", bad=False)
    complete = np.ones(len(effects), np.bool_)
    for role in ("item", "session" if "session" in labels else "user"):
        if role in labels and labels[role].codes.min() == MISSING and len(labels[role].ids):
            complete &= labels[role].codes != MISSING
            has = np.bincount(events.codes[complete] + 1, minlength=len(events.ids) + 1) > 0
            cause = "an event type that never has an item" + f" and a {role}" * (role != "item")
            rows.leave_out(~has[events.codes + 1], cause, bad=False)
    return events


def called_off(labels: dict[str, Labels]) -> Bools | None:
    """The lines of cancelled and refunded orders. A status, or an event without an item, may speak for them all."""
    off, whole = np.zeros((2, len(labels["item"].codes)), np.bool_)
    for role in (role for role in STATUSES if role in labels):
        words = [plain(word) for word in labels[role].ids.to_pylist()]
        if role == "cancelled":
            says = [ANSWERS.get(word) != "0" and word.strip("0") not in ("", "na", "nat", "none") for word in words]
        else:
            says = [word in _CALLED_OFF_WORDS or bool(_CALLED_OFF.match(word)) for word in words]
        if (own := texts.rows_with(labels[role], pa.array(says, pa.bool_()))) is not None:
            off |= own | (_in_sessions_of(own, labels) & (labels[role].codes == MISSING))
    if "event" in labels and labels["item"].codes.min() == MISSING:
        names = labels["event"].ids.to_pylist()
        ends = [effect_of(name) >= Effect.RETURN and bool(_WHOLE_ORDER.search(name.lower())) for name in names]
        whole = np.array([*ends, False])[labels["event"].codes] & (labels["item"].codes == MISSING)
        off |= _in_sessions_of(whole, labels) & np.isin(effects_of(labels["event"]), (Effect.PURCHASE, Effect.OTHER))
    return off if off.any() else None


def _in_sessions_of(rows: Bools, labels: dict[str, Labels]) -> Bools:
    if "session" not in labels:
        return rows
    sessions = labels["session"].codes
    return np.isin(sessions, sessions[rows & (sessions != MISSING)])


def with_undoing_types(events: Labels | None, quantities: Float32s | None, off: Bools | None) -> Labels | None:
    """A negative quantity is a return, or a removal from the cart."""
    changes = {} if off is None else {CANCELLED: off}
    if quantities is not None and (negative := quantities < 0).any():
        effects = np.zeros(len(negative), np.int8) if events is None else effects_of(events)
        is_cart = effects == Effect.CART
        changes = changes | {RETURNED: negative & (effects < Effect.NONE) & ~is_cart, REMOVED: negative & is_cart}
    if not changes:
        return events
    names = [] if events is None else events.ids.to_pylist()
    codes = np.full(len(next(iter(changes.values()))), MISSING, np.int32) if events is None else events.codes.copy()
    for code, changed in enumerate(changes.values(), len(names)):
        codes[changed] = code
    return texts.relabelled(codes, pa.array([*names, *changes], pa.large_string())).take(slice(None))

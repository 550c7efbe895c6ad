"""Rows that are sound, but no sign of interest: returns, removals and low ratings."""

import re

import numpy as np
import pyarrow as pa

from whyrec.ingest.cells.texts import rows_with
from whyrec.ingest.rows import Rows
from whyrec.ingest.vocabulary import plain
from whyrec.interactions import MISSING, Labels
from whyrec.miners.arrays import Float32s
from whyrec.validation import unknown

# A column called type may hold kinds of products, such as paint remover or noise-cancelling headphones.
_UNDOING = re.compile(
    r"(remov|return|refund|cancel|delet)(?!er|l?ing|able)|dislike|thumbs?down|^un(like|fav|save|wish|cart)"
)
_LISTED_TYPES = 30


def choose_events(rows: Rows, events: Labels, items: Labels, wanted: list[str]) -> dict[str, int]:
    """Returns the commonest event types, with their rows."""
    names = events.ids.to_pylist()
    counts = np.bincount(events.codes[rows.kept] + 1, minlength=len(names) + 1)[1:]
    listed = {names[code][:100]: int(counts[code]) for code in np.argsort(-counts, kind="stable")[:_LISTED_TYPES]}
    listed = {name: count for name, count in listed.items() if count}
    if wanted:
        folded = [plain(name) or name for name in names]
        chosen = {plain(name) or name: name for name in wanted}
        for name in chosen:
            if name not in folded:
                raise unknown("event type", chosen[name], listed)
        counting = np.array([name in chosen for name in folded] + [False])
        rows.leave_out(~counting[events.codes], "an event type that was not chosen", bad=False)
    else:
        undoing = pa.array([bool(_UNDOING.search(plain(name))) for name in names], pa.bool_())
        rows.leave_out(rows_with(events, undoing), "a removal or return as event type", bad=False)
        has_items = np.bincount(events.codes[items.codes != MISSING] + 1, minlength=len(names) + 1)[1:] > 0
        if has_items.any():
            rows.leave_out(rows_with(events, pa.array(~has_items)), "an event type that never has an item", bad=False)
    return listed


def leave_out_returns(rows: Rows, quantities: Float32s) -> None:
    rows.leave_out(quantities <= 0, "a quantity of zero or less", bad=False)


def leave_out_low_ratings(rows: Rows, ratings: Float32s, lowest: float) -> None:
    rows.leave_out(ratings < np.float32(lowest), f"a rating below {lowest:g}", bad=False)

"""What an event type means, and which rows still stand after removals, returns and cancelled orders.

Files, stored datasets and live histories all keep their undoing rows and settle them here, so a return takes back its
purchase whichever way each of them arrived.
"""

import re
from dataclasses import replace
from enum import IntEnum
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from whyrec.interactions import MISSING, Interactions, Labels
from whyrec.miners.arrays import Bools, Float32s, Int32s, Int64s
from whyrec.miners.kernels.jit import interpreted, kernel

RETURNED = "return"  # the type of a row with a negative quantity
REMOVED = "remove from cart"  # and of one that was of the cart
CANCELLED = "order cancelled"  # the type of the lines of a cancelled or refunded order
CHOSEN = " (chosen)"  # ends a type that would not count, had the user not asked for it
_LOOKBACK = 1000  # rows of one person and item
_WORTH_COMPILING = 50_000  # rows; fewer are done before numba would have loaded


class Effect(IntEnum):
    """Those below NONE are signs of interest, and those above it undo one."""

    OTHER = 0  # no type, or an unknown one
    VIEW = 1
    CART = 2
    LIKE = 3
    PURCHASE = 4
    NONE = 5
    REMOVAL = 6
    UNLIKE = 7
    RETURN = 8
    CANCELLATION = 9


Effects = NDArray[np.int8]

# A column called type may hold kinds of products, such as paint remover or noise-cancelling headphones.
_VERB = "(?!er|l?ing|able)"
_LIKING = "wish|fav|like|save|bookmark|follow|watchlist"
_PATTERNS = {
    Effect.NONE: r"impression|not?interest|uninterest|^\$(set|unset|delete|identify)|itemlist$|listview|viewpromo"
    r"|^(item|product)?(shown|served|exposure|exposed|ranking|hide|hidden|dismiss(ed)?|skip(ped)?)$",
    Effect.UNLIKE: rf"dislike|thumbs?down|^un({_LIKING})|(remov|delet).*({_LIKING})|({_LIKING}).*(remov|delet)",
    Effect.CANCELLATION: r"^order(cancel+ed|cancel|cancellation|voided)$|^cancel(l?ed)?order$",
    Effect.RETURN: rf"(return|refund|cancel){_VERB}|chargeback|^retoure$|^storn",
    Effect.REMOVAL: rf"(remov|delet){_VERB}|^uncart",
    Effect.VIEW: r"(?<!re)view|click|visit|detail|search|^pv$",
    Effect.LIKE: _LIKING,
    Effect.CART: r"cart|basket|tobag|^(product|item)?add(ed)?$",
    Effect.PURCHASE: r"purchas|buy|bought|order|transaction|^sale$|^paid$",
}
# For each undoing effect, which effects it can take back.
_UNDOES = np.zeros((len(Effect), len(Effect)), np.bool_)
_UNDOES[Effect.REMOVAL, [Effect.OTHER, Effect.CART]] = True
_UNDOES[Effect.UNLIKE, Effect.LIKE] = True
_UNDOES[Effect.RETURN :, [Effect.OTHER, Effect.PURCHASE]] = True


@lru_cache(4096)
def effect_of(event_type: str | None) -> Effect:
    if not event_type or event_type.endswith(CHOSEN):
        return Effect.OTHER
    word = re.sub(r"[^a-z$]", "", event_type[:100].lower())
    return next((effect for effect, pattern in _PATTERNS.items() if re.search(pattern, word)), Effect.OTHER)


def is_browsing(event_type: str | None) -> bool:
    """Whether it is a view, a cart or a like, with no word of a purchase in it."""
    is_interest = Effect.OTHER < effect_of(event_type) < Effect.PURCHASE
    return is_interest and not re.search(f"{_PATTERNS[Effect.PURCHASE]}|checkout", str(event_type).lower())


def effects_of(types: Labels) -> Effects:
    """Each row's effect."""
    return np.array([*map(effect_of, types.ids.to_pylist()), Effect.OTHER], np.int8)[types.codes]


def settled(log: Interactions) -> Interactions:
    """The signs of interest that nothing took back. A log that has no others is returned as it is."""
    stands = standing_rows(log)
    return log if stands is None else only(log, stands)


def only(log: Interactions, stands: Bools) -> Interactions:
    """The standing rows. A log whose only types were those of its returns is untyped again."""
    log = log.take(stands)
    return log if log.event is None or len(log.event.ids) else replace(log, event=None)


def standing_rows(log: Interactions) -> Bools | None:
    """None if all of them stand."""
    if log.event is None or all(effect_of(name) < Effect.NONE for name in log.event.ids.to_pylist()):
        return None
    sessions = log.session.codes
    # A guest is a session, and a session belongs to whoever signed in during it.
    people = np.arange(len(log.session.ids)) + len(log.users.ids)
    known = log.users.codes != MISSING
    people[sessions[known]] = log.users.codes[known]
    pairs = people[sessions] * len(log.item.ids) + log.item.codes
    return standing(pairs, sessions, effects_of(log.event), log.quantity, log.time)


def standing(
    items: Int32s | Int64s,
    sessions: Int32s | Int64s,
    effects: Effects,
    quantities: Float32s | None = None,
    times: Int64s | None = None,
) -> Bools:
    """Which of one person's rows are signs of interest that nothing took back. Without times, they come oldest first.

    A quantity is positive on a return too, and NaN where it is not known.
    """
    stands, undoing = effects < Effect.NONE, effects > Effect.NONE
    if not undoing.any():
        return stands
    rows = np.flatnonzero(np.isin(items, items[undoing]))
    # Exports by the day, or with the newest row first, can put a return above its purchase.
    ties = [] if times is None else [effects[rows] >= Effect.RETURN, times[rows]]
    rows = rows[np.lexsort([effects[rows] == Effect.CANCELLATION, *ties, items[rows]])]
    left = np.full(len(rows), np.nan, np.float32) if quantities is None else quantities[rows].astype(np.float32)
    still = stands[rows]
    with interpreted(len(rows) < _WORTH_COMPILING):
        _undo(items[rows].astype(np.int64), sessions[rows].astype(np.int64), effects[rows].astype(np.int8), left, still)
    stands[rows] = still
    return stands


@kernel
def _undo(items: Int64s, sessions: Int64s, effects: Effects, left: Float32s, stands: Bools) -> None:
    """Each undoing row takes back the latest rows that it can refer to: in its own session, or else in an earlier one.

    With a quantity, it takes back that many, and a row that has none is one unit. Without, a return takes one row, and
    the others all in that session.
    """
    for row in range(len(effects)):
        effect, owed = effects[row], left[row]
        if effect <= Effect.NONE:
            continue
        session, first = -1, row
        while first > max(0, row - _LOOKBACK) and items[first - 1] == items[row]:
            first -= 1
            refers = stands[first] and _UNDOES[effect, effects[first]]
            if refers and (sessions[first] == sessions[row] or (session < 0 and effect != Effect.CANCELLATION)):
                session = sessions[first]
        for earlier in range(row - 1, first - 1, -1):
            if stands[earlier] and sessions[earlier] == session and _UNDOES[effect, effects[earlier]]:
                units = np.float32(1) if np.isnan(left[earlier]) else left[earlier]
                if effect != Effect.CANCELLATION and units > owed:
                    left[earlier] = units - owed
                    break
                stands[earlier] = False
                owed -= units
                if effect != Effect.CANCELLATION and (owed <= 0 or (effect == Effect.RETURN and np.isnan(owed))):
                    break

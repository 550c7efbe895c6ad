"""Signs that a column, though it has the name, does not play the role. They are looked for in the whole file."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from whyrec.ingest.cells.numbers import read_numbers
from whyrec.ingest.vocabulary import plain
from whyrec.interactions import MISSING, Labels
from whyrec.undoing import Effect, effect_of

_SURE_SESSIONS = 20  # fewer show any pattern by chance
_SURE_ROWS = 50
_MOST_LINES = 10_000  # of one order


@dataclass(frozen=True)
class Doubt:
    reason: str  # completes "The column ..."
    dispensable: bool = False  # whether the log is better off without the role than with this column
    grave: bool = False  # whether the file is refused if no other column is fit


EMPTY = Doubt("is mostly empty", dispensable=True)
NO_REPEATS = "has another value on every row"


def doubt_about(role: str, labels: dict[str, Labels], name: str) -> Doubt | None:
    column, groups = labels[role], labels.get("session") or labels.get("user")
    if role == "event":
        return _about_events(column, labels["item"], name)
    # Some types of event, such as a page view, have no item.
    concerned = _rows_about_items(labels)
    filled = int(np.count_nonzero(column.codes[concerned] != MISSING))
    if not filled or (2 * filled < len(column.codes[concerned]) and (role == "item" or column is groups)):
        return EMPTY
    few = len(column.ids) <= (5 if role == "item" else 1)
    if few and filled >= _SURE_SESSIONS and np.bincount(column.codes + 1)[1:].max() >= 0.8 * filled:
        return Doubt("has one value on nearly all rows")
    is_sure = groups is not None and len(groups.ids) >= _SURE_SESSIONS
    if role == "item" and groups is not None and _numbers_lines(column, groups, labels.get("title")):
        return Doubt("numbers the lines of each session", grave=is_sure or plain(name).endswith("no"))
    # In a short file, real items need not recur, but an id that only says "item" is as likely that of a line.
    must_recur = role == "session" or filled >= _SURE_ROWS or plain(name).startswith(("item", "line"))
    if role != "user" and must_recur and filled > 2 and len(column.ids) > 0.999 * filled:
        return Doubt(NO_REPEATS, grave=role == "item" and is_sure and filled >= 2 * _SURE_ROWS)
    return None


def _rows_about_items(labels: dict[str, Labels]) -> np.ndarray | slice:
    if "event" not in labels or labels["item"].codes.min() != MISSING or not len(labels["item"].ids):
        return slice(None)
    types = labels["event"].codes
    return np.isin(types, np.unique(types[labels["item"].codes != MISSING]))


def _about_events(types: Labels, items: Labels, name: str) -> Doubt | None:
    names = types.ids.to_pylist()
    if "interaction" in names:
        return Doubt("only tells interactions from other records")
    if plain(name) == "type" and len(names) > 1 and all(effect_of(each) == Effect.OTHER for each in names):
        return (
            None if _varies_by(items, types) or len(items.ids) == len(items.codes) else Doubt("describes items", True)
        )
    return None


def _numbers_lines(items: Labels, sessions: Labels, titles: Labels | None) -> bool:
    """Whether each session holds the first few of some numbers, once each, and no title goes with a number."""
    if not 1 < len(items.ids) <= _MOST_LINES or len(sessions.ids) < 2:
        return False
    if 2 * pc.match_substring_regex(items.ids, r"^\pN{1,9}(\.0+)?$").true_count < len(items.ids):
        return False
    numbers = read_numbers(items.ids)
    if np.fmin.reduce(numbers) not in (0, 1, 10, 100, 1000, 10000):
        return False
    # A stray row, such as one of units, must not hide the pattern.
    known = np.append(np.isfinite(numbers), False)[items.codes] & (sessions.codes != MISSING)
    highest, codes = np.zeros(len(sessions.ids), np.int64), sessions.codes[known]
    np.maximum.at(highest, codes, np.argsort(np.argsort(numbers))[items.codes[known]] + 1)
    lengths = np.bincount(codes, minlength=len(sessions.ids))
    counted = np.sum((highest == lengths) & (lengths > 0)) / max(np.count_nonzero(lengths), 1)
    if titles is not None and len(titles.ids):
        return bool(counted >= 0.5 and _varies_by(items, titles))
    # Where all sessions are alike, they may as well hold the same few items.
    return bool(counted >= 0.8 and (len(sessions.ids) < _SURE_SESSIONS or np.ptp(lengths) > 1))


def _varies_by(items: Labels, values: Labels) -> bool:
    """Whether an item's rows often differ in a value."""
    known = (items.codes != MISSING) & (values.codes != MISSING)
    last = np.zeros(len(items.ids), np.int32)
    last[items.codes[known]] = values.codes[known]
    return bool(10 * np.sum(last[items.codes[known]] != values.codes[known]) > known.sum())

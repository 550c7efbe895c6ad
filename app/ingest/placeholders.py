"""Ids that stand for nobody or nothing, such as the one that a shop gives to all its guests."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.interactions import MISSING, Labels
from whyrec.miners.arrays import Int64s

_NOTHING = ["NONE", "none", "(none)", "N/A", "n/a", "undefined", "UNKNOWN", "unknown", "(unknown)", "<null>"]
_NOTHING += ["00000000-0000-0000-0000-000000000000"]
_NOBODY = [
    spelled for word in ("guest", "anonymous", "unknown", "gast") for spelled in (word, word.title(), word.upper())
]
# These are ids like any other, unless they stand out.
_DOUBTFUL = ["NA", "None", "na", "n.a.", "Unknown", "nil", "null", "NULL", "nan", "NaN", "-", "--", "?", "-1", "-1.0"]
_ZEROS = ["0", "0.0"]
_GUEST = re.compile(r"guest|anonym|walk.?in|no.?(reply|e?mail|name|customer)|cash.?(sale|customer)|^\D*(0{3,}|9{4,})$")
_CROWD = 1000  # sessions, which no one customer has among ordinary ones
_NOTABLE = 50
_SAMPLE = 2**18


def placeholders(role: str, column: Labels, sessions: Labels | None) -> tuple[list[str], int | None]:
    """A column's placeholders, and the first row of an id that may be one more.

    A user is measured in `sessions`, if there are any, and everything else in rows.
    """
    sure = _among(column, _NOTHING + _NOBODY * (role != "item"))
    doubtful = _among(column, _DOUBTFUL + _ZEROS * (role != "item"))
    if not len(column.ids) or not (doubtful or role == "user"):
        return [column.ids[code].as_py() for code in sure], None
    counts = _counts(column, sessions)
    counts[sure] = 0
    busiest = int(counts.argmax())
    is_named = role == "user" and bool(_GUEST.search(column.ids[busiest].as_py().lower()))
    # So is a word among numbers, such as "Laufkunde", whatever its language.
    if role == "user" and sessions is not None and len(column.ids) > 20 and column.ids[busiest].as_py()[0].isalpha():
        is_named |= not re.search("[0-9]", column.ids[busiest].as_py()) and _all_numbered(column, [busiest, *sure])
    suspects = {*doubtful, *[busiest] * (role == "user")}
    found, notable = list(sure), None
    for code in suspects:
        name, count = column.ids[code].as_py(), int(counts[code])
        others = np.delete(counts, [*doubtful, code])
        next_most = int(others.max(initial=0))
        if name in _ZEROS and _among(column, ["1", "1.0"]):
            # Ids that are counted from 0 are often counted from the busiest.
            is_placeholder = count >= max(5 * next_most, 10 if sessions else _NOTABLE) and len(others) >= 5
        elif code in doubtful and name not in _ZEROS and _all_numbered(column, [*doubtful, *sure]):
            is_placeholder = count > next_most and count >= (3 if sessions else 10)
        elif code in doubtful or is_named:
            is_placeholder = count >= max(2 * next_most, 2 if sessions and name in _ZEROS else 10)
        else:
            owns = count >= 20 * next_most and count >= counts.sum() / 10 and len(others) >= 20
            is_placeholder = owns and sessions is not None and count >= _CROWD and len(others) >= 100
            if owns and not is_placeholder and count >= _NOTABLE:
                notable = int(np.argmax(column.codes == code))
        found += [code] * (is_placeholder and next_most > 0)
    return [column.ids[code].as_py() for code in sorted({*found})], notable


def _among(column: Labels, names: list[str]) -> list[int]:
    return np.flatnonzero(np.asarray(pc.is_in(column.ids, pa.array(names, column.ids.type)))).tolist()


def _counts(column: Labels, sessions: Labels | None) -> Int64s:
    codes = column.codes
    if sessions is not None:
        codes = np.full(len(sessions.ids) + 1, MISSING, np.int32)
        codes[sessions.codes] = column.codes
        codes = codes[:-1]
    # Only ids that stand far out matter, and a long file shows them in a sample.
    step = len(codes) // _SAMPLE + 1
    return np.bincount(codes[::step] + 1, minlength=len(column.ids) + 1)[1:] * step


def _all_numbered(column: Labels, apart: list[int]) -> bool:
    has_digits = np.asarray(pc.match_substring_regex(column.ids, "[0-9]"))
    return bool(np.delete(has_digits, apart).all())

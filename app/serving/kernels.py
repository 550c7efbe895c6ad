"""A list's JSON, written straight from its arrays. In Python this would take longer than all the rest of a request."""

import numpy as np

from whyrec.miners.arrays import Bools, Float32s, Int32s, Int64s, UInt8s, UInt32s, UInt64s, Whole
from whyrec.miners.kernels.jit import lean

_ITEM = b'{"item":'
_TITLE = b',"title":'
_SCORE = b',"score":'
_BY_RULE = b',"source":"rule","because":['
_POPULAR = b',"source":"popular","because":['
_RULE = b'{"rule":"'
_ANTECEDENT = b'","antecedent":['
_SUPPORT = b'],"support":'
_CONFIDENCE = b',"confidence":'
_CONTRIBUTION = b',"contribution":'
_REASON_END = b"},"
_ITEM_END = b"]},"
_HEX = b"0123456789abcdef"
_COMMA, _POINT, _MINUS, _ZERO, _EXPONENT = b",.-0e"

# Float32 spans 1e-45 to 3e38, and needs 6 to 9 digits.
_SMALLEST_POWER = -40
_POWERS = np.array([float(f"1e{power}") for power in range(_SMALLEST_POWER, 60)])

ITEM_BYTES = REASON_BYTES = 256  # enough for all but the ids and the title


@lean
def decimal(value: np.float32) -> tuple[int, int]:
    """The fewest digits that read back as this float32, and how many of them follow the point."""
    size = abs(np.float64(value))
    if not 0 < size < np.inf:
        return 0, 0
    places = 4 - int(np.floor(np.log10(size)))
    digits = 0
    for _ in range(5):
        places += 1
        scale = _POWERS[places - _SMALLEST_POWER]
        digits = int(size * scale + 0.5)
        if np.float32(digits / scale) == np.float32(size):
            break
    while places > 0 and digits % 10 == 0:
        digits, places = digits // 10, places - 1
    return -digits if value < 0 else digits, places


@lean
def _literal(out: UInt8s, at: Whole, text: bytes) -> Whole:
    for place in range(len(text)):
        out[np.uint64(at + place)] = text[place]
    return at + len(text)


@lean
def _text(out: UInt8s, at: Whole, texts: UInt8s, starts: Int64s, number: Whole) -> Whole:
    for place in range(starts[number], starts[number + 1]):
        out[np.uint64(at)] = texts[np.uint64(place)]
        at += 1
    return at


@lean
def _digits(out: UInt8s, at: Whole, digits: Whole, places: Whole) -> Whole:
    """A number that is not negative, with a point before its last `places` digits."""
    count, rest = 1, np.uint64(digits)
    while digits >= _POWERS[count - _SMALLEST_POWER]:
        count += 1
    end = at + max(count, places + 1) + (places > 0)
    for place in range(end - 1, at - 1, -1):
        if places > 0 and place == end - 1 - places:
            out[place] = _POINT
        else:
            out[place], rest = np.uint64(_ZERO) + rest % np.uint64(10), rest // np.uint64(10)
    return end


@lean
def _float(out: UInt8s, at: Whole, value: np.float32) -> Whole:
    digits, places = decimal(value)
    out[at] = _MINUS
    if places == 0:
        digits, places = digits * 10, 1
    at = _digits(out, at + (digits < 0), abs(digits), max(places, 0))
    if places > 0:
        return at
    out[at] = _EXPONENT
    return _digits(out, at + 1, -places, np.int64(0))


@lean
def write_list(
    out: UInt8s,
    texts: UInt8s,
    text_starts: Int64s,
    antecedents: Int32s,
    antecedent_supports: UInt32s,
    supports: UInt32s,
    items: Int32s,
    scores: Float32s,
    by_rule: Bools,
    reasons: Int32s,
    contributions: Float32s,
    rows: Int64s,
    ids: UInt64s,
    first: int,
    last: int,
) -> int:
    """Write these places of the first list, each followed by a comma. Returns the number of bytes.

    `texts` holds each item's id and then its title, as JSON. `rows` and `ids` run beside the flattened `reasons`.
    """
    at: Whole = np.int64(0)
    for rank in range(first, last):
        item = np.int64(items[0, rank])
        at = _text(out, _literal(out, at, _ITEM), texts, text_starts, 2 * item)
        at = _text(out, _literal(out, at, _TITLE), texts, text_starts, 2 * item + 1)
        at = _float(out, _literal(out, at, _SCORE), scores[0, rank])
        at = _literal(out, at, _BY_RULE if by_rule[0, rank] else _POPULAR)
        for place in range(reasons.shape[2]):
            rule, flat = reasons[0, rank, place], rank * reasons.shape[2] + place
            if rule < 0:
                break
            at = _literal(out, at, _RULE)
            for shift in range(44, -4, -4):
                out[at] = _HEX[(np.int64(ids[flat]) >> shift) & 15]
                at += 1
            at = _literal(out, at, _ANTECEDENT)
            for condition in antecedents[rows[flat]]:
                if condition >= 0:
                    at = _text(out, at, texts, text_starts, 2 * np.int64(condition)) + 1
                    out[at - 1] = _COMMA
            at = _literal(out, at - (out[at - 1] == _COMMA), _SUPPORT)
            at = _digits(out, at, np.int64(supports[rule]), np.int64(0))
            confidence = np.float32(supports[rule] / antecedent_supports[rows[flat]])
            at = _float(out, _literal(out, at, _CONFIDENCE), confidence)
            at = _float(out, _literal(out, at, _CONTRIBUTION), contributions[0, rank, place])
            at = _literal(out, at, _REASON_END)
        at = _literal(out, at - (out[at - 1] == _COMMA), _ITEM_END)
    return int(at)

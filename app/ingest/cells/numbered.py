"""Ids that are one prefix and digits, such as 17850 or sku-007, held as numbers.

Most ids are like this, and numbers take a third of the memory of text and a sixth of the time to encode.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from whyrec.interactions import MISSING, Labels

_MAX_DIGITS = 18
_POWERS = 10 ** np.arange(_MAX_DIGITS + 1)
_TABLE_SIZE = 2**25  # smaller keys are looked up in a table, and larger ones hashed


@dataclass(frozen=True)
class Numbered:
    prefix: str
    keys: NDArray[Any]  # the digits with a 1 before them, which keeps 007 apart from 7; 0 for an empty cell

    def __len__(self) -> int:
        return len(self.keys)

    def texts(self) -> pa.Array:
        digits = pc.if_else(self.keys == 0, None, self.keys).cast(pa.string())
        return pc.binary_replace_slice(digits, 0, 1, self.prefix)


def numbered(texts: pa.Array) -> Numbered | None:
    """None unless every id has the form."""
    lengths = pc.binary_length(texts).fill_null(0).to_numpy()
    if not lengths.any():
        return None
    filled = slice(None) if lengths.all() else lengths > 0
    digits = texts if isinstance(filled, slice) else texts.filter(filled)
    if prefix := digits[0].as_py().rstrip("0123456789"):
        if pc.starts_with(digits, prefix).false_count:
            return None
        digits = pc.binary_slice(digits.view(pa.binary()), len(prefix.encode()), 2**30).view(pa.string())
    widths = lengths[filled] - len(prefix.encode())
    if widths.min() == 0 or widths.max() > _MAX_DIGITS or not _only_digits(digits):
        return None
    kind = np.int32 if widths.max() < 10 else np.int64
    keys = np.zeros(len(texts), kind)
    keys[filled] = digits.cast(pa.from_numpy_dtype(kind)).to_numpy() + _POWERS.astype(kind).take(widths, mode="clip")
    return Numbered(prefix, keys)


def _only_digits(texts: pa.Array) -> bool:
    """One pass over the bytes, which is ten times as fast as a test of each text."""
    _, offsets, data = texts.buffers()
    begin, end = np.frombuffer(offsets, np.int32)[[texts.offset, texts.offset + len(texts)]]
    characters = np.frombuffer(data, np.uint8)[begin:end]
    return bool(characters.min() >= ord("0") and characters.max() <= ord("9"))


def encode(parts: list[Numbered]) -> Labels:
    """The same as `Labels.encode` of their texts. The parts have one prefix."""
    slots = [part.keys for part in parts]
    size = max(int(keys.max()) for keys in slots) + 1
    if size <= min(_TABLE_SIZE, 16 * sum(map(len, slots))):
        occurs = np.zeros(size, np.bool_)
        for keys in slots:
            occurs[keys] = True
        distinct = used = np.flatnonzero(occurs)
    else:
        hashed = pa.chunked_array(slots, pa.int64()).dictionary_encode()
        slots = [chunk.indices.to_numpy() for chunk in hashed.chunks]
        size = len(hashed.chunk(0).dictionary)
        used = np.argsort(hashed.chunk(0).dictionary.to_numpy())
        distinct = hashed.chunk(0).dictionary.to_numpy()[used]
    code_of = np.zeros(size, np.int32)
    code_of[used] = MISSING
    used, distinct = used[distinct > 0], distinct[distinct > 0]
    # Text order: pad the digits with zeros on the right. Of those that then tie, the shorter comes first already.
    widths = np.searchsorted(_POWERS, distinct, "right") - 1
    by_text = np.argsort(distinct * _POWERS[_MAX_DIGITS - widths], kind="stable")
    code_of[used[by_text]] = np.arange(len(used))
    codes = np.empty(sum(map(len, slots)), np.int32)
    for keys, end in zip(slots, np.cumsum([len(keys) for keys in slots]), strict=True):
        code_of.take(keys, out=codes[end - len(keys) : end], mode="wrap")  # "raise" would copy the output
    return Labels(codes, Numbered(parts[0].prefix, distinct[by_text]).texts().cast(pa.large_string()))

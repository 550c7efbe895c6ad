"""Numbers as programs write them, and as people and spreadsheets do."""

import re
import unicodedata
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from whyrec.ingest.typed import decoded

UNREADABLE = np.inf
_PLAIN = r"^-?[0-9]+(\.[0-9]+)?$"
_ABSENT = {"", "-", "?", "na", "n/a", "#n/a", "nan", "nat", "<na>", "null", "none", "\\n"}
_SPELLED = re.compile(r"([-+(]?) ?([0-9.,][0-9.,' ]*?(?:e[-+]?[0-9]+)?)([-)]?)(?: ?[^\W\d]+\.?)?")
_GROUPED = re.compile(r"[0-9]{1,3}([.,' ])[0-9]{3}(?=[.,' ])(\1[0-9]{3})*([.,][0-9]+)?|[0-9]{1,3}([' ])[0-9]{3}")


def read_numbers(cells: pa.Array) -> NDArray[np.float64]:
    """NaN where a cell is empty, and infinite where it holds something else than a number."""
    cells = decoded(cells)
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        cells[:8].cast(pa.float64(), safe=False)  # a cast that fails is slow
        return np.asarray(cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    texts = cells.cast(pa.string()).fill_null("")
    plain = pc.match_substring_regex(texts, _PLAIN)
    numbers = np.array(pc.if_else(plain, texts, None).cast(pa.float64()).to_numpy(zero_copy_only=False))
    others = texts.filter(pc.invert(plain)).dictionary_encode()
    spelled = np.array([_number(text) for text in others.dictionary.to_pylist()], np.float64)
    numbers[~np.asarray(plain)] = spelled[others.indices.to_numpy()]
    return numbers


def _number(text: str) -> float:
    """Reads 4,5 and 1.234,5 and (3) and 3- and 4 stars. A lone comma or point is the decimal one."""
    text = unicodedata.normalize("NFKC", text[:100]).strip().casefold().replace("\N{MINUS SIGN}", "-")
    if text in _ABSENT:
        return np.nan
    if not (match := _SPELLED.fullmatch(text)):
        return UNREADABLE
    before, digits, after = match.groups()
    if grouped := _GROUPED.fullmatch(digits):
        digits = digits.replace(grouped[1] or grouped[4], "")
    try:
        return float(digits.replace(",", ".")) * (-1 if before in ("-", "(") or after == "-" else 1)
    except ValueError:
        return UNREADABLE

"""Ids and other text. Each distinct value is tidied and checked once."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.ingest import formulas
from whyrec.ingest.cells.numbered import Numbered, encode, numbered
from whyrec.ingest.limits import MAX_ID_LENGTH, MAX_TITLE_LENGTH
from whyrec.ingest.typed import decoded
from whyrec.interactions import MISSING, Labels
from whyrec.miners.arrays import Bools, Int32s

# What databases, data frames and spreadsheets write where there is no value. "NA" and "None" are ids.
NULLS = ["nan", "NaN", "null", "NULL", "\\N", "<NA>", "#N/A", "#VALUE!", "#REF!", "#NAME?", "#DIV/0!", "#NULL!"]
_NOT_SET = "(not set)"  # Google Analytics' word, in every format
_CONTROLS = re.compile(r"(\x1b\[[0-9;]*m|[\x00-\x1f\x7f-\xa0])+")
_PROBE = 1024  # rows
_PADDING = " \t\r\n\0\xa0\u3000\ufeff"


def as_text(cells: pa.Array) -> pa.Array:
    """A whole number means its digits, whatever its type."""
    cells = decoded(cells)
    if not pa.types.is_floating(cells.type):
        return cells.cast(pa.string())
    numbers = cells.cast(pa.float64())
    whole = pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), 2.0**53))
    digits = pc.if_else(whole, numbers, None).cast(pa.int64()).cast(pa.string())
    return pc.if_else(pc.is_nan(numbers), None, pc.coalesce(digits, cells.cast(pa.string())))


def tidy(texts: pa.Array, typed: bool) -> pa.Array:
    """Without padding, and null where there is no value. Formats without types have spellings of their own."""
    texts = pc.utf8_trim(texts, _PADDING)
    if not typed:
        texts = formulas.restore(texts)
    absent = pc.is_in(texts, pa.array(["", _NOT_SET, *([] if typed else NULLS)], texts.type))
    return pc.if_else(absent, None, texts) if absent.true_count else texts


def title(text: str, length: int = MAX_TITLE_LENGTH) -> str:
    """One line, without the control characters that a terminal would obey or a database refuse."""
    return _CONTROLS.sub(" ", unicodedata.normalize("NFC", text[:length])).strip()


@dataclass(frozen=True)
class Compact:
    """A part of a column of labels, for `read_labels`."""

    values: Numbered | pa.Array
    rows: Int32s | None = None  # each row's place among the values, if they are fewer than the rows


def compact(cells: pa.Array) -> Compact:
    """A dictionary's values, and a value that fills a run of rows as a session's id does, are worked on once."""
    rows = None
    if isinstance(cells, pa.DictionaryArray):
        used = pc.dictionary_encode(cells.indices, null_encoding="encode")
        cells, rows = cells.dictionary.take(used.dictionary), used.indices.to_numpy()
    elif len(cells) > _PROBE and not pa.types.is_null(cells.type) and _changes(cells[:_PROBE]).mean() < 0.5:
        changes = _changes(cells)
        cells, rows = cells.filter(changes), np.cumsum(changes, dtype=np.int32) - np.int32(1)
    texts = as_text(cells)
    return Compact(numbered(texts) or texts, rows)


def _changes(cells: pa.Array) -> Bools:
    return np.append(True, np.asarray(pc.not_equal(cells[1:], cells[:-1]).fill_null(True)))


def read_labels(parts: list[Compact], typed: bool) -> Labels:
    values = [part.values for part in parts]
    if all(isinstance(each, Numbered) and each.prefix == values[0].prefix for each in values):
        labels = encode(values)
    else:
        texts = [each.texts() if isinstance(each, Numbered) else each for each in values]
        labels = Labels.encode(pa.chunked_array(texts, pa.string()))
    labels = renamed(labels, tidy(labels.ids, typed))
    if all(part.rows is None for part in parts):
        return labels
    pieces = zip(parts, np.split(labels.codes, np.cumsum([len(each) for each in values[:-1]], dtype=int)), strict=True)
    return Labels(np.concatenate([own if part.rows is None else own[part.rows] for part, own in pieces]), labels.ids)


def renamed(labels: Labels, ids: pa.Array) -> Labels:
    """With these ids in place of its own. They may coincide, or be null."""
    return labels if ids.equals(labels.ids) else relabelled(labels.codes, ids)


def relabelled(codes: Int32s, ids: pa.Array) -> Labels:
    new = Labels.encode(ids)
    return Labels(np.append(new.codes, np.int32(MISSING))[codes], new.ids)


def rows_with(labels: Labels, ids: pa.Array) -> Bools | None:
    """The rows whose id is marked in `ids`; None if no id is."""
    return np.append(np.asarray(ids), False)[labels.codes] if ids.true_count else None


def flaws(ids: pa.Array) -> dict[str, pa.Array]:
    """For each way in which an id can be unusable, the ids that are."""
    return {
        f"of over {MAX_ID_LENGTH} characters": pc.greater(pc.utf8_length(ids), MAX_ID_LENGTH),
        "that holds a line break or NUL": _matching(ids, r"[\r\n\x00]", b"\r\n\0"),
        "that was rounded, like 1.23E+15": _matching(ids, r"^[0-9][.,][0-9]+[eE]\+[0-9][0-9]$", b"+"),
    }


def _matching(ids: pa.Array, pattern: str, signs: bytes) -> pa.Array:
    """A match holds one of these bytes, and looking for them is far quicker than the pattern."""
    data = bytes(ids.buffers()[2] or b"")
    return pc.match_substring_regex(ids, pattern) if any(sign in data for sign in signs) else pa.repeat(False, len(ids))


def with_plain_spaces(labels: Labels) -> Labels:
    """Pasted text brings non-breaking spaces. An id keeps them unless the column also has it with plain ones."""
    if not _matching(labels.ids, "\xa0", b"\xa0").true_count:
        return labels
    spaced = pc.replace_substring(labels.ids, "\xa0", " ")
    return renamed(labels, pc.if_else(pc.is_in(spaced, labels.ids), spaced, labels.ids))


def without_points(labels: Labels) -> Labels:
    """A data frame saves a column of whole numbers as 17850.0 when one of them is missing."""
    for ids in (labels.ids[:1], labels.ids):
        if not len(ids) or pc.match_substring_regex(ids, r"^-?[0-9]+\.0+$").false_count:
            return labels
    return renamed(labels, pc.replace_substring_regex(labels.ids, r"\.0+$", ""))

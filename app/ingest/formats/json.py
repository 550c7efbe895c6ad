"""JSON Lines and JSON arrays. Arrow parses blocks of regular lines. `json` parses the rest, and keeps long numbers."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from whyrec.errors import InputError, TooLarge
from whyrec.ingest.formats.text import Text, TextBlock, check_utf8
from whyrec.ingest.limits import MAX_COLUMNS, MAX_DOCUMENT_BYTES
from whyrec.ingest.table import HEAD_ROWS, PART_ROWS, Layout, Part, RowBatch
from whyrec.ingest.threads import in_order
from whyrec.ingest.typed import DEPTH, flattened, head_of, is_list
from whyrec.ingest.vocabulary import plain

_REMARKS = re.compile(rb"(\s*(//|#|```).*\n)*\s*")
_OPENING = re.compile(rb'\{\s*["}]|\[\s*([\[\]{"]|[0-9]+\s*[,\]])')
_SURROGATE = re.compile("[\ud800-\udfff]")
_EXACT = 2**53  # larger whole numbers lose digits as floats
_INVALID = object()

Record = dict[str, Any]  # a column's name -> a value, or a list of values


class JsonTable:
    """A nested key is the column `user.id`. Keys that differ only in spelling are one column."""

    typed = True

    def __init__(self, text: Text) -> None:
        self._text = text
        self._array = None if _has_record_lines(_past_remarks(text)) else _array_records(text)
        self.format = text.described("JSON Lines" if self._array is None else "JSON")
        self._schema, first = None, (self._array or [])[:HEAD_ROWS]
        if self._array is None:
            values = [_parsed(line) for line in text.start.split(b"\n")[: 5 * HEAD_ROWS]]
            values = [value for value in values if value is not _INVALID]
            with suppress(pa.ArrowException, ValueError, TypeError, OverflowError):
                self._schema = pa.schema(pa.infer_type(values)) if values and isinstance(values[0], dict) else None
            first = [_record(value) for value in values[:HEAD_ROWS]]
        # Every record is looked at, as a key may be absent from any number of the first ones.
        names = _names(self._array or first)
        if self._array is None:
            for found, _ in in_order((partial(self._unexpected_names, block), None) for block in text.blocks()):
                names = _names([names, found])
        self._spellings: dict[str, list[str]] = {}
        for name in names:
            self._spellings.setdefault(plain(name), []).append(name)
        self.head = head_of([(own[0], _column(first, own)) for own in self._spellings.values()])

    def parts(self, layout: Layout) -> Iterator[tuple[Part, float]]:
        names = {role: self._spellings[plain(self.head[0][place])] for role, place in layout.places.items()}
        if self._array is None:
            yield from ((partial(self._lines, block, names), block.share) for block in self._text.blocks())
            return
        for begin in range(0, len(self._array), PART_ROWS):
            records = self._array[begin : begin + PART_ROWS]
            cells = {role: _column(records, own) for role, own in names.items()}
            end = begin + len(records)
            yield partial(RowBatch, cells, range(begin + 1, end + 1)), end / len(self._array)

    def _unexpected_names(self, block: TextBlock) -> Record:
        if (table := self._regular(block, "error")) is not None:
            return dict.fromkeys(name for key in table.column_names for name, _ in flattened(key, table[key][:0]))
        return _names([_record(_parsed(line)) for line in block.data.split(b"\n")])

    def _regular(self, block: TextBlock, unexpected: str, wanted: set[str] | None = None) -> pa.Table | None:
        """The block's records, if each line holds one, with the keys and types of the file's first lines."""
        if self._schema is not None:
            fields = [key for key in self._schema if wanted is None or any(n.startswith(key.name) for n in wanted)]
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                table = arrow_json.read_json(
                    pa.BufferReader(block.data),
                    arrow_json.ReadOptions(use_threads=False, block_size=len(block.data) + 1),
                    arrow_json.ParseOptions(pa.schema(fields), unexpected_field_behavior=unexpected),
                )
                return table if len(table) == len(block.lines) else None
        return None

    def _lines(self, block: TextBlock, names: dict[str, list[str]]) -> RowBatch:
        if (table := self._regular(block, "ignore", {own[0] for own in names.values()})) is not None:
            flat = {name: cells for key in table.column_names for name, cells in flattened(key, table[key])}
            if all(len(own) == 1 and own[0] in flat and _is_exact(flat[own[0]]) for own in names.values()):
                return RowBatch({role: flat[own[0]] for role, own in names.items()}, block.lines)
        filled = {
            at: line for at, line in enumerate(block.data.split(b"\n"), block.lines.start) if line.strip(b" \t\r,")
        }
        values, lines = [*map(_parsed, filled.values())], np.array(list(filled), np.int64)
        valid = np.array([value is not _INVALID for value in values], np.bool_)
        records = [*map(_record, compress(values, valid))]
        cells = {role: _column(records, own) for role, own in names.items()}
        return RowBatch(cells, lines[valid], [("invalid JSON", line) for line in lines[~valid].tolist()])


def is_json(text: Text) -> bool:
    return bool(_OPENING.match(_past_remarks(text)))


def _past_remarks(text: Text) -> bytes:
    return _REMARKS.sub(b"", text.start, count=1)


def _has_record_lines(start: bytes) -> bool:
    """Whether records begin their lines, as the first line does. A document indents or wraps them."""
    first, *others = [line.rstrip(b", \t\r") for line in start.strip().split(b"\n", 50)[:50] if line.strip()]
    ends = first[:1] + (b"}" if first[:1] == b"{" else b"]")
    if first.endswith((b"[", b"{")) or first.replace(b" ", b"").startswith((b"[{", b"[[")):
        return False
    return any(line[:1] + line[-1:] == ends for line in others) or (bool(others) and first.endswith(ends[1:]))


def _array_records(text: Text) -> list[Record]:
    """The elements of an array, which an object may wrap; any other object is one record."""
    if text.size >= MAX_DOCUMENT_BYTES:
        raise TooLarge(f"A JSON array may hold {MAX_DOCUMENT_BYTES // 2**30} GiB. Save the data as JSON Lines.")
    check_utf8(data := text.rewound().read(), 1)
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The file is not valid JSON. {error}.") from None
    if isinstance(document, dict):
        arrays = [each for each in document.values() if isinstance(each, list) and each and isinstance(each[0], dict)]
        return [*map(_record, max(arrays, key=len, default=[document]))]
    return [*map(_record, document if document and isinstance(document[0], dict | list) else [document])]


def _parsed(line: bytes) -> Any:
    try:
        return json.loads(line.strip(b" \t\r,").decode())
    except (ValueError, RecursionError):
        return _INVALID


def _record(value: Any, name: str = "", in_list: bool = False) -> Record:
    """An element that lacks a key keeps its place, so that the lists of an order's lines stay side by side."""
    if isinstance(value, dict):
        if not name and not {dict, list} & {*map(type, value.values())}:
            return value
        record: Record = {}
        for key, inner in value.items() if name.count(".") < DEPTH else ():
            record |= _record(inner, f"{name}.{key}" if name else key, in_list)
        return record
    if isinstance(value, list):
        elements = [] if in_list else [_record(element, name, True) for element in value]
        return {key or "items": [element.get(key) for element in elements] for key in _names(elements)}
    return {name: value} if name or in_list else {}


def _names(records: list[Record]) -> Record:
    names: Record = {}
    for record in records:
        if not record.keys() <= names.keys():
            names |= {name: None for name in record if name.isprintable()}
            if len(names) > MAX_COLUMNS:
                raise TooLarge(f"The records have over {MAX_COLUMNS:,} different keys, the limit.")
    return names


def _column(records: list[Record], spellings: list[str]) -> pa.Array:
    """A list for each record, if any of them has one."""
    values = [record.get(spellings[0]) for record in records]
    for name in spellings[1:]:
        values = [record.get(name) if value is None else value for record, value in zip(records, values, strict=True)]
    if list not in map(type, values):
        return _array(values)
    lists = [value if isinstance(value, list) else [value] * (value is not None) for value in values]
    ends = np.cumsum([0, *map(len, lists)], dtype=np.int32)
    absent = pa.array([value is None for value in values], pa.bool_())
    return pa.ListArray.from_arrays(ends, _array([value for each in lists for value in each]), mask=absent)


def _array(values: list[Any]) -> pa.Array:
    """Values of several types become text. As an id, the number 7.0 means 7 and the number NaN none."""
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        if _is_exact(cells := pa.array(values)):
            return cells
    whole = (int(value) if isinstance(value, float) and value.is_integer() else value for value in values)
    texts = [None if value is None or value != value else _SURROGATE.sub("?", str(value)) for value in whole]
    return pa.array(texts, pa.string())


def _is_exact(cells: pa.Array) -> bool:
    cells = cells.flatten() if is_list(cells) else cells
    return not pa.types.is_floating(cells.type) or (pc.max(pc.abs(cells)).as_py() or 0) < _EXACT

"""JSON Lines and JSON arrays. Values are read as text, so that a number keeps its digits."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.errors import InputError, TooLarge
from whyrec.ingest import sql
from whyrec.ingest.formats.text import Text, check_utf8
from whyrec.ingest.limits import MAX_COLUMNS, MAX_DOCUMENT_BYTES, MAX_JSON_CONTAINERS
from whyrec.ingest.table import HEAD_ROWS, PART_ROWS, Batch, Layout, Part
from whyrec.ingest.threads import in_order
from whyrec.ingest.typed import head_of
from whyrec.ingest.vocabulary import plain
from whyrec.miners.arrays import Int64s

_EACH = "[*]"
_DEPTH = 4
_NUMBERS = ("time", "rating", "quantity")
_STRUCTURE = "CASE WHEN json_valid(value) THEN json_structure(value)::VARCHAR END"
_REMARKS = re.compile(rb"(\s*(//|#|```).*\n)*\s*")
_OPENING = re.compile(rb'\{\s*["}]|\[\s*([\[\]{"]|[0-9]+\s*[,\]])')


class JsonTable:
    """A nested key is the column `user.id`. Keys that differ only in spelling are one column."""

    typed = True

    def __init__(self, text: Text) -> None:
        self._text = text
        self._array = None if _has_record_lines(_past_remarks(text)) else _array_records(text)
        self.format = text.described("JSON Lines" if self._array is None else "JSON")
        # Every record is looked at, as a key may be absent from any number of the first ones.
        columns: dict[str, tuple[str, dict[str, None]]] = {}
        for found, _ in in_order((partial(sql.compute, _STRUCTURE, records), None) for records, _, _ in self._slices()):
            for shape in found.drop_null().unique().to_pylist():
                if shape.count("{") + shape.count("[") > MAX_JSON_CONTAINERS:
                    raise TooLarge(f"A record has over {MAX_JSON_CONTAINERS} kinds of objects and lists, the limit.")
                for name, path in _leaves(json.loads(shape), (), "$"):
                    columns.setdefault(plain(name), (name, {}))[1][path] = None
            if len(columns) > MAX_COLUMNS:
                raise TooLarge(f"The records have over {MAX_COLUMNS:,} different keys, the limit.")
        self.head = [[name for name, _ in columns.values()]]
        self._paths = [list(paths) for _, paths in columns.values()]
        if columns:
            records, lines, _ = next(self._slices())
            row = _row({str(place): paths for place, paths in enumerate(self._paths)})
            self.head = head_of(
                list(zip(self.head[0], _batch(records[:HEAD_ROWS], lines[:HEAD_ROWS], row).cells.values(), strict=True))
            )

    def parts(self, layout: Layout) -> Iterator[tuple[Part, float]]:
        row = _row({role: self._paths[place] for role, place in layout.places.items()})
        for records, lines, share in self._slices():
            yield partial(_batch, records, lines, row), share

    def _slices(self) -> Iterator[tuple[pa.Array, Int64s, float]]:
        if self._array is not None:
            for begin in range(0, len(self._array), PART_ROWS):
                records = self._array[begin : begin + PART_ROWS]
                yield records, np.arange(len(records)) + begin + 1, (begin + len(records)) / len(self._array)
            return
        for block in self._text.blocks():
            lines = pc.split_pattern(pa.array([block.data], pa.string()), "\n").flatten()
            records = pc.ascii_trim(lines, " \t\r,")
            filled = np.flatnonzero(pc.binary_length(records))
            yield records.take(filled), filled + block.lines.start, block.share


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


def _array_records(text: Text) -> pa.Array:
    """The elements of an array, which an object may wrap; any other object is one record."""
    import duckdb

    if text.size >= MAX_DOCUMENT_BYTES:
        raise TooLarge(f"A JSON array may hold {MAX_DOCUMENT_BYTES // 2**30} GiB. Save the data as JSON Lines.")
    data = text.rewound().read()
    check_utf8(data, 1)
    document = pa.array([data], pa.large_string())
    try:
        if data.lstrip()[:1] == b"[":
            records = _inside(document, "$[*]")
            return records if records[:1].to_pylist() and records[0].as_py()[0] in "[{" else document
        members = _inside(document, "$.*")
        arrays = members.filter(pc.starts_with(members, "[{"))
        if not len(arrays):
            return document
        longest = arrays.take([np.argmax(pc.binary_length(arrays))])
        return _inside(longest, "$[*]")
    except duckdb.InvalidInputException as error:
        cause = str(error).removeprefix("Invalid Input Error: ").split("Input:")[0].strip()
        raise InputError(f"The file is not valid JSON. {cause}") from None


def _inside(document: pa.Array, path: str) -> pa.Array:
    return sql.compute(f"json_extract(value, '{path}')::VARCHAR[]", document).flatten()


def _leaves(shape: Any, keys: tuple[str, ...], path: str) -> Iterator[tuple[str, str]]:
    """The name and JSONPath of each value, or list of values, in a record's structure."""
    if isinstance(shape, dict):
        for key, inner in shape.items():
            if key and key.isprintable() and not {'"', "\\", "*"} & set(key) and len(keys) < _DEPTH:
                yield from _leaves(inner, (*keys, key), f'{path}."{key}"')
    elif isinstance(shape, list):
        if _EACH not in path:
            yield from _leaves(shape[0], keys, path + _EACH)
    elif path != "$" and shape != "NULL":
        yield ".".join(keys) or "items", path


def _row(paths: dict[str, list[str]]) -> str:
    """SQL for a record's cells, or null if it is invalid. Each JSON function parses anew, so one fetches all values."""
    single = [path for own in paths.values() for path in own if _EACH not in path] or ["$"]
    texts = {path: f"texts[{place}]" for place, path in enumerate(single, 1)}
    fields = ", ".join(f'"{role}" := {_cell(role, own, texts)}' for role, own in paths.items())
    fetched = f"json_extract_string(value, [{', '.join(map(sql.literal, single))}])"
    return f"CASE WHEN json_valid(value) THEN list_transform([{fetched}], lambda texts: struct_pack({fields}))[1] END"


def _cell(role: str, paths: list[str], texts: dict[str, str]) -> str:
    """SQL for a column's value: a list if any record has a list there."""
    values = [_value(role, texts[path], "value", path) for path in paths if _EACH not in path]
    lists = [_list(role, *path.split(_EACH, 1)) for path in paths if _EACH in path]
    if lists:
        values = [f"list_filter([{value}], lambda text: text <> '[]')" for value in values]
    return f"coalesce({', '.join(lists + values)})"


def _list(role: str, outer: str, inner: str) -> str:
    """An element that lacks the key keeps its place, so that the lists of an order's lines stay side by side."""
    value = _value(role, f"json_extract_string(element, {sql.literal('$' + inner)})", "element", "$" + inner)
    return f"nullif(list_transform(json_extract(value, {sql.literal(outer + _EACH)}), lambda element: {value}), [])"


def _value(role: str, text: str, document: str, path: str) -> str:
    """As an id, the number 7.0 means 7 and the number NaN none, while the texts "7.0" and "NaN" are kept."""
    if role in _NUMBERS:
        return text
    is_number = f"json_type({document}, {sql.literal(path)}) = 'DOUBLE'"
    tidied = f"CASE WHEN NOT {is_number} THEN {text} WHEN {text} <> 'NaN' THEN ({text})[:-3] END"
    return f"CASE WHEN ends_with({text}, '.0') OR {text} = 'NaN' THEN {tidied} ELSE {text} END"


def _batch(records: pa.Array, lines: Int64s, row: str) -> Batch:
    rows = sql.compute(row, records)
    valid = np.asarray(rows.is_valid())
    rows = rows.filter(valid)
    cells = {field.name: rows.field(field.name) for field in rows.type}
    return Batch(cells, lines[valid], [("invalid JSON", line) for line in lines[~valid].tolist()])

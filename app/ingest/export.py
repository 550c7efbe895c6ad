"""Tables out: CSV, JSON Lines or Parquet, by the file's extension."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from io import BytesIO
from pathlib import Path
from secrets import token_hex
from typing import TypeAlias

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from whyrec.errors import InputError
from whyrec.ingest import formulas
from whyrec.ingest.threads import in_order
from whyrec.ingest.typed import is_list, relisted

Rows: TypeAlias = pa.Table | pa.RecordBatchReader
_BATCH_ROWS = 2**18


def check_output(path: Path) -> None:
    """Refuse a path that cannot be written, before the work that would fill it."""
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"Cannot tell a format from the name {path.name!r}: end it in .csv, .jsonl or .parquet.")
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: the folder {path.parent} is read-only.")


def write_table(rows: Rows, path: Path) -> None:
    """The file appears whole or not at all."""
    check_output(path)
    unfinished = path.absolute().with_name(f".whyrec-{token_hex(8)}.part")
    try:
        with unfinished.open("wb") as file:
            file.writelines(chunks(rows, path.suffix))
        unfinished.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        unfinished.unlink(missing_ok=True)


def chunks(rows: Rows, suffix: str) -> Iterator[bytes]:
    """A file with this extension, in pieces."""
    return _FORMATS[suffix.lower()](rows)


def csv_chunks(rows: Rows) -> Iterator[bytes]:
    """UTF-8 CSV in pieces. Lists and records become JSON, and no text becomes a formula."""
    reader = _reader(rows)
    names = formulas.disarm(pa.array(reader.schema.names, pa.string())).to_pylist()
    plain = all(name.isidentifier() for name in names)
    yield f"{','.join(names)}\n".encode() if plain else _csv_lines([pa.array([name]) for name in names])
    yield from _encoded(reader, lambda batch: _csv_lines([_cells(column) for column in batch.columns]))


def _encoded(rows: Rows, encode: Callable[[pa.RecordBatch], bytes]) -> Iterator[bytes]:
    """Other threads encode. The reader runs on this one, so that its errors reach the caller as they are."""
    for chunk, _ in in_order((partial(encode, batch), None) for batch in _reader(rows)):
        yield chunk


def _reader(rows: Rows) -> pa.RecordBatchReader:
    return rows.to_reader(_BATCH_ROWS) if isinstance(rows, pa.Table) else rows


def _csv_lines(columns: list[pa.Array]) -> bytes:
    sink = pa.BufferOutputStream()
    batch = pa.record_batch(columns, names=[""] * len(columns))
    csv.write_csv(batch, sink, csv.WriteOptions(include_header=False, batch_size=8192))
    return bytes(sink.getvalue())


def _cells(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        if len(column.dictionary) < len(column):
            return _cells(column.dictionary).take(column.indices)
        return _cells(column.dictionary_decode())
    if pa.types.is_nested(column.type):
        return pc.if_else(column.is_valid(), _as_json(column), None)
    if column.type in (pa.string(), pa.large_string(), pa.string_view()):
        return formulas.disarm(column.cast(pa.string()))
    return column


def _json_lines(batch: pa.RecordBatch) -> bytes:
    lines = _joined(_as_json(batch.to_struct_array()), "\n")
    return bytes(pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer().to_pybytes())


def _as_json(values: pa.Array) -> pa.Array:
    """Each value as JSON text. What Arrow's kernels cannot write, such as a text that needs escapes, orjson does."""
    kind = values.type
    if pa.types.is_dictionary(kind):
        few = len(values.dictionary) < len(values)
        texts = _as_json(values.dictionary).take(values.indices) if few else _as_json(values.dictionary_decode())
    elif pa.types.is_struct(kind) and len(kind):
        keys = [f"{',' if at else '{'}{orjson.dumps(field.name).decode()}:" for at, field in enumerate(kind)]
        pieces = [piece for key, inner in zip(keys, values.flatten(), strict=True) for piece in (key, _as_json(inner))]
        texts = pc.if_else(values.is_valid(), _joined(*pieces, "}"), None)
    elif is_list(values) and not pa.types.is_map(kind):
        lists = relisted(values, _as_json(values.flatten()))
        texts = pc.if_else(values.is_valid(), _joined("[", pc.binary_join(lists, ","), "]"), None)
    elif pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        texts = values.cast(pa.string())
    elif pa.types.is_floating(kind):
        texts = pc.if_else(pc.is_finite(values), values, None).cast(pa.string())
        texts = pc.if_else(pc.ascii_is_decimal(pc.ascii_ltrim(texts, "-")), _joined(texts, ".0"), texts)
    elif kind in (pa.string(), pa.large_string()) and not _needs_escapes(values):
        texts = _joined('"', values.cast(pa.string()), '"')
    else:
        texts = pa.array([orjson.dumps(value, default=str) for value in values.to_pylist()], pa.string())
    return texts.fill_null("null")


def _needs_escapes(texts: pa.Array) -> bool:
    data = np.frombuffer(pa.concat_arrays([texts]).buffers()[2] or b"", np.uint8)
    return bool(((data < ord(" ")) | (data == ord('"')) | (data == ord("\\"))).any())


def _joined(*pieces: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*pieces, "")


def _parquet_chunks(rows: Rows) -> Iterator[bytes]:
    from pyarrow.parquet import ParquetWriter

    def written() -> bytes:
        chunk = sink.getvalue()
        sink.truncate(sink.seek(0))
        return chunk

    sink, reader = BytesIO(), _reader(rows)
    # Dictionaries and statistics inside lists take most of the time and save little.
    flat = [field.name for field in reader.schema if not pa.types.is_nested(field.type)]
    writer = ParquetWriter(sink, reader.schema, use_dictionary=flat, write_statistics=flat)
    with writer, ThreadPoolExecutor(1) as beside:
        writing = beside.submit(lambda: None)
        for batch in reader:
            writing.result()
            chunk, writing = written(), beside.submit(writer.write_batch, batch)
            yield chunk
        writing.result()
    yield written()


_FORMATS: dict[str, Callable[[Rows], Iterator[bytes]]] = {
    ".csv": csv_chunks,
    ".jsonl": partial(_encoded, encode=_json_lines),
    ".ndjson": partial(_encoded, encode=_json_lines),
    ".parquet": _parquet_chunks,
}

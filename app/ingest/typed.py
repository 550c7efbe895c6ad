"""Columns that come with types, as those of Parquet, JSON and data frames do."""

import json
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from whyrec.errors import TooLarge
from whyrec.ingest.limits import MAX_DECODED_BYTES

DEPTH = 3  # records within a column


def is_list(cells: pa.Array) -> bool:
    return isinstance(cells, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray)


def decoded(cells: pa.Array) -> pa.Array:
    if not isinstance(cells, pa.DictionaryArray):
        return cells
    if decoded_size(cells) > MAX_DECODED_BYTES:
        raise TooLarge(f"A repeated cell comes to over {MAX_DECODED_BYTES // 2**30} GiB, the limit.")
    return cells.dictionary_decode()


def decoded_size(cells: pa.Array) -> int:
    """The bytes that a flat column takes with each repeat of a text written out."""
    if is_list(cells):
        return decoded_size(cells.flatten())
    if isinstance(cells, pa.DictionaryArray) and not pa.types.is_primitive(cells.type.value_type):
        return int(pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0)
    return int(cells.nbytes)


def relisted(lists: pa.Array, values: pa.Array) -> pa.Array:
    """Lists of the same lengths, with other values."""
    ends = pc.cumulative_sum(pc.list_value_length(lists).fill_null(0).cast(pa.int32()))
    return pa.ListArray.from_arrays(pa.concat_arrays([pa.array([0], pa.int32()), ends]), values)


def flattened(name: str, cells: pa.Array | pa.ChunkedArray) -> Iterator[tuple[str, pa.Array]]:
    """A record's key is the column `user.id`, and a list of records is a list for each key."""
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    if isinstance(cells, pa.StructArray):
        if name.count(".") < DEPTH:
            for field, inner in zip(cells.type, cells.flatten(), strict=True):
                yield from flattened(f"{name}.{field.name}" if name else field.name, inner)
    elif is_list(cells) and pa.types.is_struct(cells.type.value_type):
        for key, inner in flattened(name, cells.flatten()):
            if not is_list(inner):
                yield key, relisted(cells, inner)
    elif isinstance(cells.type, pa.UuidType):
        yield name, pa.array([value and str(value) for value in cells.to_pylist()], pa.string())
    elif isinstance(cells, pa.DictionaryArray) and pa.types.is_string_view(cells.type.value_type):
        yield name, pa.DictionaryArray.from_arrays(cells.indices, cells.dictionary.cast(pa.string()))
    else:
        yield name, cells.cast(pa.large_string()) if pa.types.is_string_view(cells.type) else cells


def head_of(columns: list[tuple[str, pa.Array]]) -> list[list[str]]:
    """The names, and then the rows as text."""
    rows = zip(*(_texts(cells) for _, cells in columns), strict=True)
    return [[name for name, _ in columns], *map(list, rows)]


def _texts(cells: pa.Array) -> list[str]:
    try:
        if is_list(cells):
            return [
                json.dumps(values, default=str, ensure_ascii=False) if values else "" for values in cells.to_pylist()
            ]
        return [text if text and text != "nan" else "" for text in cells.cast(pa.string()).to_pylist()]
    except (pa.ArrowException, ValueError, OverflowError):
        return [""] * len(cells)  # such a column can serve no role

"""A saved model: a ZIP archive, not compressed, that holds data and no code.

`model.json` has the format's version and all that is not an array. `index/` has the index as NumPy files, and
`log.parquet`, only where it was asked for, the users' histories.
"""

from dataclasses import fields
from io import BytesIO
from pathlib import Path
from secrets import token_hex
from typing import Any
from zipfile import ZIP_STORED, BadZipFile, ZipFile

import numpy as np
import orjson
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import BaseModel

from whyrec.errors import InputError
from whyrec.interactions import Interactions, Labels
from whyrec.items import ItemDetails
from whyrec.miners.blend.again import VOICE
from whyrec.miners.blend.attributes.expansion import CHANNELS
from whyrec.miners.blend.attributes.items import OTHER_INPUTS
from whyrec.miners.blend.kernels.again import ORDER_COLUMNS, SESSION_COLUMNS
from whyrec.miners.catalog import AGAIN, OF_PEOPLE, REORDER, TYPED
from whyrec.model.blocks import RuleBlock
from whyrec.rfer.index import Index
from whyrec.rfer.live.trust import FEATURES
from whyrec.rfer.strategy import Strategy

FORMAT = 1
_HEADER, _INDEX, _LOG = "model.json", "index/", "log.parquet"


class Training(BaseModel):
    """How a model's index was made."""

    method: str
    recipe: dict[str, Any]  # what was asked for
    settings: dict[str, Any]  # as used
    data_hash: str
    interactions: int


class SavedModel(BaseModel):
    format: int = FORMAT
    name: str
    version: int
    strategy: Strategy
    training: Training | None
    items: list[ItemDetails]
    blocks: list[RuleBlock]


def write(path: Path, saved: SavedModel, index: Index, log: Interactions | None) -> None:
    """The file appears whole or not at all."""
    unfinished = path.absolute().with_name(f".whyrec-{token_hex(8)}.part")
    try:
        with ZipFile(unfinished, "w") as archive:
            archive.writestr(_HEADER, saved.model_dump_json())
            for name, array in index.arrays().items():
                with archive.open(f"{_INDEX}{name}.npy", "w", force_zip64=True) as file:
                    np.save(file, array, allow_pickle=False)
            if log is not None:
                archive.writestr(_LOG, _parquet_of(log))
        unfinished.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        unfinished.unlink(missing_ok=True)


def read(path: Path) -> tuple[SavedModel, Index, Interactions | None]:
    try:
        with ZipFile(path) as archive:
            # Then no member is larger than the file.
            if any(member.compress_type != ZIP_STORED for member in archive.infolist()):
                raise BadZipFile
            header = orjson.loads(archive.read(_HEADER))
            if header["format"] != FORMAT:
                raise InputError(f"{path} is a model of format {header['format']}, and needs a later whyrec.")
            arrays = {
                name.removeprefix(_INDEX).removesuffix(".npy"): np.load(BytesIO(archive.read(name)), allow_pickle=False)
                for name in archive.namelist()
                if name.startswith(_INDEX)
            }
            log = _log_of(archive.read(_LOG)) if _LOG in archive.namelist() else None
        return SavedModel.model_validate(header), _checked(Index.from_arrays(arrays)), log
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (BadZipFile, EOFError, LookupError, NotImplementedError, OSError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a saved model, or it is damaged.") from error


def _checked(index: Index) -> Index:
    """Kernels trust their arrays, so codes and offsets must lie within them."""
    items, antecedents, rules = len(index.vocabulary), len(index.antecedents), len(index)
    lengths = [
        [len(index.item_supports), len(index.item_digests), items],
        [(len(index.first_item_starts) - 1) % max(items, 1), 0],
        [len(index.antecedent_supports), len(index.rule_starts) - 1, antecedents],
        [len(index.supports), len(index.strengths), rules],
        [index.strengths.shape[1], len(index.age_weights)],
        [min(index.age_weights.shape[1], 1), min(index.antecedents.shape[1], 1), 1],
        [len(index.recent_counts) or items, len(index.item_people) or items, items],
        [index.recent_counts.shape[1], 3],
    ]
    scopes, types = index.present_scopes, len(index.reading.type_names)
    if not {*scopes}.isdisjoint(OF_PEOPLE):
        lengths.append([len(index.item_people), items])
    for scope, network in index.recurrences.items():
        counted = {AGAIN: SESSION_COLUMNS, REORDER: ORDER_COLUMNS}[scope] + 2 * types
        inputs = counted + network.item_logs.shape[1] + 1
        lengths += [
            [len(network.item_logs), items],
            [len(network.inner), len(network.direct), network.bounds.shape[1], inputs],
            [network.inner.shape[1], len(network.outer)],
            [network.outer.shape[1], network.direct.shape[1], VOICE + 1],
            [len(network.bounds), 2],
        ]
    ranges: list[tuple[NDArray[Any], int, int]] = [
        (index.consequents, 0, items - 1),
        (index.fill, 0, items - 1),
        (index.antecedents, -1, items - 1),
        (index.first_item_starts, 1, antecedents),
        (index.rule_starts, 0, rules),
        (np.diff(index.rule_starts), 0, rules),
        (np.diff(index.first_item_starts), 0, antecedents),
        (np.array(scopes), 0, TYPED + types),
    ]
    if (own := index.attributes) is not None:
        values, (_, to_items, to_values, _) = len(own.values), own.shape_starts
        lengths += [
            [len(own.starts), 2 * values + items + 1],
            [len(own.supports), len(own.strengths), len(own)],
            [len(own.value_supports), len(own.value_weights), values],
            [len(own.item_supports), len(own.item_logs), items],
            [own.strengths.shape[1], own.age_weights.shape[1], CHANNELS],
            [len(own.inner), len(own.direct), own.bounds.shape[1], own.item_logs.shape[1] + OTHER_INPUTS],
            [own.outer.shape[1], own.direct.shape[1], 2 * CHANNELS],
            [own.inner.shape[1], len(own.outer)],
            [len(own.bounds), 2 * (len(own.age_weights) > 0), 2],
        ]
        ranges += [
            (own.consequents[to_items:to_values], 0, items - 1),
            (np.delete(own.consequents, slice(to_items, to_values)), 0, values - 1),
            (own.starts, 0, len(own)),
            (np.diff(own.starts), 0, len(own)),
        ]
    if (trust := index.trust) is not None:
        lengths += [
            [len(trust.shares), items],
            [trust.weights.size, trust.bounds.shape[1], FEATURES],
            [
                trust.half_life.size,
                trust.least_odds.size,
                trust.most_odds.size,
                len(trust.bounds) - 1,
                min(len(trust.scales), 1),
                1,
            ],
        ]
    is_within = all(low <= array.min(initial=low) and array.max(initial=low) <= high for array, low, high in ranges)
    has_gaps = any(np.isnan(array).any() for array in index.arrays().values() if array.dtype.kind == "f")
    if has_gaps or not is_within or any(len(set(equal)) > 1 for equal in lengths):
        raise ValueError("The index's arrays do not fit together")
    return index


def _parquet_of(log: Interactions) -> bytes:
    import pyarrow.parquet as pq

    columns = {field.name: getattr(log, field.name) for field in fields(log) if field.name != "order"}
    table = pa.table(
        {name: one.decode() if isinstance(one, Labels) else one for name, one in columns.items() if one is not None},
        metadata={"order": log.order},
    )
    sink = BytesIO()
    pq.write_table(table, sink, compression="zstd")
    return sink.getvalue()


def _log_of(parquet: bytes) -> Interactions:
    import pyarrow.parquet as pq

    table = pq.ParquetFile(BytesIO(parquet)).read()
    columns: dict[str, Any] = {
        name: Labels.encode(column) if pa.types.is_large_string(column.type) else column.to_numpy()
        for name, column in zip(table.column_names, table.columns, strict=True)
    }
    return Interactions(order=table.schema.metadata[b"order"].decode(), **columns)

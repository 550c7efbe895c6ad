"""From the shards' rules to one catalog, within max_rules."""

from collections.abc import Callable, Sequence, Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whyrec.miners.shards import MapShards, running_total

_BYTES_WORTH_THREADS = 2**23


def budget(limit: int, refusal: Exception) -> Callable[[Sequence[Sized]], None]:
    """Watches results that are columns side by side, and raises once they have more than `limit` rows in all."""
    rows = 0

    def watch(columns: Sequence[Sized]) -> None:
        nonlocal rows
        rows += len(columns[0])
        if rows > limit:
            raise refusal

    return watch


def joined(parts: Sequence[Sequence[NDArray[Any]]], map_shards: MapShards) -> list[NDArray[Any]]:
    """Each column of the parts, end to end. Threads share the copying, most of which is waiting for fresh pages."""
    if sum(column.nbytes for part in parts for column in part) < _BYTES_WORTH_THREADS:
        return [np.concatenate(column) for column in zip(*parts, strict=True)]
    starts = [running_total([len(part) for part in column]) for column in zip(*parts, strict=True)]
    wholes = [np.empty((at[-1], *part.shape[1:]), part.dtype) for at, part in zip(starts, parts[0], strict=True)]

    def copy(_: None, number: int) -> None:
        for whole, at, part in zip(wholes, starts, parts[number], strict=True):
            whole[at[number] : at[number + 1]] = part

    map_shards.local(copy, None, range(len(parts)))
    return wholes

"""An item's part in attribute rules: what its gains are learned from, and its place among a value's members."""

from collections.abc import Sequence
from zlib import crc32

import numpy as np

from whyrec.miners.arrays import Float32s, Int64s, UInt32s
from whyrec.miners.blend.attributes.expansion import COLD
from whyrec.miners.shards import running_total

IS_NEW, OTHER_INPUTS = 3, 5  # of the inputs of an item's gains: a column, and how many are not its own logs
LOTS = 2**32


def gain_inputs(
    starts: Int64s, codes: UInt32s, value_weights: Float32s, item_logs: Float32s, is_new: np.ndarray
) -> Float32s:
    """For items with these values: how many they have, how rare and how popular those are, and the items' own logs.

    `value_weights` has each value's rarity, and that times the mean support of its items.
    """
    owners = np.repeat(np.arange(len(is_new)), np.diff(starts))
    rarity, popularity = (np.bincount(owners, weights, len(is_new)) for weights in value_weights[codes].T)
    # A value that no mined item has is as good as none.
    counts = np.bincount(owners, value_weights[codes, 0] > 0, len(is_new))
    logs = np.log([counts + 1, rarity + 0.05, (popularity + 0.1) / (rarity + 0.01)]).T
    return np.column_stack([logs, is_new, item_logs * ~is_new[:, None], np.ones(len(is_new))]).astype(np.float32)


def lots_of(items: Sequence[str]) -> Int64s:
    """Numbers below LOTS that settle ties, so that the order of ids carries no weight."""
    return np.fromiter((crc32(item.encode()) for item in items), np.int64, len(items))


def precedence(supports: Int64s, lots: Int64s) -> Int64s:
    """A value leads first to the members for which this is lowest: the least sold if cold, and else the most sold."""
    return np.asarray(np.where(supports < COLD, supports, -supports) * LOTS + lots)


def member_rows(codes: UInt32s, supports: Int64s) -> Int64s:
    """The row of members for each pair of a value and the support of an item that has it."""
    return np.asarray(2 * codes.astype(np.int64) + (supports >= COLD))


def grouped(rows: Int64s, items: Int64s, precedences: Int64s, row_count: int) -> tuple[Int64s, UInt32s]:
    """The items by row, in order of precedence, with each row's offset."""
    order = np.lexsort([precedences[items], rows])
    return running_total(np.bincount(rows, minlength=row_count)), items[order].astype(np.uint32)

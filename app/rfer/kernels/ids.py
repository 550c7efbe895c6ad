"""A rule's antecedent and id, from its number."""

import numpy as np

from whyrec.miners.arrays import Int32s, Int64s, UInt8s, UInt32s, UInt64s
from whyrec.miners.catalog import NO_ITEM
from whyrec.miners.kernels.jit import inline, lean


@inline
def _mix(digest: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64."""
    digest = (digest ^ (digest >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    digest = (digest ^ (digest >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return digest ^ (digest >> np.uint64(31))


@lean
def write_ids(
    rule_starts: Int64s,
    antecedents: Int32s,
    consequents: UInt32s,
    item_digests: UInt64s,
    scopes: UInt8s,
    scope_digests: UInt64s,
    rules: Int64s,
    rows: Int64s,
    ids: UInt64s,
) -> None:
    """Write each rule's antecedent row and its 48-bit id, which depends on its scope and its items' ids alone."""
    row = 0
    for place, rule in enumerate(rules):
        if not rule_starts[row] <= rule < rule_starts[row + 1]:
            row, high = 0, len(antecedents)
            while high - row > 1:
                middle = (row + high) >> 1
                row, high = (middle, high) if rule_starts[middle] <= rule else (row, middle)
        digest = scope_digests[scopes[row]]
        for item in antecedents[row]:
            if item != NO_ITEM:
                digest = _mix(digest + item_digests[item])
        rows[place] = row
        ids[place] = _mix(digest + item_digests[consequents[rule]]) >> np.uint64(16)

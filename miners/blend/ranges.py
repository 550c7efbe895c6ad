"""The range of statistics that the model learned on. Far outside it, the networks give wild strengths.

No fold in time mines the log's last stretch, which may hold items and rules that are unlike all before.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from whyrec.miners.arrays import Float32s
from whyrec.miners.blend.pairs import LOG_UNIT, Evidence

_MARGIN = 0.5  # on logarithms, as the whole log has higher counts than any fold
_SIDE_BY_SIDE = 64


class Ranges(NamedTuple):
    """Each column's lowest and highest value."""

    rules: NDArray[np.int16]
    items: Float32s

    @classmethod
    def of(cls, folds: Sequence[Evidence]) -> Self:
        return cls(
            _bounds([fold.rule_logs for fold in folds], round(_MARGIN / LOG_UNIT)),
            _bounds([fold.item_logs[fold.antecedent_supports + fold.item_supports > 0] for fold in folds], _MARGIN),
        )

    def confine(self, evidence: Evidence) -> None:
        """Changes its logarithms in place."""
        for table, bounds in (evidence.rule_logs, self.rules), (evidence.item_logs, self.items):
            for part in _widened(table):
                part.clip(*np.tile(bounds, part.shape[1] // table.shape[1]), out=part)


def _bounds(tables: Sequence[NDArray[Any]], margin: float) -> NDArray[Any]:
    parts = [part for table in tables for part in _widened(table) if len(part)]
    ends = np.concatenate([end for part in parts for end in (part.min(axis=0), part.max(axis=0))])
    ends = ends.reshape(-1, tables[0].shape[1])
    return np.stack([ends.min(axis=0) - margin, ends.max(axis=0) + margin])


def _widened(table: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Views of it with many rows side by side, and of the rows left over. numpy is slow on short rows."""
    whole = len(table) - len(table) % _SIDE_BY_SIDE
    return table[:whole].reshape(-1, _SIDE_BY_SIDE * table.shape[1], copy=False), table[whole:]

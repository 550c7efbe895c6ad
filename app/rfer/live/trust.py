"""How far a model trusts live counts, and how fast they fade."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from whyrec.miners.arrays import Bools, Float32s, Float64s
from whyrec.miners.blend.loss import POWER
from whyrec.rfer.live.votes import Tally

FEATURES = 6
SLOWER = 4  # the second half-life, as a multiple of the first
_FAINTEST = 1e-30
_MOST_LOG_ODDS = 12.0
_MOST_FACTOR = 8.0


class Trust(NamedTuple):
    """An item's chance is proportional to its share in training plus its odds, which are exp(features @ weights).

    A chance goes with the score to the power 4, so the item's score gains scale * ((share + odds)^1/4 - share^1/4).
    Once the odds together outweigh the shares, stale rules are worth less too, so the gains grow with their square.
    """

    half_life: Float64s  # [1], in seconds
    weights: Float64s  # [FEATURES]
    bounds: Float64s  # [2, FEATURES], beyond which a feature counts no further
    least_odds: Float64s  # [1], of one vote: it is worth at least an interaction in training
    most_odds: Float64s  # [1], of all items together: a rush of traffic earns no more trust than the log ever did
    shares: Float32s  # [items]
    scales: Float32s  # by the length of a history, the score of a certain item; the last serves longer ones

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {f"trust.{name}": array for name, array in self._asdict().items()}

    @classmethod
    def taken_from(cls, arrays: dict[str, Any]) -> "Trust | None":
        """It removes its own from `arrays`."""
        return cls(*(arrays.pop(f"trust.{name}") for name in cls._fields)) if "trust.weights" in arrays else None

    def gains(self, tally: Tally, codes: NDArray[Any]) -> Float64s:
        """What each item of the tally gains at a scale of 1. Its code is negative if the model never saw it."""
        half_life, is_new = self.half_life.item(), codes < 0
        logs = (features_of(tally, half_life, is_new).clip(*self.bounds) * self.weights).sum(axis=1)
        odds = np.exp(logs.clip(max=_MOST_LOG_ODDS))
        # Sorted, as the order of the items differs between processes, and so would the rounding.
        total = np.sort(odds).sum() + _FAINTEST
        trusted = min(total, self.most_odds.item())
        odds = np.maximum(odds * (trusted / total), tally.faded(half_life) * self.least_odds)
        shares = np.where(is_new, 0, self.shares[codes]).astype(np.float64)
        gains: Float64s = (shares + odds) ** (1 / POWER) - shares ** (1 / POWER)
        return gains * float(np.clip(trusted**2, 1, _MOST_FACTOR))


def features_of(tally: Tally, half_life: float, is_new: Bools) -> Float64s:
    """[items, FEATURES]: 1, the faded votes, their rise, all votes since training, whether it is new, and its age."""
    fast, slow = (tally.faded(life) + _FAINTEST for life in (half_life, half_life * SLOWER))
    rise, votes = np.log((fast + 0.1) / (slow + 0.1)), np.log1p(tally.people.sum())
    age = is_new * np.log1p(tally.item_ages / half_life)
    return np.column_stack(np.broadcast_arrays(1.0, np.log(slow), rise, votes, is_new, age))

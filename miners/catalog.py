"""What a miner returns."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whyrec.miners.arrays import Bools, Float32s, Int32s, UInt32s
from whyrec.miners.sessions import Sessions

NO_ITEM = -1


@dataclass(frozen=True)
class Catalog:
    """Rules as parallel arrays, in an order that depends on the data and the settings alone.

    A rule contributes `strengths[rule] @ age_weights[:, age]`. The age is that of its oldest antecedent item, 0 for
    the latest item of the history; the last column serves all greater ages. A rule with an empty antecedent
    contributes the sum of its strengths.
    """

    vocabulary: list[str]
    item_supports: UInt32s  # [items]
    session_count: int
    antecedents: Int32s  # [rules, max_size - 1], item codes in any order, then NO_ITEM
    consequents: UInt32s  # [rules]
    supports: UInt32s  # [rules]
    antecedent_supports: UInt32s  # [rules]
    strengths: Float32s  # [rules, S]
    age_weights: Float32s = field(default_factory=lambda: np.ones((1, 1), np.float32))  # [S, ages]
    adjusted_settings: dict[str, int] = field(default_factory=dict)  # what the miner changed to fit max_rules

    def __len__(self) -> int:
        return len(self.consequents)

    @classmethod
    def of_default_rules(cls, sessions: Sessions, scores: NDArray[Any] | None = None) -> "Catalog":
        """A catalog that has no other rules."""
        counts = np.empty(0, np.uint32)
        antecedents, strengths = np.empty((0, 1), np.int32), np.empty((0, 1), np.float32)
        empty = cls(
            sessions.vocabulary, sessions.item_supports(), len(sessions), antecedents, counts, counts, counts, strengths
        )
        return empty.with_default_rules(scores)

    def with_default_rules(self, scores: NDArray[Any] | None = None) -> "Catalog":
        """Adds a rule with an empty antecedent for each item. By default it scores the item's share of sessions."""
        count = len(self.vocabulary)
        strengths = np.zeros((count, self.strengths.shape[1]), np.float32)
        strengths[:, 0] = self.item_supports / self.session_count if scores is None else scores
        return replace(
            self,
            antecedents=np.vstack([self.antecedents, np.full((count, self.antecedents.shape[1]), NO_ITEM, np.int32)]),
            consequents=np.concatenate([self.consequents, np.arange(count, dtype=np.uint32)]),
            supports=np.concatenate([self.supports, self.item_supports]),
            antecedent_supports=np.concatenate(
                [self.antecedent_supports, np.full(count, self.session_count, np.uint32)]
            ),
            strengths=np.vstack([self.strengths, strengths]),
        )

    def take(self, rules: Bools) -> "Catalog":
        return replace(
            self,
            antecedents=self.antecedents[rules],
            consequents=self.consequents[rules],
            supports=self.supports[rules],
            antecedent_supports=self.antecedent_supports[rules],
            strengths=self.strengths[rules],
        )

    def confident(self, min_confidence: float) -> "Catalog":
        """Without the rules of a lower confidence. Default rules stay."""
        return self.take(
            (self.supports / self.antecedent_supports >= min_confidence) | (self.antecedents[:, 0] == NO_ITEM)
        )

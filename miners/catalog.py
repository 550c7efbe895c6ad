"""What a miner returns."""

from dataclasses import dataclass, field, replace

import numpy as np

from whyrec.miners.arrays import Bools, Float32s, Int32s, UInt32s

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

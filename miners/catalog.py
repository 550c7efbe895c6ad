"""What a miner returns."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from whyrec.miners.arrays import Bools, Float32s, Int32s, UInt8s, UInt32s
from whyrec.miners.attributes import AttributeRules
from whyrec.miners.sessions import Sessions

NO_ITEM = -1

# A rule's scope says where in a history its antecedent must lie, and what its counts are counts of.
ANY = 0  # in the present session
AGAIN = 1  # y -> y: in the present session, which may have it again
REORDER = 2  # y -> y: in an earlier session; the counts are of people
EARLIER = 3  # in an earlier session; the counts are of people
TYPED = 4  # plus a type's code: in the present session, under that event type
OF_PEOPLE = REORDER, EARLIER


class Reading(NamedTuple):
    """How a model reads histories."""

    by_order: bool = False  # earlier sessions count apart from what is in hand
    usual_gap: float = 0.0  # between a person's sessions, in microseconds; 0 where times do not count
    type_names: tuple[str, ...] = ()  # a type's code is its place here, from 1
    goal: str | None = None  # the only type that counts as a consequent
    people: int = 0  # in the whole log, where rules count them


class Recurrence(NamedTuple):
    """A learned network that weighs a history's own items."""

    item_logs: Float32s  # [items, columns], its inputs that depend on the item alone
    bounds: Float32s  # [2, inputs], the range that it learned on
    inner: Float32s  # [inputs, units]
    outer: Float32s  # [units, outputs]
    direct: Float32s  # [inputs, outputs]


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
    scopes: UInt8s | None = None  # [rules]; by default, all are ANY. A rule of another scope has one condition.
    item_people: UInt32s = field(default_factory=lambda: np.empty(0, np.uint32))  # [items], if rules count people
    reading: Reading = field(default_factory=Reading)
    recurrences: dict[int, Recurrence] = field(default_factory=dict)  # for the scopes AGAIN and REORDER
    attributes: AttributeRules | None = None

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
            scopes=None if self.scopes is None else np.append(self.scopes, np.zeros(count, np.uint8)),
        )

    def take(self, rules: Bools) -> "Catalog":
        return replace(
            self,
            antecedents=self.antecedents[rules],
            consequents=self.consequents[rules],
            supports=self.supports[rules],
            antecedent_supports=self.antecedent_supports[rules],
            strengths=self.strengths[rules],
            scopes=None if self.scopes is None else self.scopes[rules],
        )

    def confident(self, min_confidence: float) -> "Catalog":
        """Without the rules of a lower confidence. Default rules stay."""
        return self.take(
            (self.supports / self.antecedent_supports >= min_confidence) | (self.antecedents[:, 0] == NO_ITEM)
        )

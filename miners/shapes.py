"""The arrays that drivers and their kernels both know. They load without numba."""

from typing import NamedTuple

from whyrec.miners.arrays import Bools, Float64s, Int32s, Int64s, UInt32s, UInt64s

SHARE, SEQUENCE, COSINE = range(3)  # the measures of a pair
MAX_PREFIX = SUPPORT = 4


class Inverted(NamedTuple):
    """For each occurrence of an item, the span of its session in which to look for partners."""

    items: UInt32s  # all sessions, end to end
    span_starts: Int64s  # [items + 1], offsets into spans
    spans: UInt32s  # [occurrences, 2], begin and end in items; an item's spans are in session order


class BitVectors(NamedTuple):
    """A bit for each session and each of the commonest items. A word of every item lies side by side."""

    bits: UInt64s  # [1, words, columns]; the last column is the last rank's, and the first is scratch
    supports: Int64s  # [items], by rank


class Holders(NamedTuple):
    """Each item's sessions, numbered so that a person's are neighbours. It lists none if no antecedent is in doubt."""

    least: int  # the people that an antecedent needs
    doubtful: Int64s  # [items], the most of an item's sessions that fewer than `least` people could account for
    starts: Int64s  # [items + 1], offsets into sessions
    sessions: UInt32s  # ascending
    next_person: Int64s  # [sessions], the first session of the next person


class Scoring(NamedTuple):
    measure: int
    k: int
    threshold: float
    is_antecedent: Bools  # [items], whether enough people had the item
    normalize: bool
    max_rules: int
    supports: Float64s  # [items]
    partners: Int64s  # [items], the sum of length - 1 over an item's sessions


class Lattice(NamedTuple):
    """Itemsets of two items and more, as ascending ranks. A family is those that differ only in their last item.

    Families are in lexicographic order of their prefix, and so are the itemsets of each.
    """

    items: UInt32s  # [itemsets], the last item
    supports: UInt32s  # [itemsets]
    prefixes: Int32s  # [families, MAX_PREFIX + 1], ranks, then NO_ITEM; the column SUPPORT holds the prefix's support
    starts: Int64s  # [families + 1], offsets into items
    family_starts: Int64s  # [items + 1], the families that begin with each item
    item_supports: Int64s  # [items]

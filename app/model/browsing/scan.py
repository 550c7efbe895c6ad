"""The rules that a query selects, found block by block in bounded memory."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from whyrec.miners.arrays import Float64s, Int64s
from whyrec.model.browsing import kernels
from whyrec.model.browsing.names import NamedIndex
from whyrec.model.browsing.query import Measure, RuleFilter
from whyrec.rfer.index import Index
from whyrec.rfer.rules import natures

RULES_PER_BLOCK = 2**17

_CONDITIONS = {"any": (0, 255), "none": (0, 0), "some": (1, 255), "one": (1, 1), "several": (2, 255)}
_MEASURES = {
    "score": kernels.BY_SCORE,
    "support": kernels.BY_SUPPORT,
    "confidence": kernels.BY_CONFIDENCE,
    "lift": kernels.BY_LIFT,
}
_THE_ITEM, _THE_WORDS = 1, 2


def columns(index: Index) -> kernels.IndexColumns:
    shared = [getattr(index, name) for name in kernels.IndexColumns._fields[:-1]]
    return kernels.IndexColumns._make([*shared, index.reading.people])


def scan(
    named: NamedIndex,
    query: RuleFilter,
    measure: Measure = "support",
    *,
    backwards: bool = False,
    around: int | None = None,
) -> Iterator[tuple[Int64s, Float64s]]:
    """Rule numbers in order, and each rule's measure. Each block overwrites the one before.

    With `around`, only the rules that share that rule's antecedent are looked at.
    """
    parts = [(0, named, query)]
    if named.of_attributes and around is None and query.kind in ("any", "attribute"):
        parts.append((len(named.index), named.of_attributes, query.model_copy(update={"kind": "any"})))
    for first, part, wanted in reversed(parts) if backwards else parts:
        for numbers, values in _scan(part, wanted, measure, backwards, around):
            yield numbers + first if first else numbers, values


def _scan(
    named: NamedIndex, query: RuleFilter, measure: Measure, backwards: bool, around: int | None
) -> Iterator[tuple[Int64s, Float64s]]:
    index = named.index
    rules, sieve = columns(index), _sieve(named, query, measure)
    if around is None:
        rows = np.searchsorted(index.rule_starts, np.arange(0, len(index), RULES_PER_BLOCK))
        cuts = np.unique([*rows, len(index.antecedents)])
    else:
        cuts = np.searchsorted(index.rule_starts, around, "right") - np.array([1, 0])
    size = np.diff(index.rule_starts[cuts]).max(initial=0)
    numbers, values = np.empty(size, np.int64), np.empty(size)
    step = -1 if backwards else 1
    for first_row, end_row in list(pairwise(cuts.tolist()))[::step]:
        if count := kernels.sift(rules, sieve, first_row, end_row, numbers.view(np.uint64), values):
            yield numbers[:count][::step], values[:count][::step]


def _sieve(named: NamedIndex, query: RuleFilter, measure: Measure) -> kernels.Sieve:
    demands, met = 0, np.zeros(len(named.index.vocabulary), np.uint8)
    if query.item is not None:
        demands |= _THE_ITEM
        if query.item in named.index.codes:
            met[named.index.codes[query.item]] |= _THE_ITEM
    if query.search.strip():
        demands |= _THE_WORDS
        met[named.matching(query.search)] |= _THE_WORDS
    wanted = [query.kind in ("any", kind) and query.event in (None, event) for kind, event, _ in natures(named.index)]
    return kernels.Sieve(
        np.array(wanted),
        demands,
        np.zeros_like(met) if query.side == "consequent" else met,
        np.zeros_like(met) if query.side == "antecedent" else met,
        *_CONDITIONS[query.conditions],
        max(query.min_support, 1),  # an `again` rule without support stands for a history's own counts alone
        float(query.min_confidence),
        float(query.min_lift),
        _MEASURES[measure],
    )

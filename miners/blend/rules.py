"""The rules of the whole log, with the strengths that a scorer gives them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whyrec.miners.arrays import Bools, Float32s, Int32s, UInt32s
from whyrec.miners.blend.again import Repeats
from whyrec.miners.blend.log import Log
from whyrec.miners.blend.pairs import Evidence
from whyrec.miners.blend.scorer import STRENGTHS, Scorer
from whyrec.miners.blend.settings import BlendSettings
from whyrec.miners.blend.statistics import Statistics
from whyrec.miners.catalog import ANY, EARLIER, NO_ITEM, Catalog
from whyrec.miners.inverted import Census
from whyrec.miners.shards import MapShards, split

_RULES_PER_SHARD = 50_000


class _Columns(NamedTuple):
    antecedents: Int32s
    consequents: UInt32s
    supports: UInt32s
    antecedent_supports: UInt32s
    strengths: Float32s


def catalog_of(
    scorer: Scorer, log: Log, statistics: Statistics, settings: BlendSettings, map_shards: MapShards
) -> Catalog:
    """Scaled so that the latest item's weights are 1. With only one age, a rule needs only one strength."""
    weights, plain = scorer.age_weights().astype(np.float32), statistics.pairs[ANY]
    width = STRENGTHS if len(weights) > 1 else 1
    by_age, alone = np.diag(weights[0]) if width > 1 else weights.T, np.eye(1, width, dtype=np.float32)
    parts = {
        scope: _pair_rules(scorer, scope, statistics.pairs[scope], alone if scope == EARLIER else by_age, map_shards)
        for scope in scorer.rules
    }
    if scorer.returning:
        is_public = Census(log.source, map_shards).people >= settings.min_antecedent_support
        parts |= {scope: _again_rules(statistics.repeats[scope], is_public, alone) for scope in scorer.returning}
    if not parts:
        return Catalog.of_default_rules(log.source)
    joined = _Columns._make(
        column[0] if len(parts) == 1 else np.concatenate(column) for column in zip(*parts.values(), strict=True)
    )
    scopes = np.repeat(np.array(list(parts), np.uint8), [len(part.consequents) for part in parts.values()])
    catalog = Catalog(
        log.source.vocabulary,
        plain.item_supports.astype(np.uint32),
        len(log.source),
        joined.antecedents[:, None],
        joined.consequents,
        joined.supports,
        joined.antecedent_supports,
        joined.strengths,
        age_weights=(weights / weights[0]).T[:width].copy(),
        scopes=scopes if scopes.any() else None,
        reading=scorer.reading,
        recurrences={scope: scorer.recurrence(scope, repeats) for scope, repeats in statistics.repeats.items()},
    ).with_default_rules(scorer.priors(plain))
    if EARLIER in statistics.pairs:
        catalog = replace(catalog, item_people=statistics.pairs[EARLIER].item_supports.astype(np.uint32))
    return (
        catalog if log.goals is None else catalog.take((catalog.antecedents[:, 0] != NO_ITEM) | (catalog.supports > 0))
    )


def _pair_rules(scorer: Scorer, scope: int, evidence: Evidence, scaling: Float32s, map_shards: MapShards) -> _Columns:
    lengths, strengths = np.diff(evidence.starts), np.empty((len(evidence.consequents), scaling.shape[1]), np.float32)

    def fill(_: None, shard: tuple[int, int]) -> None:
        first, last = evidence.starts[list(shard)]
        strengths[first:last] = scorer.strengths(scope, evidence, np.arange(*shard)) @ scaling

    map_shards.local.during(0, 0)(fill, None, split(evidence.starts, 1 + len(strengths) // _RULES_PER_SHARD))
    antecedents = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    holders = np.repeat(evidence.antecedent_supports.astype(np.uint32), lengths)
    return _Columns(antecedents, evidence.consequents, evidence.supports, holders, strengths)


def _again_rules(repeats: Repeats, is_public: Bools, scaling: Float32s) -> _Columns:
    """An item that too few people had still returns to them, by their own counts. Its rule shows counts of 0."""
    items = np.arange(len(is_public), dtype=np.int32)
    repeaters, holders = ((counts * is_public).astype(np.uint32) for counts in (repeats.repeaters, repeats.holders))
    return _Columns(items, items.view(np.uint32), repeaters, holders, repeats.rates[:, None] @ scaling)

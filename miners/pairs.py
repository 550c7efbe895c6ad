"""What ar, sr and ibcf share: rules of one item each way, the best `k` for each antecedent."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from whyrec.miners.assembly import budget, joined
from whyrec.miners.catalog import Catalog
from whyrec.miners.errors import InputError
from whyrec.miners.inverted import WHOLE_SESSION, Census
from whyrec.miners.kernels import pairs
from whyrec.miners.sessions import Sessions
from whyrec.miners.settings import PairSettings
from whyrec.miners.shapes import Inverted, Scoring
from whyrec.miners.shards import MapShards, running_total, split, stop_flag

_STEPS_PER_SPAN = 10  # a span begins with a cache miss
_STEPS_PER_PARTNER = 4  # scoring and choosing


def mine_pairs(
    sessions: Sessions,
    settings: PairSettings,
    map_shards: MapShards,
    measure: int,
    reach: int = WHOLE_SESSION,
    normalize: bool = False,
) -> Catalog:
    census = Census(sessions, map_shards.during(0, 0.1))
    scoring = Scoring(
        measure,
        settings.k,
        float(settings.min_confidence),
        census.people >= settings.min_antecedent_support,
        normalize,
        settings.max_rules,
        census.supports.astype(np.float64),
        census.partners,
    )
    distinct = np.minimum(census.partners, len(sessions.vocabulary))
    steps = census.partners + _STEPS_PER_SPAN * census.supports + _STEPS_PER_PARTNER * distinct
    parts = map_shards.during(0.1, 0.95)(
        _mine_shard,
        (census.invert(reach), scoring),
        split(running_total(steps)),
        budget(settings.max_rules, _refusal(settings, census)),
    )
    consequents, supports, scores, lengths = joined(parts, map_shards.during(0.95, 0.98))
    del parts
    item_supports, starts = census.supports.astype(np.uint32), running_total(lengths)
    antecedents, antecedent_supports = np.empty(len(scores), np.int32), np.empty(len(scores), np.uint32)
    map_shards.during(0.98, 1).local(
        lambda _, run: pairs.name_antecedents(starts, *run, item_supports, antecedents, antecedent_supports),
        None,
        split(starts),
    )
    return Catalog(
        sessions.vocabulary,
        item_supports,
        len(sessions),
        antecedents.reshape(-1, 1),
        consequents,
        supports,
        antecedent_supports,
        scores.reshape(-1, 1),
    )


def _mine_shard(shared: tuple[Inverted, Scoring], shard: tuple[int, int]) -> list[NDArray[Any]]:
    (index, scoring), (first, last) = shared, shard
    room = min(np.minimum(scoring.partners[first:last], scoring.k).sum(), scoring.max_rules + scoring.k)
    rules = pairs.Consequents(np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty(room, np.float32))
    lengths = np.zeros(last - first, np.int64)
    count = pairs.best_partners(index, scoring, first, last, stop_flag.get(), lengths, rules)
    if scoring.normalize:
        pairs.normalize(lengths, rules.scores)
    return [*(column[:count] for column in rules), lengths]


def _refusal(settings: PairSettings, census: Census) -> InputError:
    antecedents = int(((census.people >= settings.min_antecedent_support) & (census.partners > 0)).sum())
    fits = settings.max_rules // max(antecedents, 1)
    advice = f"k = {fits} fits" if fits else "Raise min_antecedent_support"
    return InputError(
        f"k = {settings.k} on {antecedents:,} items gives more than max_rules = {settings.max_rules:,} rules. "
        f"{advice}, or raise max_rules."
    )

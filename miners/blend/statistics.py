"""All that is counted in a log, or in the mined part of a fold."""

from typing import NamedTuple

import numpy as np

from whyrec.miners.blend.again import Repeats, count_repeats
from whyrec.miners.blend.log import Log
from whyrec.miners.blend.pairs import Evidence, gather_evidence
from whyrec.miners.blend.settings import BlendSettings
from whyrec.miners.catalog import AGAIN, ANY, EARLIER, REORDER, TYPED
from whyrec.miners.sessions import Sessions
from whyrec.miners.shards import MapShards

NARROWER = 4  # an antecedent under any scope but ANY keeps this many times fewer rules


class Statistics(NamedTuple):
    """By scope."""

    pairs: dict[int, Evidence]
    repeats: dict[int, Repeats]


def gather_statistics(log: Log, settings: BlendSettings, map_shards: MapShards) -> Statistics:
    scopes = [scope for scope in log.scopes if scope not in (AGAIN, REORDER)]
    pairs = {
        scope: _evidence(log, scope, settings, map_shards.during(number / len(scopes), (number + 1) / len(scopes)))
        for number, scope in enumerate(scopes)
    }
    # The items of earlier sessions are weighed even where none comes again.
    weighed = [own for scope, own in ((AGAIN, AGAIN), (EARLIER, REORDER)) if scope in log.scopes]
    return Statistics(pairs, {scope: count_repeats(log, scope, pairs[ANY].item_logs) for scope in weighed})


def rules_per_item(k: int, scope: int) -> int:
    return k if scope == ANY else -(-k // NARROWER)


def by_person(log: Log) -> Sessions:
    """Each person's items as one basket."""
    profiles = log.by_person.profiles
    return Sessions(log.source.vocabulary, profiles.starts, profiles.items.view(np.uint32), ordered=False)


def _evidence(log: Log, scope: int, settings: BlendSettings, map_shards: MapShards) -> Evidence:
    settings = settings.model_copy(update={"k": rules_per_item(settings.k, scope)})
    if scope == EARLIER:
        goals = None if log.goals is None else log.by_person.having(log.goals)
        ticks = None if log.ticks is None else log.ticks[log.by_person.firsts]
        return gather_evidence(by_person(log), ticks, settings, map_shards, goals)
    goals = None if log.goals is None else log.marks(log.goals)
    typed = None if scope == ANY else log.marks(log.of_type(scope - TYPED))
    return gather_evidence(log.sessions, log.distinct(log.ticks), settings, map_shards, goals, typed)

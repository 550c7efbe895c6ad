"""From interactions to an index, the same for a model and for an evaluation."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any, TypeGuard

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyrec import durations
from whyrec.errors import InputError
from whyrec.interactions import Interactions
from whyrec.items import ItemDetails
from whyrec.methods.blend import Blend
from whyrec.methods.events import events_of
from whyrec.methods.popularity import recent_counts, recent_popularity
from whyrec.methods.registry import MethodSettings, method_named
from whyrec.methods.trust import learn_trust
from whyrec.miners.blend.miner import FEWEST_TO_LEARN
from whyrec.miners.blend.settings import BlendSettings
from whyrec.miners.catalog import NO_ITEM, Catalog
from whyrec.miners.kernels.jit import interpreted
from whyrec.miners.sessions import Sessions
from whyrec.miners.shards import MapShards, running_total
from whyrec.rfer.attributes.values import attributes_of
from whyrec.rfer.index import Index, Wording, build_index
from whyrec.rfer.retrieval import Filters, Histories, recommend

_SAMPLED_SESSIONS = 1_000
_SAMPLED_ITEMS = 20
_MOST_INTERPRETED_PAIRS = 15_000
_RULE_FILTERS = ("min_support", "min_confidence", "min_antecedent_support", "beta")


@dataclass(frozen=True)
class Mined:
    catalog: Catalog
    sessions: Sessions
    settings: MethodSettings  # as used
    seconds: float


@dataclass(frozen=True)
class Trained:
    index: Index
    sessions: Sessions
    settings: MethodSettings  # as used; they are also the strategy to serve with
    seconds: dict[str, float]
    is_tiny: bool = False  # its kernels ran as plain Python


def train(
    method: str,
    settings: MethodSettings,
    interactions: Interactions,
    map_shards: MapShards,
    items: Collection[ItemDetails] = (),
) -> Trained:
    """Refuses data and settings that leave no rule."""
    is_tiny = isinstance(settings, BlendSettings) and _is_tiny(interactions)
    with interpreted(is_tiny):
        return _indexed(method, mine(method, settings, interactions, map_shards, items), map_shards, is_tiny)


def _is_tiny(log: Interactions) -> bool:
    """Whether plain Python mines it sooner than numba would load, let alone compile."""
    if len(log) >= FEWEST_TO_LEARN:
        return False
    lengths = np.bincount(log.session.codes), np.bincount(log.users.codes + 1)[1:]
    return all((rows**2).sum() <= _MOST_INTERPRETED_PAIRS for rows in lengths)


def _indexed(method: str, mined: Mined, map_shards: MapShards, is_tiny: bool) -> Trained:
    _require_rules(mined)
    start, settings = perf_counter(), mined.settings
    wording = Wording("sessions" if mined.sessions.ordered else "baskets", method_named(method).counts_later_items)
    index = build_index(mined.catalog, map_shards, wording, recent_popularity(mined.sessions))
    if isinstance(settings, BlendSettings) and settings.fade:
        index = replace(index, recent_counts=recent_counts(mined.sessions))
    index = with_trust(index, mined)
    seconds = {"mine": mined.seconds, "index": perf_counter() - start}
    return Trained(index, mined.sessions, mined.settings, seconds, is_tiny)


def with_trust(index: Index, mined: Mined) -> Index:
    """Live counts can add only to blend's sums, whose scale is known."""
    settings = mined.settings
    if isinstance(settings, Blend) and (settings.ranking, settings.default_rules) == ("sum", "add"):
        return replace(index, trust=learn_trust(mined.sessions, index, settings))
    return index


def mine(
    method: str,
    settings: MethodSettings,
    interactions: Interactions,
    map_shards: MapShards,
    items: Collection[ItemDetails] = (),
) -> Mined:
    sessions = training_sessions(interactions, settings)
    start = perf_counter()
    if items and uses_attributes(settings):
        sessions = replace(sessions, attributes=attributes_of(sessions.vocabulary, items, settings.exclude_attributes))
    catalog = method_named(method).miner.mine(sessions, settings, map_shards)
    if settings.default_rules != "off" and NO_ITEM not in catalog.antecedents[:, 0]:
        catalog = catalog.with_default_rules()
    used: dict[str, Any] = dict(catalog.adjusted_settings)
    if not sessions.ordered:
        used["history"] = "all"
    return Mined(catalog, sessions, settings.model_copy(update=used), perf_counter() - start)


def uses_attributes(settings: object) -> TypeGuard[BlendSettings]:
    """Whether training reads item details. Attribute rules can only add to a sum."""
    return isinstance(settings, Blend) and settings.attribute_rules and settings.ranking == "sum"


def training_sessions(interactions: Interactions, settings: MethodSettings) -> Sessions:
    """The sessions that `window`, `exclude_items` and `max_session_length` leave."""
    count = len(interactions)
    if not count:
        raise InputError("There are no interactions to train on.")
    if settings.window:
        if interactions.time is None:
            raise InputError("The setting window needs times, and the data has none.")
        since = interactions.time.max() - durations.seconds(settings.window) * durations.MICROSECONDS
        interactions = interactions.take(interactions.time >= since)
    if settings.exclude_items:
        excluded = pc.is_in(interactions.item.ids, pa.array(settings.exclude_items, pa.large_string()))
        kept = ~excluded.to_numpy(zero_copy_only=False)[interactions.item.codes]
        if not kept.any():
            raise InputError(f"exclude_items leaves 0 of {len(interactions):,} interactions to train on.")
        interactions = interactions.take(kept)
    if settings.max_session_length:
        starts, rows = interactions.session_rows()
        places_left = np.repeat(starts[1:], np.diff(starts)) - np.arange(len(rows))
        pairs = interactions.session.codes.astype(np.int64) << 32 | interactions.item.codes
        interactions = interactions.take(np.isin(pairs, pairs[rows[places_left <= settings.max_session_length]]))
    sessions = interactions.sessions()
    if isinstance(settings, BlendSettings):
        return replace(sessions, events=events_of(interactions, sessions, settings.goal))
    return sessions


def _require_rules(mined: Mined) -> None:
    if len(mined.catalog) and mined.catalog.antecedents[:, 0].max() != NO_ITEM:
        return
    sessions, settings = mined.sessions, mined.settings
    longer = int((np.diff(sessions.starts) > 1).sum())
    chosen = [f"{name} = {value}" for name in ("window", "exclude_items") if (value := getattr(settings, name))]
    data = f"{len(sessions.items):,} interactions in {len(sessions):,} sessions" + (
        f" that are left by {' and '.join(chosen)}" if chosen else ""
    )
    if not longer:
        raise InputError(f"No rule was found: of {data}, no session has two items.")
    filters = ", ".join(f"{name} = {value}" for name in _RULE_FILTERS if (value := getattr(settings, name, None)))
    raise InputError(
        f"No rule passes {filters} on {data}. {longer:,} sessions have two items or more, and the commonest item is in "
        f"{sessions.item_supports().max():,}. Lower those settings, or bring more data."
    )


def most_recommended(trained: Trained, count: int = 10) -> list[tuple[str, float]]:
    """The items that rules put in most top tens, each with its share of the lists.

    The histories are the first halves of evenly spaced training sessions.
    """
    sessions, strategy = trained.sessions, trained.settings
    chosen = np.unique(np.linspace(0, len(sessions) - 1, _SAMPLED_SESSIONS).astype(np.int64))
    halves = [sessions.items[sessions.starts[session] : sessions.starts[session + 1]] for session in chosen]
    halves = [items[: (len(items) + 1) // 2][-_SAMPLED_ITEMS:] for items in halves]
    histories = Histories(running_total([len(half) for half in halves]), np.concatenate(halves).astype(np.int32))
    # An item that is in most baskets is in most histories too, and must show all the same.
    with interpreted(trained.is_tiny):
        lists = recommend(trained.index, histories, strategy, 10, Filters(allow_seen=True))
    counts = np.bincount(lists.items[lists.by_rule], minlength=1)
    top = np.argsort(-counts, kind="stable")[:count]
    return [(sessions.vocabulary[code], float(counts[code] / len(chosen))) for code in top if counts[code]]

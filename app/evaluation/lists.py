"""A method's lists for one fold, from an index or from predicted ratings."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from whyrec.evaluation.clock import working_seconds
from whyrec.evaluation.ratings.predictors import Predict
from whyrec.evaluation.settings import NextOrderSettings, TimeSettings
from whyrec.evaluation.split import Fold, codes_in
from whyrec.evaluation.steps import replayed, steps_of
from whyrec.metrics.ragged import Ragged
from whyrec.miners.arrays import Float32s, Float64s, Int32s, Int64s
from whyrec.miners.catalog import NO_ITEM
from whyrec.miners.shards import MapShards
from whyrec.model.inventory import Stock
from whyrec.model.live import LiveRules
from whyrec.model.ranker import Ranker
from whyrec.model.requests import ListOptions
from whyrec.rfer.index import Index
from whyrec.rfer.retrieval import Histories
from whyrec.rfer.strategy import Strategy

_PAIRS_PER_BLOCK = 4_000_000


class HiddenRanks(NamedTuple):
    """Where the hidden items come among all items."""

    ranks: Int64s  # beside the hidden items, from 0; -1 for one without a score
    scored: Int64s  # for each user, the items with a score


@dataclass(frozen=True)
class RuleTrace:
    """The rules behind the lists."""

    index: Index
    items: Int32s  # the log's code of each of the index's items
    causes: Int32s | None = None  # beside the lists' items, the trained rule that contributes most, or NO_RULE


@dataclass(frozen=True)
class FoldLists:
    lists: Ragged  # at most n items for each test user, by the log's codes
    scores: Float32s | None = None  # beside the lists' items
    ranking: HiddenRanks | None = None
    predictions: Float64s | None = None  # beside the hidden items, unclipped; NaN where there is none
    rules: RuleTrace | None = None
    ids: pa.Array | None = None  # beside the lists' items, where some may be items that the log lacks
    seconds: dict[str, float] = field(default_factory=dict)
    adjusted_settings: dict[str, Any] = field(default_factory=dict)


def from_index(
    fold: Fold, index: Index, strategy: Strategy, map_shards: MapShards, with_ranking: bool, allow_seen: bool = False
) -> FoldLists:
    """The lists that serving gives for these histories, with no fill, and with every item available."""
    excluded = set(getattr(strategy, "exclude_items", ()))
    stock = Stock(each for each in fold.details if each.item not in excluded)
    model, options = (
        Ranker(index, strategy, stock, excluded, "", 0),
        ListOptions(allow_seen=allow_seen or fold.allow_seen),
    )
    if index.trust is None or not isinstance(fold.settings, TimeSettings):
        return _retrieved(fold, model, options, map_shards, with_ranking)
    # Ranks are among the items of training, so they go without live counts.
    ranking = _retrieved(fold, model, options, map_shards, True).ranking if with_ranking else None
    answer = in_steps(
        fold, lambda part, rows: _retrieved(part, model, options, map_shards, False, replayed(part, rows, model))
    )
    return replace(answer, ranking=ranking)


def in_steps(fold: Fold, answer_step: Callable[[Fold, Int64s], FoldLists]) -> FoldLists:
    """The lists of each of `steps_of`, back in the order of the fold's users."""
    users, answers = zip(*((part.users, answer_step(part, rows)) for part, rows in steps_of(fold)), strict=True)
    first: FoldLists = answers[0]
    if len(answers) == 1:
        return first
    tested, lengths = np.concatenate(users), np.concatenate([each.lists.lengths for each in answers])
    order = np.argsort(np.repeat(tested, lengths), kind="stable")

    def joined(column: str) -> Any:
        return np.concatenate([attrgetter(column)(each) for each in answers])[order]

    return FoldLists(
        lists=Ragged.of_lengths(lengths[np.argsort(tested)], joined("lists.values")),
        scores=joined("scores"),
        rules=replace(answers[0].rules, causes=joined("rules.causes")),
        ids=pa.concat_arrays([each.ids.dictionary_decode() for each in answers]).take(order).dictionary_encode(),
        seconds={"recommend": sum(each.seconds["recommend"] for each in answers)},
    )


def _retrieved(
    fold: Fold,
    model: Ranker,
    options: ListOptions,
    map_shards: MapShards,
    with_ranking: bool,
    live: LiveRules | None = None,
) -> FoldLists:
    index = model.index
    vocabulary = pa.array(model.inventory.vocabulary, pa.large_string())
    retriever = model.retriever(
        options, np.ones(len(vocabulary), np.bool_), matched_only=False, fills=False, keep=False, live=live
    )
    items = codes_in(fold.log.item.ids, vocabulary, absent=fold.item_count - 1)
    known = np.append(codes_in(vocabulary, fold.log.item.ids, absent=NO_ITEM), np.int32(NO_ITEM))
    histories, n = _histories(fold, index, known), fold.settings.n
    trace = RuleTrace(index, items[: len(index.vocabulary)])

    def ranking() -> HiddenRanks:
        return HiddenRanks(*retriever.ranks(histories, *fold.hidden.lookup(known), map_shards))

    start = working_seconds()
    if fold.ranks_hidden_items_only:
        places = ranking().ranks
        lists, _ = best_first(fold.hidden, np.where(places < 0, np.nan, -places), n)
        return FoldLists(lists, rules=trace, seconds={"recommend": working_seconds() - start})
    found = retriever(histories, n, 1, map_shards)
    seconds = working_seconds() - start
    is_listed = found.items != NO_ITEM
    return FoldLists(
        lists=Ragged.of_lengths(found.lengths, items[found.items[is_listed]]),
        scores=found.scores[is_listed],
        ranking=ranking() if with_ranking else None,
        rules=replace(trace, causes=found.reasons[:, :, 0][is_listed]),
        ids=pa.DictionaryArray.from_arrays(found.items[is_listed], vocabulary),
        seconds={"recommend": seconds},
    )


def _histories(fold: Fold, index: Index, known: Int32s) -> Histories:
    """Under `next-order` they are those of a request by user. Otherwise a history is the session in hand."""
    log, (starts, rows), items = fold.log, fold.history_rows, fold.histories.values
    # Each unknown item keeps a code of its own, so that its repeats take one place.
    histories = Histories(starts, np.where(known[items] == NO_ITEM, NO_ITEM - 1 - items, known[items]))
    if log.event is not None:
        # The spare last cell is where a missing type points.
        types = np.array([*(index.type_codes.get(name, 0) for name in log.event.ids.to_pylist()), 0], np.uint8)
        histories = histories._replace(types=types[log.event.codes[rows]])
    if not isinstance(fold.settings, NextOrderSettings):
        return histories
    histories = histories._replace(
        in_hand=np.zeros(len(fold.users), np.int64), sessions=log.session.codes[rows].astype(np.int64)
    )
    if log.time is None:
        return histories
    return histories._replace(times=log.time[rows], now=int(log.time[fold.is_training].max()))


def from_predictor(fold: Fold, predict: Predict) -> FoldLists:
    start = working_seconds()

    def predicted(users: Int32s, items: Ragged) -> Float64s:
        lengths = np.zeros(fold.training_rows.size, np.int64)
        lengths[users] = items.lengths
        return predict(Ragged.of_lengths(lengths, items.values))

    predictions = predicted(fold.users, fold.hidden)
    if fold.ranks_hidden_items_only:
        parts = [best_first(fold.hidden, predictions, fold.settings.n)]
    else:
        catalog, parts = np.flatnonzero(fold.popularity.supports), []
        blocks = np.arange(len(fold.users)) // max(_PAIRS_PER_BLOCK // len(catalog), 1)
        for block in range(blocks[-1] + 1):
            users = fold.users[blocks == block]
            asked = Ragged.of_lengths(np.full(len(users), len(catalog)), np.tile(catalog, len(users)))
            asked = asked.where(~asked.found_in(fold.histories.select(blocks == block)))
            parts.append(best_first(asked, predicted(users, asked), fold.settings.n))
    lengths, items, scores = map(np.concatenate, zip(*((a.lengths, a.values, b) for a, b in parts), strict=True))
    seconds = {"recommend": working_seconds() - start}
    return FoldLists(Ragged.of_lengths(lengths, items), scores, predictions=predictions, seconds=seconds)


def best_first(candidates: Ragged, scores: Float64s, n: int) -> tuple[Ragged, Float32s]:
    """Each list's n best and their scores, which are rounded to float32. Ties go to the id. NaN is no score."""
    has_score = ~np.isnan(scores)
    candidates, rounded = candidates.where(has_score), scores[has_score].astype(np.float32)
    order, is_top = np.lexsort([candidates.values, -rounded, candidates.owners]), candidates.places < n
    return Ragged(candidates.starts, candidates.values[order]).where(is_top), rounded[order][is_top]

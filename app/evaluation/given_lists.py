"""Lists that a researcher made with a method of their own, from an exported split."""

from dataclasses import dataclass
from hashlib import sha256

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.errors import InputError
from whyrec.evaluation.contenders import Contender
from whyrec.evaluation.lists import FoldLists, HiddenRanks, best_first
from whyrec.evaluation.split import Fold, Split, codes_in
from whyrec.interactions import MISSING
from whyrec.metrics.ragged import Ragged, pair_keys
from whyrec.miners.arrays import Float64s, Int32s, Int64s
from whyrec.miners.settings import Settings
from whyrec.miners.shards import MapShards


@dataclass(frozen=True)
class GivenLists(Contender):
    by_fold: dict[Fold, FoldLists]
    digest: str
    tie_rule = "go to the item's id"

    def answer(self, fold: Fold, map_shards: MapShards, with_ranking: bool = False) -> FoldLists:
        return self.by_fold[fold]


def given_lists(name: str, table: pa.Table, split: Split) -> GivenLists:
    """From the columns session, item, and one of rank, score and prediction; and fold, if the split has several."""
    order = next(column for column in ("prediction", "rank", "score") if column in table.column_names)
    values = table[order].to_numpy() * (-1 if order == "rank" else 1)
    if "fold" not in table.column_names and len(split.folds) > 1:
        raise InputError(f"The split has {len(split.folds)} folds, so the lists of {name} need a column fold.")
    folds = table["fold"].to_numpy() if "fold" in table.column_names else np.ones(len(table))
    if not np.isin(folds, np.arange(len(split.folds)) + 1).all():
        raise InputError(f"In the lists of {name}, fold must be a whole number from 1 to {len(split.folds)}.")
    items = codes_in(split.log.item.ids, table["item"])
    if (items == MISSING).all():
        raise InputError(f"The lists of {name} hold no item of this data.")
    # Each item that the log lacks gets a code of its own, so that it takes a place of its own.
    strangers = table["item"].filter(items == MISSING).cast(pa.large_string())
    items[items == MISSING] = len(split.log.item.ids) + codes_in(pc.unique(strangers).sort(), strangers)

    answers, digest = {}, sha256()
    for number, fold in enumerate(split.folds, 1):
        is_own = folds == number
        sessions = table["session"].filter(is_own)
        users = codes_in(fold.log.session.ids.take(fold.users), sessions)
        if (users == MISSING).any():
            raise InputError(
                f"The lists of {name} have {(users == MISSING).sum():,} rows for sessions that are not tested, such as "
                f"{sessions[int(users.argmin())].as_py()!r}. Use the data, seed and settings of the exported split."
            )
        answer = answers[fold] = _answer(fold, users, items[is_own], values[is_own], order)
        digest.update(answer.lists.keys.tobytes())
        if answer.predictions is not None:
            digest.update(answer.predictions.tobytes())
    return GivenLists(name, "Lists from a file.", Settings(), answers, digest.hexdigest())


def _answer(fold: Fold, users: Int32s, items: Int32s, values: Float64s, order: str) -> FoldLists:
    # An item that a list names twice counts at its better place.
    best = np.argsort(-values, kind="stable")
    best = best[np.unique(pair_keys(users, items)[best], return_index=True)[1]]
    named, values = Ragged.of_lengths(np.bincount(users[best], minlength=len(fold.users)), items[best]), values[best]
    predictions = _beside_hidden(fold, named, values, np.nan) if order == "prediction" else None
    if fold.ranks_hidden_items_only:
        values = np.where(named.found_in(fold.hidden), values, np.nan)
    ranked, scores = best_first(named, values, len(values))
    ranking = HiddenRanks(_beside_hidden(fold, ranked, ranked.places, -1).astype(np.int64), ranked.lengths)
    is_top = ranked.places < fold.settings.n
    lists = Ragged(ranked.starts, np.minimum(ranked.values, fold.item_count - 1)).where(is_top)
    return FoldLists(lists, None if order == "rank" else scores[is_top], ranking, predictions)


def _beside_hidden(fold: Fold, lists: Ragged, values: Float64s | Int64s, absent: float) -> Float64s:
    """Beside each hidden item, the value that it has in its user's list."""
    _, places, found = np.intersect1d(fold.hidden.keys, lists.keys, assume_unique=True, return_indices=True)
    result = np.full(len(fold.hidden.values), absent, np.float64)
    result[places] = values[found]
    return result

"""How well lists and predictions agree with what was hidden."""

import numpy as np

from whyrec.metrics.estimates import Mean
from whyrec.metrics.ragged import Ragged
from whyrec.miners.arrays import Bools, Float32s, Float64s, Int64s


def ranking_accuracy(lists: Ragged, relevant: Ragged, n: int) -> dict[str, Mean]:
    """Of each list's first n items, none twice. Figures that divide by the relevant items skip users who have none."""
    lists = lists.where(lists.places < n)
    is_hit = lists.found_in(relevant)
    # From here on, each user's list is that of the places of their hits.
    hits = Ragged(lists.where(is_hit).starts, lists.places[is_hit].astype(np.int32))
    discounts = 1 / np.log2(np.arange(n) + 2)
    wanted, listed = np.maximum(relevant.lengths, 1), lists.lengths
    reachable = np.minimum(wanted, n)
    has_relevant = relevant.lengths > 0
    return {
        "ndcg": Mean.of(hits.sums(discounts[hits.values]) / discounts.cumsum()[reachable - 1], has_relevant),
        "recall": Mean.of(hits.lengths / wanted, has_relevant),
        "precision": Mean.of(hits.lengths / n),
        "list_precision": Mean.of(hits.lengths / np.maximum(listed, 1), listed > 0),
        "hit_rate": Mean.of(hits.lengths > 0),
        "mrr": Mean.of(hits.sums((hits.places == 0) / (hits.values + 1))),
        "map": Mean.of(hits.sums((hits.places + 1) / (hits.values + 1)) / reachable, has_relevant),
        "user_coverage": Mean.of(listed > 0),
    }


def share_in(items: Ragged, others: Ragged) -> Mean:
    """The share of each user's items that their `others` hold. A user without items is left out."""
    return Mean.of(items.sums(items.found_in(others)) / np.maximum(items.lengths, 1), items.lengths > 0)


def auroc(ranks: Ragged, scored: Int64s, others: Int64s) -> Mean:
    """From the rank of each hidden item (from 0; -1 if it has no score), and two counts for each user.

    `scored` counts the items with a score, and `others` those that are neither in the history nor hidden.
    """
    ranked = ranks.where(ranks.values >= 0)
    found = ranked.lengths
    others_above = ranked.sums(ranked.values) - found * (found - 1) / 2
    unscored_others = np.maximum(others - (scored - found), 0)
    wins = np.maximum(found * others - others_above, 0) + (ranks.lengths - found) * unscored_others / 2
    pairs = ranks.lengths * others
    return Mean.of(wins / np.maximum(pairs, 1), pairs > 0)


def rating_errors(tested: Ragged, ratings: Float32s, predictions: Float64s) -> dict[str, Mean]:
    """Means over the test ratings. A prediction of NaN is none. `mse` is what `rmse` is the root of."""
    is_predicted: Bools = ~np.isnan(predictions)
    errors = np.where(is_predicted, predictions - ratings, 0)
    predicted = tested.sums(is_predicted)
    return {
        "mae": Mean(tested.sums(np.abs(errors)), predicted),
        "mse": Mean(tested.sums(errors**2), predicted),
        "prediction_coverage": Mean(predicted, tested.lengths.astype(np.float64)),
    }

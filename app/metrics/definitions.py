"""Every figure that a run can report, in the order of its table, with its definition."""

DEFINITIONS = {
    "mae": "the mean absolute error of the predictions, clipped to the rating scale",
    "rmse": "the root of the mean squared error of the predictions, clipped to the rating scale",
    "prediction_coverage": "the share of test ratings that got a prediction",
    "ndcg": "the hits, each weighted by 1/log2(rank + 1), over the same sum for a list of min(n, relevant) hits",
    "recall": "hits over relevant items",
    "precision": "hits over n",
    "list_precision": "hits over the list's length, for lists that are not empty",
    "f1": "the harmonic mean of the run's precision and recall",
    "hit_rate": "the share of users with a hit",
    "mrr": "1 over the rank of the first hit, or 0 without one",
    "map": "the sum of the precision at each hit's rank, over min(n, relevant)",
    "auroc": "the chance that a hidden item outranks another item outside the history, unscored items tied last",
    "repeat_recall": "the recall of the hidden items that the history holds",
    "discovery_recall": "the recall of the hidden items that the history lacks",
    "new_item_recall": "the recall of the hidden items that training never saw",
    "repeat_share": "the share of a list's items that the history holds",
    "user_coverage": "the share of test users whose list is not empty",
    "item_coverage": "the share of training items that are in some list",
    "aplt": "the share of a list's items that lie outside the most popular items, those that cover 80% of training",
    "average_popularity": "the mean training support of a list's items",
    "diversity": "the mean of 1 - cosine of the training vectors over a list's pairs of items",
    "calibration": "KL(p || 0.99 q + 0.01 p) between the category mix p of a history and q of its list",
    "rules": "the number of rules in the catalog",
    "two_condition_rules": "the share of rules with two items in the antecedent",
    "popular_consequent_rules": "the share of rules that recommend a popular item",
    "long_tail_rules": "the share of rules from a long-tail antecedent to a long-tail item",
}
RATINGS_DEFINITIONS = DEFINITIONS | {"precision": "hits over the list's length"}
LOWER_IS_BETTER = frozenset({"mae", "rmse", "calibration", "average_popularity", "rules"})
ACCURACY = (
    *("mae", "rmse", "ndcg", "recall", "precision", "list_precision", "f1", "hit_rate", "mrr", "map", "auroc"),
    *("repeat_recall", "discovery_recall", "new_item_recall"),
)

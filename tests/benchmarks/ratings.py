"""The rating predictors beside scikit-surprise, the metrics beside ranx, and how an evaluation grows with its data."""

import warnings

import numpy as np

from tests.benchmarks.harness import THREADS, Row, best_of, generated_log, real_log
from whyrec.evaluation.bench import Bench
from whyrec.evaluation.plan import Study
from whyrec.evaluation.source import Data
from whyrec.interactions import Interactions, Labels
from whyrec.metrics.accuracy import ranking_accuracy
from whyrec.miners.shards import MapShards

FOLDS = 5


def evaluate_log(log, experiment, map_shards):
    return Bench(Data.of(log, "dataset", "generated"), experiment.plan(log), map_shards).evaluate()


def generated_ratings(users=2_000, items=1_500, count=250_000):
    random = np.random.default_rng(0)
    user, item = (np.int64(size * random.random(count) ** 2) for size in (users, items))
    stars = 3.5 + random.normal(0, 0.5, users)[user] + random.normal(0, 0.5, items)[item] + random.normal(0, 0.8, count)
    ratings = stars.round().clip(1, 5).astype(np.float32)
    return Interactions(Labels.encode(map(str, user)), Labels.encode(map(str, item)), "none", rating=ratings)


def bench_of(log, **asked):
    return Bench(Data.of(log, "file", "log"), Study(**asked).plan(), MapShards(THREADS))


def surprise_seconds(algorithm, fold):
    """For five folds. They would take many minutes, so it is scaled up from one fit and a tenth of its predictions."""
    from surprise import Dataset, Reader

    users, items, ratings = fold.log.session.codes, fold.log.item.codes, fold.log.rating
    training, test = (
        list(zip(users[rows].tolist(), items[rows].tolist(), ratings[rows].tolist(), strict=True))
        for rows in (fold.training_rows.values, fold.hidden_rows.values)
    )
    trainset = Dataset(Reader(rating_scale=(1, 5))).construct_trainset([(*rating, None) for rating in training])
    fitting = best_of(lambda: algorithm.fit(trainset), 1)
    return FOLDS * (fitting + 10 * best_of(lambda: algorithm.test(test[::10]), 1))


def against_surprise(name, log):
    """Our time is that of the whole evaluation: splitting, five folds, and every metric."""
    from surprise import KNNWithMeans, SlopeOne

    pearson = {"name": "pearson", "user_based": True, "min_support": 3}
    peers = {"slopeone": SlopeOne(), "pcc": KNNWithMeans(k=100, sim_options=pearson, verbose=False)}
    fold = bench_of(log, protocol="ratings").split.folds[0]
    for method, peer in peers.items():
        ours = best_of(lambda method=method: evaluate_log(log, Study(method=method), MapShards(THREADS)), 2, 20)
        against = f"scikit-surprise's {type(peer).__name__}, scaled up from one fold"
        yield Row.speedup(f"five folds of `{method}`", name, ours, against, surprise_seconds(peer, fold), 3)


def against_ranx(name, log):
    """On the same lists, whose figures must be equal. ranx's MAP is ours where no user has over n hidden items."""
    import ranx

    bench = bench_of(log, method="ibcf")
    (fold,), n = bench.split.folds, bench.plan.settings.n
    lists = bench.plan.entries[0].contender.answer(fold, bench.map_shards).lists
    is_kept = (fold.hidden.lengths <= n) & (lists.lengths > 0)
    lists, hidden = lists.select(is_kept), fold.hidden.select(is_kept)

    def by_user(ragged, score):
        parts = np.split(ragged.values, ragged.starts[1:-1])
        return {str(user): {str(item): score(rank) for rank, item in enumerate(own)} for user, own in enumerate(parts)}

    names = ("ndcg", "recall", "mrr", "map", "precision", "hit_rate")
    with warnings.catch_warnings(action="ignore"):
        judged = ranx.Qrels(by_user(hidden, lambda rank: 1)), ranx.Run(by_user(lists, lambda rank: float(n - rank)))

        def their_figures():
            return list(ranx.evaluate(*judged, [f"{name}@{n}" for name in names], threads=THREADS).values())

        means = ranking_accuracy(lists, hidden, n)
        np.testing.assert_allclose([means[name].estimate().value for name in names], their_figures(), rtol=1e-12)
        theirs = best_of(their_figures)
    ours = best_of(lambda: ranking_accuracy(lists, hidden, n))
    return Row.speedup(f"ranking metrics of {lists.size:,} lists", name, ours, "ranx", theirs, 2)


def growth():
    tenth, whole = (
        best_of(lambda log=log: evaluate_log(log, Study(method="ibcf", protocol="paper"), MapShards(THREADS)), 2)
        for log in (generated_log(0.1), generated_log())
    )
    return Row.cost("evaluating `ibcf`, every metric", "10 million interactions", whole, "a tenth of them", tenth, 12)


def measure(data):
    if data:
        yield from against_surprise("ml-1m", real_log(data, "ml-1m"))
        yield against_ranx("retailrocket", real_log(data, "retailrocket"))
    else:
        yield from against_surprise("generated ratings", generated_ratings())
        yield against_ranx("generated", generated_log(0.1))
    yield growth()

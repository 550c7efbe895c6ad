import numpy as np
import pytest

from tests.miners.blend.logs import jumbles, sessions_of, shop_log
from whyrec.methods.blend import Blend
from whyrec.methods.training import training_sessions
from whyrec.miners.blend import loss, miner
from whyrec.miners.blend.folds import random_folds
from whyrec.miners.blend.kernels.strengths import thin
from whyrec.miners.blend.log import Log
from whyrec.miners.blend.rules import catalog_of
from whyrec.miners.blend.scorer import Batch
from whyrec.miners.blend.statistics import gather_statistics
from whyrec.miners.catalog import ANY
from whyrec.miners.shards import MapShards
from whyrec.rfer.index import build_index
from whyrec.rfer.retrieval import Filters, Histories, Retriever

SETTINGS = Blend(k=6, history=4)
# The plain log has few rules and sessions, so that some items are reached by no rule and some were never mined.
LOGS = {
    "plain": lambda: sessions_of(jumbles(100, items=150)),
    "visits": lambda: training_sessions(shop_log("time", typed=True), SETTINGS),
    "orders": lambda: training_sessions(shop_log("none"), SETTINGS),
}


@pytest.fixture(params=LOGS)
def learning(request):
    random = np.random.default_rng(0)
    (fold,) = random_folds(Log.of(LOGS[request.param]()), random, 1)
    statistics = gather_statistics(fold.mined_part(), SETTINGS, MapShards(1))
    scorer = miner._untrained(fold.log, fold, statistics, SETTINGS, random)
    for parameter in scorer.parameters:
        parameter += random.normal(0, 0.1, parameter.shape)
    return scorer, fold, Batch(0, statistics, *fold.draw(random, 4, 60))


def test_the_loss_is_that_of_the_scores_that_are_served(learning):
    scorer, fold, batch = learning
    index = build_index(catalog_of(scorer, fold.log, batch.statistics, SETTINGS, MapShards(1)))
    timelines, examples, expected = batch.timelines, batch.examples, 0
    columns = [column if len(column) else None for column in timelines[:6]]
    retriever = Retriever(
        index, SETTINGS, Filters(allow_seen=True if fold.log.has_repeats and fold.log.source.ordered else None)
    )
    for number, targets in enumerate(np.split(examples.targets, examples.target_starts[1:-1])):
        history = Histories(*columns, now=timelines.nows[number] if len(timelines.nows) else 0).part(number, number + 1)
        lists, scores = retriever(history, len(index.vocabulary)), np.zeros(len(index.vocabulary) + 1)
        scores[lists.items[0]] = lists.scores[0]
        chances = scores[targets] ** loss.POWER / (scores**loss.POWER).sum()
        floor, weight = loss.FLOOR, len(targets)
        if scorer.reading.by_order:
            floor = loss.FLOOR if timelines.in_hand[number] else loss.ORDER_FLOOR
            weight = sum(1 / np.log2(rank + 2) for rank in range(min(len(targets), 20)))
        expected -= np.log(chances[chances > 0] + floor).sum() / weight
    assert scorer.loss(batch, 0)[0] == pytest.approx(expected, rel=1e-4)


def test_the_gradient_matches_finite_differences(learning):
    scorer, _, batch = learning
    for parameter, gradient in zip(scorer.parameters, scorer.loss(batch, 0)[1], strict=True):
        # Strengths are float32, so the step must be long, and is best taken along the gradient.
        nudge = 2e-3 * gradient / (np.linalg.norm(gradient) or 1)
        parameter += nudge
        above = scorer.loss(batch, 0)[0]
        parameter -= 2 * nudge
        below = scorer.loss(batch, 0)[0]
        parameter += nudge
        assert (above - below) / 2 == pytest.approx((gradient * nudge).sum(), rel=0.03, abs=3e-6)


def test_a_burst_gets_no_higher_prior_than_the_folds_had(learning):
    scorer, _, batch = learning
    usual = batch.statistics.pairs[ANY]
    burst = usual._replace(item_logs=usual.item_logs.copy())
    burst.item_logs[usual.item_supports.argmax()] += 5
    bounded, highest = scorer.with_usual_priors([usual]), scorer.priors(usual).max()
    assert bounded.priors(burst).max() == highest < scorer.priors(burst).max()
    assert bounded.priors(usual).tolist() == scorer.priors(usual).tolist()


def test_thinning_keeps_few_rows_and_their_total():
    gradients = np.random.default_rng(0).lognormal(0, 2, (20_000, 3)).astype(np.float32)
    rows, kept = thin(gradients, 8.0)
    assert len(rows) <= 20_000 / 8
    assert kept.sum(axis=0) == pytest.approx(gradients.sum(axis=0), rel=0.05)

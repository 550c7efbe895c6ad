from dataclasses import replace

import numpy as np
import pytest

from tests.miners.blend.logs import jumbles, sessions_of
from whyrec.methods.blend import Blend
from whyrec.miners.blend.folds import random_folds
from whyrec.miners.blend.kernels import loss as kernels
from whyrec.miners.blend.pairs import gather_evidence
from whyrec.miners.blend.scorer import Scorer
from whyrec.miners.shards import MapShards


@pytest.fixture
def learning():
    """Few rules and sessions, so that some items are reached by no rule and some were never mined."""
    random = np.random.default_rng(0)
    (fold,) = random_folds(sessions_of(jumbles(100, items=150)), random, 1)
    evidence = gather_evidence(*fold.mined_part(None), Blend(k=6), MapShards(1))
    scorer = Scorer.untrained(evidence, 3, random)
    for parameter in scorer.parameters:
        parameter += random.normal(0, 0.1, parameter.shape)
    return scorer, evidence, fold.draw(random, 4, 60)


def plain_loss(scorer, evidence, examples):
    """The definition, in float64, with a score for every item."""
    strengths = scorer.strengths(evidence, np.arange(len(evidence.item_supports)))
    priors, weights, loss = scorer.priors(evidence), scorer.age_weights(), 0
    for begin, window, cut, end in examples.bounds:
        scores = priors.astype(np.float64)
        for age, item in enumerate(examples.items[window:cut][::-1]):
            rules = slice(*evidence.starts[item : item + 2])
            scores[evidence.consequents[rules]] += strengths[rules] @ weights[min(age, len(weights) - 1)]
        scores[examples.items[begin:cut]] = 0
        chances = scores**kernels.POWER / (scores**kernels.POWER).sum()
        known = [item for item in examples.items[cut:end] if priors[item]]
        loss -= np.log(chances[known] + kernels.FLOOR).sum() / (end - cut)
    return loss


def in_float64(scorer):
    def widened(network):
        return replace(network, **{name: value.astype(np.float64) for name, value in vars(network).items()})

    return replace(scorer, rules=widened(scorer.rules), prior=widened(scorer.prior))


def test_the_loss_is_as_defined(learning):
    scorer, evidence, examples = learning
    assert scorer.loss(evidence, examples, 0)[0] == pytest.approx(plain_loss(*learning), rel=1e-5)


def test_the_gradient_matches_finite_differences(learning):
    scorer, evidence, examples = learning
    gradients, exact, random = scorer.loss(evidence, examples, 0)[1], in_float64(scorer), np.random.default_rng(1)
    for parameter, gradient in zip(exact.parameters, gradients, strict=True):
        for _ in range(3):
            nudge = random.normal(0, 1e-7, parameter.shape)
            parameter += nudge
            above = plain_loss(exact, evidence, examples)
            parameter -= 2 * nudge
            below = plain_loss(exact, evidence, examples)
            parameter += nudge
            assert (above - below) / 2 == pytest.approx((gradient * nudge).sum(), rel=2e-3, abs=0)


def test_thinning_keeps_few_rows_and_their_total():
    gradients = np.random.default_rng(0).lognormal(0, 2, (20_000, 3)).astype(np.float32)
    rows, kept = kernels.thin(gradients, 8.0)
    assert len(rows) <= 20_000 / 8
    assert kept.sum(axis=0) == pytest.approx(gradients.sum(axis=0), rel=0.05)

"""Learning a scorer on folds, with Adam."""

from collections.abc import Sequence

import numpy as np

from whyrec.miners.blend.folds import ValidationFold
from whyrec.miners.blend.scorer import Batch, Scorer
from whyrec.miners.blend.statistics import Statistics
from whyrec.miners.shards import MapShards

_SHARDS = 2  # of a step; fixed, so that the result does not depend on the threads
_ITEMS_PER_SHARD = 256
_NOISIER = 2  # histories with items of their own to weigh need batches this many times as large
_PASSES = 25  # more over the same held-out items would learn their noise
_THINNING = 8.0
_RATE = 0.02
_DECAY = 0.1  # of the networks' weights, towards the plain formula
_WARM_STEPS = 10
_MOMENTUM, _MEMORY = 0.9, 0.99


def fit(
    scorer: Scorer,
    mined_folds: Sequence[tuple[ValidationFold, Statistics]],
    window: int,
    most_steps: int,
    seed: int,
    map_shards: MapShards,
) -> None:
    """Changes the scorer's parameters in place."""
    held_out = sum(fold.size for fold, _ in mined_folds)
    size = _ITEMS_PER_SHARD * (_NOISIER if scorer.own else 1)
    steps = min(most_steps, held_out * _PASSES // (_SHARDS * size))
    means = [np.zeros_like(parameter) for parameter in scorer.parameters]
    squares = [np.zeros_like(parameter) for parameter in scorer.parameters]

    def gradients_of(_: None, batch: int) -> list[np.ndarray]:
        number = batch % len(mined_folds)
        fold, statistics = mined_folds[number]
        drawn = fold.draw(np.random.default_rng([seed, batch]), window, size)
        return scorer.loss(Batch(number, statistics, *drawn), _THINNING)[1]

    for step in range(1, steps + 1):
        on_threads = map_shards.local.during((step - 1) / steps, step / steps)
        shards = on_threads(gradients_of, None, range(step * _SHARDS, (step + 1) * _SHARDS))
        rate = _RATE * min(1, step / _WARM_STEPS) * (1 - (step - 1) / steps)
        for parameter, mean, square, *parts in zip(scorer.parameters, means, squares, *shards, strict=True):
            gradient = sum(parts)
            mean += (1 - _MOMENTUM) * (gradient - mean)
            square += (1 - _MEMORY) * (gradient**2 - square)
            parameter *= 1 - rate * _DECAY * (parameter is not scorer.age_knots)
            parameter -= rate * mean / (1 - _MOMENTUM**step) / (np.sqrt(square / (1 - _MEMORY**step)) + 1e-8)

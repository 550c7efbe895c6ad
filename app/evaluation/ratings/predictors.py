"""The rating predictors: FunkSVD, weighted Slope One and user-based Pearson correlation."""

from collections.abc import Callable
from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np
from pydantic import Field

from whyrec.errors import InputError
from whyrec.evaluation.draws import Draws
from whyrec.evaluation.ratings.matrix import Ratings
from whyrec.metrics.ragged import Ragged
from whyrec.miners.arrays import Float64s
from whyrec.miners.settings import Settings

# From each user's asked items to a prediction beside each, unclipped; NaN where there is none.
Predict = Callable[[Ragged], Float64s]


class FunkSvdSettings(Settings):
    factors: int = Field(50, ge=1, le=1000, description="The number of latent factors.")
    epochs: int = Field(50, ge=1, le=1000, description="The number of epochs, each with one pass per factor.")
    learning_rate: float = Field(0.005, gt=0, le=1, description="The size of a gradient step.")
    regularization: float = Field(0.02, ge=0, le=100, description="The weight of the penalty on large factors.")
    initial_noise: float = Field(0.0025, ge=0, le=1, description="How far a factor may start from the common value.")


def fit_funksvd(ratings: Ratings, item_count: int, settings: FunkSvdSettings, seed: int) -> Predict:
    """The dot product of the user's and the item's factors, which start at sqrt((mean - 1) / factors)."""
    from whyrec.evaluation.ratings import kernels

    draws = Draws(seed, "funksvd")
    start = sqrt(max(float(ratings.ratings.mean(dtype=np.float64)) - 1, 0) / settings.factors)
    user_factors, item_factors = (
        start + settings.initial_noise * (2 * draws.uniform(settings.factors * count).reshape(-1, count) - 1)
        for count in (ratings.lists.size, item_count)
    )
    order = draws.permutation(len(ratings.codes))
    users, items = ratings.lists.owners[order], ratings.codes[order]
    residuals = ratings.ratings[order] - kernels.dot_products(user_factors, item_factors, users, items)
    for _ in range(settings.epochs):
        kernels.funksvd_epoch(
            user_factors, item_factors, users, items, residuals, settings.learning_rate, settings.regularization
        )
        if not np.isfinite(residuals).all():
            raise InputError(f"funksvd diverged on these ratings: lower learning_rate from {settings.learning_rate}.")
    is_rated = np.bincount(items, minlength=item_count) > 0

    def predict(asked: Ragged) -> Float64s:
        products = kernels.dot_products(user_factors, item_factors, asked.owners, asked.values)
        return np.where(is_rated[asked.values] & (ratings.lists.lengths > 0)[asked.owners], products, np.nan)

    return predict


class SlopeOneSettings(Settings):
    """It has none."""


def fit_slopeone(ratings: Ratings, item_count: int, settings: SlopeOneSettings, seed: int) -> Predict:
    """The mean of rating(i) + deviation(item, i) over the user's items i, weighted by the users who rated both."""
    from whyrec.evaluation.ratings import kernels

    by_item = ratings.transposed(item_count)
    return lambda asked: kernels.slopeone(ratings, by_item, asked.by_value(item_count), asked.owners)


class PccSettings(Settings):
    neighbours: int = Field(100, ge=1, le=1_000_000, description="The number of nearest neighbours of each user.")
    min_overlap: int = Field(3, ge=1, le=1_000_000, description="The fewest items that two neighbours both rated.")
    min_similarity: float = Field(0.0, ge=0, lt=1, description="What a neighbour's correlation must exceed.")


def fit_pcc(ratings: Ratings, item_count: int, settings: PccSettings, seed: int) -> Predict:
    """The user's mean, plus the neighbours' deviations from their own means, weighted by Pearson correlation."""
    from whyrec.evaluation.ratings import kernels

    by_item, means = ratings.transposed(item_count), ratings.means()
    deviations = by_item.ratings - means[by_item.codes]
    limits = settings.neighbours, settings.min_overlap, settings.min_similarity
    return lambda asked: kernels.pcc(ratings, by_item, means, deviations, asked, *limits)


@dataclass(frozen=True)
class Predictor:
    summary: str
    settings: type[Settings]
    fit: Callable[[Ratings, int, Any, int], Predict]


PREDICTORS = {
    "funksvd": Predictor("Matrix factorisation without biases, one factor at a time.", FunkSvdSettings, fit_funksvd),
    "slopeone": Predictor("Weighted Slope One.", SlopeOneSettings, fit_slopeone),
    "pcc": Predictor("User-based collaborative filtering by Pearson correlation.", PccSettings, fit_pcc),
}

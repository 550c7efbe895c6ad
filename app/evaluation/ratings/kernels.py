"""The loops of the rating predictors and the fuzzy filter. None holds an items x items or users x users matrix."""

from heapq import heappush, heappushpop

import numpy as np

from whyrec.evaluation.ratings.matrix import Ratings
from whyrec.metrics.ragged import Ragged
from whyrec.miners.arrays import Float64s, Int32s
from whyrec.miners.kernels.jit import inline, kernel

# A sum of products of deviations that is this small is 0 but for rounding.
_ROUNDING = 1e-9


@inline
def _span(rows: Ratings | Ragged, row: int) -> range:
    # Unsigned indexes spare each access the test for a negative one.
    return range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1]))


@kernel
def dot_products(user_factors: Float64s, item_factors: Float64s, users: Int32s, items: Int32s) -> Float64s:
    products = np.zeros(len(users))
    for factor in range(len(user_factors)):
        for pair in range(len(users)):
            products[pair] += user_factors[factor, users[pair]] * item_factors[factor, items[pair]]
    return products


@kernel
def funksvd_epoch(
    user_factors: Float64s,
    item_factors: Float64s,
    users: Int32s,
    items: Int32s,
    residuals: Float64s,
    rate: float,
    regularization: float,
) -> None:
    """One pass of stochastic gradient descent per factor. `residuals` holds each rating minus its prediction.

    The other factors stand still during a pass, so a step costs one product instead of a whole dot product.
    """
    for factor in range(len(user_factors)):
        of_user, of_item = user_factors[factor], item_factors[factor]
        user_before, item_before = of_user.copy(), of_item.copy()
        for pair in range(len(users)):
            user, item = np.uint32(users[pair]), np.uint32(items[pair])
            residuals[pair] += user_before[user] * item_before[item]
            taste, trait = of_user[user], of_item[item]
            error = residuals[pair] - taste * trait
            of_user[user] = taste + rate * (error * trait - regularization * taste)
            of_item[item] = trait + rate * (error * taste - regularization * trait)
        for pair in range(len(users)):
            residuals[pair] -= of_user[np.uint32(users[pair])] * of_item[np.uint32(items[pair])]


@kernel
def slopeone(by_user: Ratings, by_item: Ratings, asked: Ragged, askers: Int32s) -> Float64s:
    """`asked` gives each item's positions among the predictions, and `askers` each position's user."""
    predictions = np.zeros(len(askers))
    # Against each other item: the summed differences of ratings, and the users who rated both.
    pairs = np.zeros((len(by_item.starts) - 1, 2))
    for item in range(len(pairs)):
        if asked.starts[item] == asked.starts[item + 1]:
            continue
        counted = 0
        for own in _span(by_item, item):
            rater, rating = by_item.codes[own], np.float64(by_item.ratings[own])
            for theirs in _span(by_user, rater):
                other = np.uint32(by_user.codes[theirs])
                pairs[other, 0] += rating - by_user.ratings[theirs]
                pairs[other, 1] += 1
            counted += by_user.starts[rater + 1] - by_user.starts[rater]
        for place in _span(asked, item):
            total = weight = 0.0
            for theirs in _span(by_user, askers[asked.values[place]]):
                other = np.uint32(by_user.codes[theirs])
                total += pairs[other, 0] + pairs[other, 1] * by_user.ratings[theirs]
                weight += pairs[other, 1]
            predictions[asked.values[place]] = total / weight if weight else np.nan
        if counted > len(pairs):
            pairs.fill(0)
            continue
        for own in _span(by_item, item):
            for theirs in _span(by_user, by_item.codes[own]):
                pairs[by_user.codes[theirs], 0] = pairs[by_user.codes[theirs], 1] = 0
    return predictions


@kernel
def pcc(
    by_user: Ratings,
    by_item: Ratings,
    means: Float64s,
    deviations: Float64s,
    asked: Ragged,
    neighbours: int,
    min_overlap: int,
    min_similarity: float,
) -> Float64s:
    """Neighbours rank by correlation, rounded to float32, and then by id.

    `deviations` lies beside `by_item`: each rating less its user's mean.
    """
    predictions = np.zeros(len(asked.values))
    # With each other user, over their common items: the products, both sums of squares, and the count.
    moments = np.zeros((len(means), 4))
    # The users met, with repeats. Once it is full, looking at everyone costs less.
    met, everyone = np.zeros(len(means), np.int64), np.arange(len(means))
    votes = np.zeros((len(by_item.starts) - 1, 2))
    for user in range(len(means)):
        if asked.starts[user] == asked.starts[user + 1]:
            continue
        met_count = 0
        for own in _span(by_user, user):
            deviation, raters = by_user.ratings[own] - means[user], _span(by_item, by_user.codes[own])
            for theirs in raters:
                other, their_deviation = np.uint32(by_item.codes[theirs]), deviations[theirs]
                moments[other, 0] += deviation * their_deviation
                moments[other, 1] += deviation * deviation
                moments[other, 2] += their_deviation * their_deviation
                moments[other, 3] += 1
            for theirs in raters:
                if met_count == len(met):
                    break
                met[met_count] = by_item.codes[theirs]
                met_count += 1

        nearest = [(0.0, 0) for _ in range(0)]
        for candidate in met[:met_count] if met_count < len(met) else everyone:
            if candidate != user and moments[candidate, 3] >= min_overlap and moments[candidate, 0] > _ROUNDING:
                variances = moments[candidate, 1] * moments[candidate, 2]
                similarity = np.float64(np.float32(moments[candidate, 0] / np.sqrt(variances)))
                if similarity > min_similarity and len(nearest) < neighbours:
                    heappush(nearest, (similarity, -candidate))
                elif similarity > min_similarity:
                    heappushpop(nearest, (similarity, -candidate))
            for moment in range(4):
                moments[candidate, moment] = 0

        for place in _span(asked, user):
            votes[asked.values[place], 0] = votes[asked.values[place], 1] = 0
        for weight, negated in nearest:
            for theirs in _span(by_user, -negated):
                item = np.uint32(by_user.codes[theirs])
                votes[item, 0] += weight * (by_user.ratings[theirs] - means[-negated])
                votes[item, 1] += weight
        for place in _span(asked, user):
            total, weights = votes[asked.values[place], 0], votes[asked.values[place], 1]
            predictions[place] = means[user] + total / weights if weights else np.nan
    return predictions


@kernel
def matching_degrees(
    by_user: Ratings, by_item: Ratings, user: int, top: float, penalty: float, average: bool
) -> Float64s:
    """One user's degree with every user: over their common items, the sum or mean of top - penalty x |difference|."""
    degrees, common = np.zeros(len(by_user.starts) - 1), np.zeros(len(by_user.starts) - 1)
    for own in _span(by_user, user):
        rating = np.float64(by_user.ratings[own])
        for theirs in _span(by_item, by_user.codes[own]):
            other = np.uint32(by_item.codes[theirs])
            degrees[other] += abs(rating - by_item.ratings[theirs])
            common[other] += 1
    for candidate in range(len(degrees)):
        if common[candidate] and average:
            degrees[candidate] = top - penalty * (degrees[candidate] / common[candidate])
        else:
            degrees[candidate] = top * common[candidate] - penalty * degrees[candidate]
    return degrees

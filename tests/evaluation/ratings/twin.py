"""The predictors and the fuzzy filter, slowly and as defined. Each user's ratings are {item: rating}."""

import random
from math import nan, sqrt
from statistics import fmean, pstdev

import numpy as np

from tests.metrics.lists import ragged
from whyrec.evaluation.ratings.matrix import Ratings


def drawn(seed, users=25, items=14):
    draw = random.Random(seed)
    return [{item: draw.randint(1, 5) for item in draw.sample(range(items), draw.randint(1, 9))} for _ in range(users)]


def matrix(ratings):
    return Ratings(*ragged(ratings), np.float32([rating for own in ratings for rating in own.values()]))


def slopeone(ratings, user, item):
    guesses = [
        rating + theirs[item] - theirs[other]
        for other, rating in ratings[user].items()
        for theirs in ratings
        if item in theirs and other in theirs
    ]
    return fmean(guesses) if guesses else nan


def pcc(ratings, user, item, neighbours, min_overlap):
    means = [fmean(own.values()) for own in ratings]
    centred = [{key: rating - mean for key, rating in own.items()} for own, mean in zip(ratings, means, strict=True)]
    similarities = {}
    for other, theirs in enumerate(centred):
        pairs = [(own, theirs[key]) for key, own in centred[user].items() if key in theirs]
        norm = sqrt(sum(a * a for a, _ in pairs) * sum(b * b for _, b in pairs))
        if other != user and len(pairs) >= min_overlap and norm and (product := sum(a * b for a, b in pairs)) > 1e-9:
            similarities[other] = float(np.float32(product / norm))
    nearest = sorted(similarities, key=lambda other: (-similarities[other], other))[:neighbours]
    voters = [other for other in nearest if item in ratings[other]]
    if not voters:
        return nan
    return means[user] + fmean([centred[other][item] for other in voters], [similarities[other] for other in voters])


def funksvd_epoch(users, items, triples, rate, regularization):
    for factor in range(len(users)):
        for user, item, rating in triples:
            error = rating - users[:, user] @ items[:, item]
            taste, trait = users[factor, user], items[factor, item]
            users[factor, user] += rate * (error * trait - regularization * taste)
            items[factor, item] += rate * (error * taste - regularization * trait)


def mean_highs(ratings, top, penalty, average):
    def degree(own, theirs):
        terms = [top - penalty * abs(rating - theirs[item]) for item, rating in own.items() if item in theirs]
        return sum(terms) / (len(terms) if average and terms else 1)

    rows = [[degree(own, theirs) for theirs in ratings if theirs is not own] for own in ratings]
    degrees = [value for row in rows for value in row]
    low = max(fmean(degrees) - 2 * pstdev(degrees), min(degrees))
    high = min(fmean(degrees) + 2 * pstdev(degrees), max(degrees))
    return [fmean(min(max((value - low) / (high - low), 0), 1) for value in row) for row in rows], low, high

"""A small log with tastes in it, and ways to evaluate it."""

import csv
import random

import numpy as np
import pyarrow as pa

from whyrec.evaluation.bench import Bench
from whyrec.evaluation.plan import Study
from whyrec.evaluation.source import Data
from whyrec.interactions import Interactions, Labels
from whyrec.miners.shards import MapShards

HOUR = 3600
START = 1_700_000_000


def rows(users=120, seed=0):
    """(user, item, seconds, rating). A user walks round a ring of 40 items, and likes the even or the odd ones."""
    draw, found = random.Random(seed), []
    for user in range(users):
        item, time = draw.randrange(40), START + user * HOUR
        for _ in range(draw.randint(5, 12)):
            item, time = (item + draw.choice([1, 1, 2, 3])) % 40, time + draw.randint(1, 2 * HOUR)
            found.append((f"u{user}", f"i{item}", time, 2 + 2 * ((item + user) % 2) + draw.randint(-1, 1)))
    return found


def log_of(rows, order="time"):
    users, items, times, ratings = zip(*rows, strict=True)
    return Interactions(
        Labels.encode(users), Labels.encode(items), order, time=np.int64(times) * 10**6, rating=np.float32(ratings)
    )


def write(path, rows, header=("user", "item", "timestamp", "rating")):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def split_of(log, protocol="paper", **settings):
    plan = Study(protocol=protocol, settings=settings).plan()
    return Bench(Data.of(log, "file", "log"), plan, MapShards(2)).split


def evaluated(log, map_shards=None, **asked):
    """The evaluation, and every recommendation."""
    tables = []
    bench = Bench(
        Data.of(log, "file", "log"), Study(**asked).plan(), map_shards or MapShards(2), keep_lists=tables.extend
    )
    return bench.evaluate().evaluation(), pa.concat_tables(tables)


def parts(fold):
    """The training pairs, and each test user's history and hidden items, by id."""
    users, items = fold.log.session.ids.to_pylist(), fold.log.item.ids.to_pylist()

    def by_user(lists):
        owners = fold.users[lists.owners]
        return {users[user]: [items[item] for item in lists.values[owners == user]] for user in fold.users}

    training = fold.training()
    pairs = list(zip(training.session.decode().to_pylist(), training.item.decode().to_pylist(), strict=True))
    return pairs, by_user(fold.histories), by_user(fold.hidden)

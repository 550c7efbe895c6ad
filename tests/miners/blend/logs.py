"""Small logs with a known structure."""

import numpy as np

from whyrec.interactions import Interactions, Labels
from whyrec.methods.blend import Blend
from whyrec.miners.blend import miner
from whyrec.miners.sessions import Sessions
from whyrec.miners.shards import MapShards
from whyrec.rfer.index import build_index
from whyrec.rfer.retrieval import Histories, recommend

DAY = 86_400_000_000


def sessions_of(rows, ordered=True, times=None):
    items = np.concatenate(rows).astype(np.uint32)
    vocabulary = [f"{code:04}" for code in range(items.max() + 1)]
    return Sessions(vocabulary, np.cumsum([0, *map(len, rows)]), items, ordered, times)


def walks(count, items=60, step=1, length=6, seed=0):
    """Sessions that go round a ring of items, `step` at a time."""
    return [
        (first + step * np.arange(length)) % items for first in np.random.default_rng(seed).integers(0, items, count)
    ]


def jumbles(count, items=40, longest=12, seed=0):
    random = np.random.default_rng(seed)
    shares = 1 / np.arange(2, items + 2)
    lengths = random.integers(1, longest, count)
    return [random.choice(items, length, replace=False, p=shares / shares.sum()) for length in lengths]


def hourly(rows):
    """One session an hour."""
    return np.repeat(np.arange(len(rows)) * 3_600_000_000, list(map(len, rows)))


def mined(sessions, threads=1, **settings):
    return miner.mine(sessions, Blend(**{"fit_steps": 60} | settings), MapShards(threads))


def top(catalog, histories, n=1):
    flat = Histories(np.cumsum([0, *map(len, histories)]), np.concatenate(histories).astype(np.int32))
    return recommend(build_index(catalog), flat, Blend(), n).items


def log_of(rows, order):
    """From rows of user, session, item, day and event type."""
    users, sessions, items, days, events = zip(*rows, strict=True)
    return Interactions(
        session=Labels.encode(sessions),
        item=Labels.encode(items),
        order=order,
        user=Labels.encode(users) if any(users) else None,
        time=(np.array(days) * DAY).astype(np.int64),
        event=Labels.encode(events) if any(events) else None,
    )


def shop_rows(typed=False, people=60, items=30):
    """People return for favourites of their own. Typed visits view items, cart some, and purchase some of those."""
    random, rows = np.random.default_rng(0), []
    for person in range(people):
        favourites, day = random.choice(items, 4, replace=False), random.random() * 30
        for visit in range(random.integers(1, 8)):
            chosen = [*favourites[random.random(4) < 0.6], *random.integers(items, size=2)]
            events = [(item, "view" if typed else None) for item in random.permutation(chosen)]
            for before, after in [("view", "cart"), ("cart", "purchase")] * typed:
                events += [(item, after) for item, event in events if event == before and random.random() < 0.5]
            day += random.integers(2, 12)
            for step, (item, event) in enumerate(events):
                rows.append((f"u{person}", f"s{person}-{visit}", f"i{item:02}", day + step / 1440, event))
    return rows


def shop_log(order, typed=False):
    return log_of(shop_rows(typed), order)

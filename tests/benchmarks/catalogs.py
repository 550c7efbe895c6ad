"""A catalog of 200,000 items: what list options cost a request, and what a change to one item costs a replica."""

import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import numpy as np

from tests.benchmarks.harness import Row, generated_log
from tests.benchmarks.serving import in_turns, rates, sampled_sessions, served
from whyrec.items import ItemDetails
from whyrec.serving.recommending import answers_json, context_of
from whyrec.serving.replica import Replica
from whyrec.serving.requests import RecommendRequest
from whyrec.store import items
from whyrec.workflows.transfers import import_model

LARGE, SMALL = 200_000, 2_000
MODELS, CHANGES = 10, 1_000
OPTIONS = {
    "where": {"price": {"max": 80}},
    "max_per": {"brand": 2},
    "boosts": [{"where": {"brand": "b0"}, "factor": 1.2}],
}


def details(item_count):
    random = np.random.default_rng(0)
    brands, prices = np.minimum(random.zipf(1.3, item_count) - 1, 500), random.integers(1, 100, item_count)
    return [
        ItemDetails(f"i{code:07}", f"The title of item {code}", attributes={"brand": f"b{brand}", "price": price})
        for code, (brand, price) in enumerate(zip(brands.tolist(), prices.tolist(), strict=True))
    ]


def options_against_plain(folder, log, api):
    plain = [{"items": history} for _, history in sampled_sessions(log)]
    api.call("POST", "/recommend", json=OPTIONS)
    ours, theirs = in_turns(folder, (api.url, [body | OPTIONS for body in plain]), (api.url, plain))
    return rates("with a filter, a cap and a boost", f"{LARGE:,} items", ours.rate, "the plain call", theirs.rate, 0.7)


def placement_against_plain(folder, log, api):
    """An arm needs a visitor, whose stored history is then read. So it is also set against a call that names one."""
    api.call("PUT", "/admin/placements/page", json=OPTIONS | {"arms": [{"name": "a"}, {"name": "b", "n": 10}]})
    plain = [{"items": history} for _, history in sampled_sessions(log)]
    visits = [body | {"session": f"visit-{place}"} for place, body in enumerate(plain)]
    placed = [body | {"placement": "page"} for body in visits]
    ours, *others = in_turns(folder, *((api.url, bodies) for bodies in (placed, visits, plain)))
    path = "a placement with a filter, a cap, a boost and an arm"
    for name, theirs in zip(("the plain call with a session", "the plain call"), others, strict=True):
        yield rates(path, f"{LARGE:,} items", ours.rate, name, theirs.rate, 0.7)


def costs_of_changes(folder, store, stock):
    """A replica's processor time for all changes, and for all expiries. Each is followed by a list from every model."""
    replica = Replica(store, store.config)
    replica.model().save(folder / "saved")
    names = ["default", *(import_model(store, folder / "saved", f"m{at}", "default").model for at in range(1, MODELS))]
    requests = [RecommendRequest(model=name, where=OPTIONS["where"], n=1) for name in names]

    def cost():
        start = time.thread_time()
        replica.refresh()
        for request in requests:
            answers_json(replica, [(request, context_of(replica, request))])
        return time.thread_time() - start

    cost()
    ends, patches, expiries = [datetime.now(UTC) + timedelta(days=1, seconds=at) for at in range(CHANGES)], 0, 0
    for row, end in zip(stock[:: len(stock) // CHANGES], ends, strict=True):
        change = ItemDetails(row.item, f"Now {row.title}", available_until=end, attributes={"price": 90})
        items.merge(store, "default", [change])
        patches += cost()
    for end in ends:
        with patch("time.time", end.timestamp):
            expiries += cost()
    return patches, expiries


def measure(data):
    costs = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for count in LARGE, SMALL:
            log, stock = generated_log(0.1, item_count=count), details(count)
            with served(folder / str(count), log, stock) as (store, api):
                if count == LARGE:
                    yield options_against_plain(folder, log, api)
                    yield from placement_against_plain(folder, log, api)
                api.stop()
                costs[count] = costs_of_changes(folder, store, stock)
    for what, large, small in zip(("changes to one item", "items that expire"), *costs.values(), strict=True):
        yield Row.cost(f"{CHANGES:,} {what}, {MODELS} models", f"{LARGE:,} items", large, f"{SMALL:,} items", small, 2)

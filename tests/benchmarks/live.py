"""`/recommend` while 1,000 events a second arrive, with live counts and without. All on loopback."""

import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from tests.benchmarks.harness import Row, generated_log, resident
from tests.benchmarks.serving import in_turns, rates, sampled_sessions, served
from whyrec.rfer.live.votes import MOST_VOTES

EVENTS_A_SECOND, BATCH = 1_000, 100
MEMORY_SECONDS = 120
DATA = "generated, 1M; SQLite"


def batches(log, size):
    """Visitors keep changing, and one event in ten is for an item that is newer than the model."""
    random, ids = np.random.default_rng(0), log.item.ids.to_pylist()
    while True:
        users, codes = random.integers(10**7, size=size).tolist(), random.choice(log.item.codes, size).tolist()
        items = [ids[code] if user % 10 else f"new{code % 200}" for user, code in zip(users, codes, strict=True)]
        yield {"events": [{"user": f"u{user}", "item": item} for user, item in zip(users, items, strict=True)]}


@contextmanager
def arriving(api, log):
    stopping = threading.Event()

    def send():
        start = time.monotonic()
        for sent, batch in enumerate(batches(log, BATCH)):
            if stopping.wait(max(0, start + sent * BATCH / EVENTS_A_SECOND - time.monotonic())):
                return
            api.call("POST", "/events", json=batch)

    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield
    finally:
        stopping.set()
        sender.join()


def measure(data):
    log = generated_log(0.1)
    with tempfile.TemporaryDirectory() as scratch, served(Path(scratch) / "sqlite", log) as (_, api):
        for _, batch in zip(range(2 * MOST_VOTES // 5_000), batches(log, 5_000), strict=False):
            api.call("POST", "/events", json=batch)
        on = [{"items": history} for _, history in sampled_sessions(log)]
        off = [body | {"live": False} for body in on]
        with arriving(api, log):
            ours, theirs = in_turns(Path(scratch), (api.url, on), (api.url, off), seconds=4)
            kinds = api.call("POST", "/recommend", json={})["recommendations"]
            assert any(reason["kind"] == "live" for place in kinds for reason in place["because"])
            yield rates("`POST /recommend`, 1,000 events a second", DATA, ours.rate, "`live` off", theirs.rate, 0.8)
            sizes = []
            for _ in range(2):
                time.sleep(MEMORY_SECONDS)
                processes = api.process, *api.descendants()
                sizes.append(sum(resident("RssAnon", one.pid) for one in processes) / 2**20)
            yield Row.cost("memory after 4 more minutes", DATA, sizes[1], "after 2", sizes[0], 1.05, "MB")

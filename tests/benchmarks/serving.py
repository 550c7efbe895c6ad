"""`whyrec serve` under wrk, beside an empty FastAPI route; and events beside a bare insert. All on loopback."""

import http.client
import json
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from statistics import median
from typing import NamedTuple

import httpx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tests.benchmarks.harness import Row, generated_log, real_log
from tests.services import PostgresServer, RedisServer, free_port
from tests.stack.processes import ADMIN_KEY, Api, eventually
from whyrec.config import Config
from whyrec.interactions import Labels
from whyrec.items import ItemDetails
from whyrec.methods.registry import DEFAULT_METHOD
from whyrec.store import items
from whyrec.store.database import Store
from whyrec.workflows.imports import ImportRequest, run_import
from whyrec.workflows.trainings import TrainRequest, run_training

SETS = ("retailrocket", "onlineretail")
CONNECTIONS, SECONDS, ROUNDS = 32, 2, 3
REQUESTS = 5_000
CATEGORIES = 10
EVENTS_IN_BATCH, BATCHES = 1_000, 20

EMPTY_APP = """
import sys, uvicorn
from fastapi import FastAPI
app = FastAPI()
@app.post("/recommend")
async def empty():
    return {}
uvicorn.run(app, port=int(sys.argv[1]), log_config=None, access_log=False, proxy_headers=False, server_header=False)
"""
WRK_SCRIPT = """
local requests, place = {}, 0
function init(args)
    local headers = {["Content-Type"] = "application/json", Authorization = "Bearer " .. args[2]}
    for body in io.lines(args[1]) do requests[#requests + 1] = wrk.format("POST", "/recommend", headers, body) end
end
function request()
    place = place % #requests + 1
    return requests[place]
end
function done(summary, latency)
    local errors = summary.errors
    local failed = errors.status + errors.read + errors.write + errors.timeout
    print(summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3, failed)
end
"""


class Load(NamedTuple):
    rate: float  # requests a second
    p99: float  # milliseconds


def under_wrk(folder, url, bodies, connections, seconds):
    (folder / "load.lua").write_text(WRK_SCRIPT)
    (folder / "bodies").write_text("".join(json.dumps(body) + "\n" for body in bodies))
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", "load.lua", url, "--", "bodies", ADMIN_KEY]
    rate, p99, failed = subprocess.check_output(command, cwd=folder, text=True).splitlines()[-1].split()
    assert failed == "0", f"{failed} requests failed"
    return Load(float(rate), float(p99))


def in_turns(folder, *trials, connections=CONNECTIONS, seconds=SECONDS):
    """The medians of each (url, bodies), over rounds in which they take turns."""
    rounds = [[under_wrk(folder, *trial, connections, seconds) for trial in trials] for _ in range(ROUNDS)]
    return [Load(*map(median, zip(*loads, strict=True))) for loads in zip(*rounds, strict=True)]


@contextmanager
def empty_server():
    port = free_port()

    def answers():
        try:
            return httpx.post(f"http://127.0.0.1:{port}/recommend", trust_env=False).is_success
        except httpx.ConnectError:
            return False

    # In a session of its own, as ours is: Linux shares processor time among sessions.
    with subprocess.Popen([sys.executable, "-c", EMPTY_APP, str(port)], start_new_session=True) as server:
        try:
            eventually(answers)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


@contextmanager
def served(folder, log, details=None, **urls):
    """A store that holds the log and the default method's model, and a server on it."""
    columns = {"session": log.session.decode(), "item": log.item.decode()}
    columns |= {"user": log.user.decode()} if log.user else {}
    timed = {"time": pa.array(log.time, pa.timestamp("us"))} if log.time is not None else {}
    folder.mkdir()
    pq.write_table(pa.table(columns | timed), folder / "log.parquet")
    with Store.open(Config(home=folder / "home", **urls)) as store:
        run_import(store, ImportRequest(), folder / "log.parquet")
        named = enumerate(log.item.ids.to_pylist())
        details = details or [
            ItemDetails(item, f"The title of item {item}", (f"c{code % CATEGORIES}",)) for code, item in named
        ]
        items.merge(store, "default", details)
        run_training(store, TrainRequest())
        variables = {f"WHYREC_{name.upper()}": url for name, url in urls.items()}
        api = Api(folder, ["serve", "--port", 0, "--no-worker"], WHYREC_ADMIN_KEY=ADMIN_KEY, **variables)
        try:
            api.call("GET", "/health/ready")
            yield store, api
        finally:
            api.stop()


def sampled_sessions(log):
    """The ids and the items of sessions drawn at random."""
    sessions = log.sessions(keep="last")
    for session in np.random.default_rng(0).choice(len(sessions), REQUESTS).tolist():
        codes = sessions.items[sessions.starts[session] : sessions.starts[session + 1]]
        yield log.session.ids[session].as_py(), [sessions.vocabulary[code] for code in codes]


def rates(path, name, ours, against, theirs, target, unit="requests/s"):
    return Row(path, name, ours, against, theirs, ours / theirs, target, unit=unit)


def against_empty(folder, name, log, store, api, empty_url):
    """The items have titles and categories, so the default model has attribute rules."""
    run_training(store, TrainRequest(model="bare", dataset="default", settings={"attribute_rules": False}))
    bodies = [{"items": history, "n": 10} for _, history in sampled_sessions(log)]
    bare = [body | {"model": "bare"} for body in bodies]
    api.call("POST", "/recommend", json=bare[0])
    ours, without, empty = in_turns(folder, (api.url, bodies), (api.url, bare), (empty_url, bodies))
    yield rates(f"`POST /recommend`, `{DEFAULT_METHOD}`", name, ours.rate, "an empty FastAPI route", empty.rate, 0.75)
    yield Row.cost("its p99", name, ours.p99, "an empty FastAPI route", empty.p99, 3, "ms")
    yield rates("without attribute rules", name, without.rate, "an empty FastAPI route", empty.rate, 0.75)


def long_against_short(folder, name, log, api):
    random, sessions = np.random.default_rng(0), log.sessions()
    vocabulary, shares = np.array(sessions.vocabulary), sessions.item_supports() / len(sessions.items)

    def trial(length):
        return api.url, [{"items": random.choice(vocabulary, length, False, shares).tolist()} for _ in range(100)]

    long, short = in_turns(folder, trial(1_000), trial(10), connections=1, seconds=1)
    return Row.cost("a 1,000-item history over HTTP", name, 1e6 / long.rate, "10 items", 1e6 / short.rate, 100, "µs")


def by_user(folder, name, log, api):
    """Each user's last item is a live event too, so that both parts of a history are read."""
    sample = list(sampled_sessions(log))
    api.call("POST", "/events", json={"events": [{"user": user, "item": history[-1]} for user, history in sample]})
    plain = [{"items": history} for _, history in sample]
    personal = [
        {"user": user, "categories": [f"c{place % CATEGORIES}"], "receipt": True}
        for place, (user, _) in enumerate(sample)
    ]
    ours, theirs = in_turns(folder, (api.url, personal), (api.url, plain))
    return rates("by user, with a category and a receipt", name, ours.rate, "the plain call", theirs.rate, 0.6)


def by_customer(folder, log):
    """The log's sessions are dealt out among customers, who get about 500 rows each, as a grocer's have."""
    log = replace(log, user=Labels.encode(pa.array(log.session.codes % (len(log) // 500)).cast(pa.string())))
    with served(folder / "customers", log) as (_, api):
        plain = [{"items": history} for _, history in sampled_sessions(log)]
        personal = [{"user": user} for user in log.user.ids.to_pylist()]
        ours, theirs = in_turns(folder, (api.url, personal), (api.url, plain))
    return rates("by user, with 500 rows each", "generated, 1M", ours.rate, "the plain call", theirs.rate, 0.6)


def events_against_insert(name, store, api):
    """The bare insert is the driver's `executemany` into the same table, with a commit for each batch."""
    random, numbers = np.random.default_rng(0), count()
    marks = ", ".join(["%s" if store.config.database_url else "?"] * 7)
    insert = f"INSERT INTO events (dataset, id, user_id, session, item, time, received) VALUES ({marks})"
    ours, theirs = [], []

    def batch():
        drawn = random.integers(100_000, size=(EVENTS_IN_BATCH, 2)).tolist()
        return [(f"e{next(numbers):09}", f"u{user}", f"s{user}", f"i{item}") for user, item in drawn]

    with closing(http.client.HTTPConnection(*api.address)) as client, closing(store.backend.connect()) as driver:
        for _ in range(BATCHES):
            fields = "id", "user", "session", "item", "time"
            events = [dict(zip(fields, (*row, "2025-01-01T00:00:00Z"), strict=True)) for row in batch()]
            body, start = json.dumps({"events": events}), time.perf_counter()
            client.request("POST", "/events", body, {"Authorization": f"Bearer {ADMIN_KEY}"})
            assert json.load(client.getresponse())["accepted"] == EVENTS_IN_BATCH
            ours.append(EVENTS_IN_BATCH / (time.perf_counter() - start))

            rows = [("default", *row, 1_735_689_600_000_000, time.time_ns() // 1000) for row in batch()]
            start = time.perf_counter()
            driver.execute("BEGIN")
            driver.cursor().executemany(insert, rows)
            driver.execute("COMMIT")
            theirs.append(EVENTS_IN_BATCH / (time.perf_counter() - start))
    return rates("`POST /events`, 1,000 a call", name, median(ours), "a bare insert", median(theirs), 0.5, "events/s")


def measure(data):
    with tempfile.TemporaryDirectory() as scratch, empty_server() as empty_url:
        folder, log = Path(scratch), generated_log(0.1)
        with served(folder / "sqlite", log) as (store, api):
            yield from against_empty(folder, "generated, 1M", log, store, api, empty_url)
            yield long_against_short(folder, "generated, 1M", log, api)
            yield by_user(folder, "generated, 1M; SQLite", log, api)
            yield events_against_insert("SQLite", store, api)
        yield by_customer(folder, log)
        with PostgresServer(durable=True) as postgres, RedisServer() as redis:
            urls = {"database_url": postgres.new_database(), "redis_url": redis.url}
            with served(folder / "postgres", log, **urls) as (store, api):
                yield by_user(folder, "generated, 1M; Postgres, Redis", log, api)
                yield events_against_insert("Postgres, Redis", store, api)
        for name in SETS if data else ():
            log = real_log(data, name)
            with served(folder / name, log) as (store, api):
                yield from against_empty(folder, name, log, store, api, empty_url)

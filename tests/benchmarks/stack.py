"""The time limits of the service: two replicas and two workers on Postgres and Redis, under steady load."""

import io
import secrets
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq
from prometheus_client import CollectorRegistry, Histogram

from tests.benchmarks.harness import Row, best_of, generated_log
from tests.services import PostgresServer, RedisServer
from tests.stack.load import steady_load
from tests.stack.processes import ADMIN_KEY, WORKER_TIMEOUT, Stack, eventually, have_ended
from whyrec.api.meter import BOUNDS, Meter

LIMIT_SECONDS = 2.0
SWAPS = 20
CANCELS = 3
FROZEN_SECONDS = 60


def measure(data):
    yield from metering()
    with (
        TemporaryDirectory() as folder,
        PostgresServer(durable=True) as postgres,
        RedisServer() as redis,
        Stack(Path(folder), postgres, redis) as stack,
    ):
        api = stack.complete().replicas[0]
        api.result(api.upload("default", generated_file()))
        rules = api.result(api.train("default", method="ibcf"))["rules"]
        stack.serves("default", 1)
        with steady_load(stack.replicas, {"items": ["i0000001", "i0000002"]}, pause=0.002) as load:
            yield from swapping(stack, f"{rules:,} rules")
            yield from stopping(stack, "1,000,000 generated interactions")
        print(f"None of {len(load.bodies()):,} requests failed.", file=sys.stderr)
        yield from freezing(stack, f"{rules:,} rules")


def generated_file():
    log, file = generated_log(0.1), io.BytesIO()
    pq.write_table(pa.table({"session": log.session.codes, "item": log.item.ids.take(log.item.codes)}), file)
    return file.getvalue()


def within_limit(path, data, seconds):
    return Row.cost(path, data, max(seconds), "the limit", LIMIT_SECONDS, 1)


def swapping(stack, data):
    api = stack.replicas[0]

    def swap(version):
        """From sending the request until both replicas have answered with the version."""
        started = time.perf_counter()
        api.activate("default", version)
        stack.serves("default", version)
        return time.perf_counter() - started

    fresh = [swap(api.result(api.train("default", activate=False))["version"]) for _ in range(3)]
    yield within_limit("activating a version that no replica has cached, worst of 3", data, fresh)
    yield within_limit(f"swapping versions, worst of {SWAPS}", data, [swap(1 + turn % 2) for turn in range(SWAPS)])
    stack.redis.stop()
    yield within_limit("swapping without Redis, worst of 6", data, [swap(1 + turn % 2) for turn in range(6)])
    stack.redis.start()


def freezing(stack, data):
    """Each replica has one client for each kind of list, and one that sends events."""
    items = ["i0000001", "i0000002"]
    kinds = [
        ("/recommend", lambda user: {"items": items, "receipt": True}),
        ("/recommend", lambda user: {"user": user}),
        ("/recommend", lambda user: {"user": user, "trending": 2, "n": 201}),
        ("/recommend/batch", lambda user: {"requests": [{"user": user}, {"items": items}]}),
        ("/events", lambda user: {"user": user, "item": items[0]}),
    ]

    def ask(replica, path, body, until):
        """The slowest answer."""
        slowest = 0.0
        with replica.client(ADMIN_KEY) as client:
            while time.monotonic() < until:
                response = client.post(path, json=body(secrets.token_hex(4)))
                if path != "/events":
                    slowest = max(slowest, response.raise_for_status().elapsed.total_seconds())
                time.sleep(0.02)
        return slowest

    def until_told(part, state):
        began = time.monotonic()
        eventually(lambda: all(replica.call("GET", "/health/ready")[part] == state for replica in stack.replicas))
        return time.monotonic() - began

    for name, part, server in (("Postgres", "database", stack.postgres), ("Redis", "redis", stack.redis)):
        until = time.monotonic() + FROZEN_SECONDS + 6
        with ThreadPoolExecutor(2 * len(kinds)) as clients:
            asking = [clients.submit(ask, replica, *kind, until) for replica in stack.replicas for kind in kinds]
            time.sleep(2)
            with server.frozen():
                told = until_told(part, "away")
                answer = stack.replicas[0].call("POST", "/recommend", json={"user": "ada"})
                assert answer.get("partial_history", False) == (part == "database")
                time.sleep(FROZEN_SECONDS - told)
            told = max(told, until_told(part, "reachable"))
        slowest = max(client.result() for client in asking)
        yield Row.cost(f"the slowest list, with {name} frozen for a minute", data, slowest, "the limit", 1.0, 1)
        yield Row.cost(f"until readiness tells that {name} froze or thawed", data, told, "the limit", 5.0, 1)


def stopping(stack, data):
    api = stack.replicas[0]

    def mining(**recipe):
        job = api.train("other", dataset="default", **recipe)
        eventually(lambda: api.call("GET", f"/admin/jobs/{job['id']}")["stage"] == "mining")
        return job

    def cancel():
        job = mining(method="rudin", settings={"max_size": 4, "min_support": 2, "raise_min_support": True})
        time.sleep(1)  # so that it is inside a kernel
        [process] = stack.worker_of(job).job_processes()
        started = time.perf_counter()
        api.call("POST", f"/admin/jobs/{job['id']}/cancel")
        eventually(lambda: have_ended([process]), pause=0.005)
        return time.perf_counter() - started

    seconds = [cancel() for _ in range(CANCELS)]
    yield within_limit(f"cancel, until the mining process is gone, worst of {CANCELS}", data, seconds)

    job = mining(method="ibcf")
    stack.worker_of(job).kill()
    started = time.perf_counter()
    eventually(lambda: api.call("GET", f"/admin/jobs/{job['id']}")["attempts"] == 2)
    seconds = time.perf_counter() - started
    api.result(job)
    assert [version["number"] for version in api.call("GET", "/models/other/versions")["items"]] == [1]
    yield Row.cost(
        "a worker killed while mining, until the other takes over", data, seconds, "its timeout", WORKER_TIMEOUT
    )


def metering():
    calls, meter = range(200_000), Meter()
    histogram = Histogram("seconds", "", ["method", "route", "status"], registry=CollectorRegistry(), buckets=BOUNDS)
    ours = best_of(lambda: [meter.record("POST", "/recommend", 200, 0.0002, "id") for _ in calls])
    theirs = best_of(lambda: [histogram.labels("POST", "/recommend", "200").observe(0.0002) for _ in calls])
    yield Row.speedup(
        "counting requests for /metrics", f"{len(calls):,} requests", ours, "prometheus-client", theirs, 2
    )

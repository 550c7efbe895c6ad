"""What storing costs: imports, training, events, catalogs and histories, each beside the bare work underneath."""

import multiprocessing
import secrets
import sqlite3
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import numpy as np
import psycopg
import pyarrow as pa

from tests.benchmarks.harness import THREADS, Row, best_of, generated_log, resident
from tests.services import PostgresServer
from tests.stack.processes import ADMIN_KEY, Api
from whyrec.config import Config
from whyrec.serving.loader import Loader
from whyrec.store import bundles, catalogs, events, interactions, snapshots
from whyrec.store.database import Store
from whyrec.store.events import Event
from whyrec.store.histories import DatasetHistories
from whyrec.workflows.imports import ImportRequest, run_import
from whyrec.workflows.trainings import TrainRequest, run_training

BATCHES, BATCH = 60, 1_000
LARGE_CATALOG = TrainRequest(method="ar", settings={"k": 320})


def measure(data):
    log = generated_log()
    with tempfile.TemporaryDirectory() as scratch, PostgresServer(durable=True) as postgres:
        folder = Path(scratch)
        yield from imports(folder, log)
        for name, url in (("SQLite", None), ("Postgres", postgres.new_database())):
            with opened(folder, url) as store:
                yield event_rate(store, name)
                with interactions.staged(store, log) as rows, store.change() as connection:
                    interactions.publish(connection, "default", rows, "new")
                version, training_rows = apart(training, store.config, name)
                yield from training_rows
                if url:
                    yield from catalog_load(store, version)
                    yield second_process(folder, store, version, postgres.new_database())
                else:
                    yield history_lookup(store, log)
                    yield events_during_publishing(store, version)


@contextmanager
def opened(folder, url=None):
    with (
        tempfile.TemporaryDirectory(dir=folder) as home,
        Store.open(Config(home=home, database_url=url, threads=THREADS)) as store,
    ):
        yield store


def process():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def apart(work, *arguments):
    with process() as pool:
        return pool.submit(work, *arguments).result()


def imports(folder, log):
    """A file grouped by user is stored as it stands; one in the order of time must be sorted."""
    table = pa.table({"user": log.session.decode(), "item": log.item.decode(), "timestamp": log.time // 1_000_000})
    path = folder / "log.csv"
    shuffled = np.random.default_rng(0).permutation(len(log))
    for layout, rows in (("grouped by user", table), ("shuffled", table.take(shuffled))):
        duckdb.from_arrow(rows).write_csv(str(path))

        def theirs():
            with duckdb.connect(config={"threads": THREADS}) as connection:
                connection.execute("CREATE TABLE log AS FROM read_csv(?)", [str(path)])

        def ours():
            with opened(folder) as store:
                return run_import(store, ImportRequest(), path).seconds

        seconds = min((ours() for _ in range(2)), key=lambda seconds: sum(seconds.values()))
        data, total = f"10M CSV rows, {layout}", sum(seconds.values())
        yield Row.cost("import, reading and storing", data, total, "duckdb read_csv into a table", best_of(theirs), 3)
        yield Row.cost("import, storing alone", data, seconds["store"], "its reading", seconds["read"], 1)


def train_tiny(store, name):
    with interactions.staged(store, generated_log(0.0001)) as rows, store.change() as connection:
        interactions.publish(connection, name, rows, "new")
    run_training(store, LARGE_CATALOG.model_copy(update={"model": name, "dataset": name}))


def training(config, database):
    """In a fresh process, whose idle size is taken after a tiny training has loaded all the code."""
    with Store.open(config) as store:
        train_tiny(store, "tiny")
        idle = resident("VmRSS")
        Path("/proc/self/clear_refs").write_text("5")
        version = run_training(store, LARGE_CATALOG)
        peak = resident("VmHWM") - idle
        log = interactions.load(store, "default").interactions
        inputs = sum(column.nbytes for column in (log.session.codes, log.session.ids, log.item.codes, log.time))
        needed = inputs + bundles.describe(store, version.catalog).size
    seconds, data = version.seconds, f"10M rows, {version.rules / 1e6:.1f}M rules, {database}"
    return version, [
        Row.cost(
            "train, reading and storing",
            data,
            seconds["read"] + seconds["store"],
            "its mining and indexing",
            seconds["mine"] + seconds["index"],
            1,
        ),
        Row.cost("train, peak memory", data, peak / 2**20, "input arrays plus catalog", needed / 2**20, 3, "MB"),
    ]


def driver(store):
    if store.config.database_url:
        return closing(psycopg.connect(store.config.database_url.get_secret_value()))
    connection = sqlite3.connect(store.url.database)
    connection.execute("PRAGMA synchronous = FULL")
    return closing(connection)


def event_rate(store, database):
    """The bare table has the same values, a primary key on the id, and the same durability."""
    random = np.random.default_rng(0)
    marks = ", ".join(["%s" if store.config.database_url else "?"] * 5)
    ours = theirs = 0.0
    with interactions.staged(store, generated_log(0.001)) as rows, store.change() as connection:
        interactions.publish(connection, "live", rows, "new")
    with driver(store) as connection:
        connection.execute(
            "CREATE TABLE bare (item TEXT, user_id TEXT, session TEXT, id TEXT PRIMARY KEY, time BIGINT)"
        )
        connection.commit()
        for _ in range(BATCHES):
            pairs = zip(random.integers(34_000, size=BATCH), random.integers(1_200_000, size=BATCH), strict=True)
            batch = [
                Event(f"i{item:07}", f"s{user:07}", None, secrets.token_hex(16), time.time_ns() // 1000)
                for item, user in pairs
            ]
            plain = [event[:5] for event in batch]
            start = time.perf_counter()
            events.add(store, "live", batch)
            middle = time.perf_counter()
            connection.cursor().executemany(f"INSERT INTO bare VALUES ({marks})", plain)
            connection.commit()
            ours, theirs = ours + middle - start, theirs + time.perf_counter() - middle
    rates = BATCHES * BATCH / ours, BATCHES * BATCH / theirs
    return Row(
        "events",
        f"batches of {BATCH:,}, {database}",
        rates[0],
        "the driver's executemany",
        rates[1],
        theirs / ours,
        0.5,
        unit="a second",
    )


def catalog_load(store, version):
    """Against fetching its chunks as they are stored, compressed, and against fetching its arrays as they are used."""

    def ours():
        store.cache_folder = store.config.home / secrets.token_hex(4)
        Loader(store).load(version, warm=True)

    with driver(store) as connection:
        connection.execute("CREATE TABLE plain (data BYTEA); ALTER TABLE plain ALTER data SET STORAGE EXTERNAL")
        image = b"".join(array.tobytes() for array in catalogs.load(store, version).arrays().values())
        for start in range(0, len(image), bundles.CHUNK_BYTES):
            connection.execute("INSERT INTO plain VALUES (%b)", [image[start : start + bundles.CHUNK_BYTES]])
        connection.commit()

        def fetching(rows):
            return best_of(lambda: connection.execute(f"SELECT data FROM {rows}", binary=True).fetchall())

        path, data = "catalog to first answer, empty cache", f"{version.rules / 1e6:.1f}M rules, Postgres"
        seconds, stored = best_of(ours), f"chunks WHERE bundle = '{version.catalog}'"
        yield Row.cost(path, data, seconds, "fetching its compressed chunks", fetching(stored), 3)
        yield Row.cost(path, data, seconds, "fetching its arrays uncompressed", fetching("plain"), 3)


def second_process(folder, store, version, empty_url):
    """The processes' own memory, and the files that they map. An idle process is one that serves a tiny model."""

    def memory(url, processes):
        words = ["serve", "--port", 0, "--no-worker", "--workers", processes]
        api = Api(folder / secrets.token_hex(4), words, WHYREC_ADMIN_KEY=ADMIN_KEY, WHYREC_DATABASE_URL=url)
        try:
            for item in range(0, 34_000, 100):
                # A new connection each time, so that every process answers.
                api.call("POST", "/recommend", json={"items": [f"i{item:07}"]}, headers={"Connection": "close"})
            own = sum(resident("RssAnon", process.pid) for process in api.answering_processes())
            return (own + sum(file.stat().st_size for file in api.home.rglob("*.arrays"))) / 2**20
        finally:
            api.stop()

    with opened(folder, empty_url) as idle:
        train_tiny(idle, "default")
    url = store.config.database_url.get_secret_value()
    added = (memory(url, 2) - memory(url, 1)) - (memory(empty_url, 2) - memory(empty_url, 1))
    size, data = bundles.describe(store, version.catalog).size / 2**20, f"{version.rules / 1e6:.1f}M rules, Postgres"
    return Row.cost("a second API process, above an idle one", data, added, "the catalog", size, 0.2, "MB")


def history_lookup(store, log):
    users = log.session.ids.take(np.random.default_rng(0).integers(len(log.session.ids), size=20_000)).to_pylist()
    histories = DatasetHistories(store, snapshots.take(store).datasets["default"])
    ours = best_of(lambda: [histories.of([user]) for user in users])
    with driver(store) as connection:
        theirs = best_of(
            lambda: [connection.execute("SELECT * FROM bare WHERE id = ?", [user]).fetchall() for user in users]
        )
    each = 1e6 / len(users)
    return Row.cost(
        "a user's history, imported and live",
        "1.2M users, SQLite",
        ours * each,
        "one indexed SELECT",
        theirs * each,
        unit="µs",
    )


def staging(config, version):
    with Store.open(config) as store:
        index = catalogs.load(store, version)
        start = time.perf_counter()
        with catalogs.staged(store, index):
            return time.perf_counter() - start


def events_during_publishing(store, version):
    waits = []
    with process() as pool:
        publishing = pool.submit(staging, store.config, version)
        while not publishing.done():
            start = time.perf_counter()
            events.add(store, "live", [Event("item", "user")])
            waits.append(time.perf_counter() - start)
            time.sleep(0.005)
    data = f"{version.rules / 1e6:.1f}M rules, SQLite"
    return Row.cost(
        "longest wait of an event while a catalog is stored",
        data,
        max(waits),
        "storing the catalog",
        publishing.result(),
    )

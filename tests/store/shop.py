"""Small logs and models to store."""

from datetime import timedelta

import numpy as np
from sqlalchemy import func, select

from whyrec.interactions import Interactions, Labels
from whyrec.store import interactions, snapshots, versions
from whyrec.store.histories import DatasetHistories
from whyrec.workflows.trainings import TrainRequest, run_training

BASKETS = {"ann": "ABC", "bob": "ABD", "cy": "ABCD", "di": "BCE", "ed": "ACE", "flo": "ABE"}


def log(rows, order="file", **columns):
    """Interactions from (user, item) or (user, item, seconds) rows."""
    users, items, *times = zip(*rows, strict=True)
    time = np.array(times[0], np.int64) * 1_000_000 if times else None
    return Interactions(Labels.encode(users), Labels.encode(items), order, time=time, **columns)


def baskets(named=BASKETS):
    return log([(user, item) for user, items in named.items() for item in items])


def rows_of(loaded):
    return list(zip(loaded.users.decode().to_pylist(), loaded.item.decode().to_pylist(), strict=True))


def put(store, rows, mode="new", dataset="default"):
    with interactions.staged(store, rows) as staged, store.change() as connection:
        interactions.publish(connection, dataset, staged, mode)


def train(store, **request):
    return run_training(store, TrainRequest(**{"method": "ar"} | request))


def histories(store, dataset="default"):
    """As a replica that has just polled sees them."""
    snapshots.poll(store)
    return DatasetHistories(store, snapshots.take(store).datasets[dataset])


def history(store, user, dataset="default"):
    return "".join(histories(store, dataset).of([user])[0])


def count(store, table):
    with store.read() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def execute(store, statement):
    with store.write() as connection:
        connection.execute(statement)


def without_grace(monkeypatch):
    monkeypatch.setattr(versions, "GRACE", timedelta(0))


def write_csv(path, named=BASKETS):
    path.write_text("user,item\n" + "".join(f"{user},{item}\n" for user, items in named.items() for item in items))
    return path

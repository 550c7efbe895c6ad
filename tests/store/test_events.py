import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from sqlalchemy import update

from tests.store.shop import baskets, count, execute, histories, history, log, put, rows_of
from whyrec.errors import InputError, NotFound
from whyrec.interactions import Labels
from whyrec.store import events, interactions, tables
from whyrec.store.events import Event

SECOND = 1_000_000
STREAM = """
import itertools
from whyrec.config import Config
from whyrec.store import events
from whyrec.store.database import Store
store = Store.open(Config())
for batch in itertools.count():
    events.add(store, "default", [events.Event("A", "ann", id=f"{batch}.{place}") for place in range(20)])
    print(batch, flush=True)
"""


def test_an_id_counts_once_in_a_dataset_and_events_without_one_all_count(store):
    batch = [Event("A", "ann", id="1"), Event("B", "ann", id="1"), Event("C", "ann"), Event("C", "ann")]
    assert events.add(store, "default", batch) == 3
    assert events.add(store, "default", batch[:2]) == 0
    put(store, baskets(), dataset="other")
    assert events.add(store, "other", batch[:1]) == 1
    assert history(store, "ann") == "AC"


def test_the_same_events_sent_at_once_in_any_order_count_once(store):
    batch = [Event("A", "ann", id=str(number)) for number in range(2000)]
    events.add(store, "default", [])
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(lambda step: events.add(store, "default", batch[::step]), [1, -1, 1, -1])) == 2000


def test_events_are_refused_for_an_unknown_dataset_or_from_nobody(store):
    with pytest.raises(NotFound, match="no dataset 'shpo'"):
        events.add(store, "shpo", [Event("A", "ann")])
    with pytest.raises(InputError, match="a user or a session"):
        events.add(store, "default", [Event("A", "ann"), Event("B")])
    assert count(store, tables.events) == 0


def test_every_acknowledged_batch_outlives_a_kill_and_none_is_half_there(store, monkeypatch):
    if store.config.database_url:
        monkeypatch.setenv("WHYREC_DATABASE_URL", store.config.database_url.get_secret_value())
    with subprocess.Popen([sys.executable, "-c", STREAM], stdout=subprocess.PIPE, text=True) as writer:
        acknowledged = [writer.stdout.readline() for _ in range(30)]
        writer.kill()
        acknowledged += writer.stdout.readlines()
    stored = {id for (id,) in store.fetch("SELECT id FROM events")}
    assert stored >= {f"{int(batch)}.{place}" for batch in acknowledged for place in range(20)}
    assert len(stored) % 20 == 0


def test_a_history_goes_by_time_across_imports_and_events(store):
    put(store, log([("ann", "C", 30), ("bob", "X", 1), ("ann", "A", 10)], "time"))
    put(store, log([("ann", "B", 20)], "time"), "append")
    events.add(store, "default", [Event("A", "ann"), Event("D", "ann", time=25 * SECOND)])
    assert histories(store).of(["bob", "nobody", "ann"]) == [["X"], [], ["B", "D", "C", "A"]]
    assert histories(store).of(["ann"], live=False) == [["A", "B", "C"]]


def test_without_times_events_follow_the_files_rows(store):
    put(store, baskets({"ann": "CAB"}))
    events.add(store, "default", [Event("E", "ann", time=2), Event("D", "ann", time=1), Event("F", "ann", time=2)])
    assert history(store, "ann") == "CABDEF"


def test_a_session_serves_as_the_user_only_where_users_have_no_column(store):
    put(store, baskets({"17": "A"}), dataset="sessions")
    put(store, replace(baskets({"order": "A"}), user=Labels.encode(["17"])), dataset="customers")
    for dataset in ("sessions", "customers"):
        events.add(store, dataset, [Event("B", session="17")])
    assert (history(store, "17", "sessions"), history(store, "17", "customers")) == ("AB", "A")
    assert rows_of(interactions.load(store, "customers").interactions) == [("17", "A"), (None, "B")]


def test_a_users_events_join_the_session_of_that_name_only_where_users_have_no_column(store):
    put(store, baskets({"17": "A"}), dataset="sessions")
    put(store, replace(baskets({"17": "A"}), user=Labels.encode(["ann"])), dataset="customers")
    for dataset, sessions in {"sessions": [0, 0, 0], "customers": [0, 1, 1]}.items():
        events.add(store, dataset, [Event("B", "17"), Event("C", "17")])
        assert interactions.load(store, dataset).interactions.session.codes.tolist() == sessions


def test_events_expire_by_their_arrival(store, monkeypatch):
    monkeypatch.setattr(events, "_ROWS_PER_DELETE", 2)
    events.add(store, "default", [Event(item, "ann") for item in "ABC"])
    execute(store, update(tables.events).values(received=int(time.time() - 366 * 86_400) * SECOND))
    events.add(store, "default", [Event("D", "ann", time=0)])
    assert history(store, "ann") == "DABC"
    events.expire(store)
    assert history(store, "ann") == "D"


@pytest.mark.parametrize("users", [None, Labels.encode(["zoe"])])
def test_an_event_with_a_session_and_a_user_joins_the_earlier_ones_of_that_session(store, users):
    put(store, replace(baskets({"order": "Z"}), user=users))
    events.add(store, "default", [Event("A", session="s"), Event("X", session="other")])
    assert (history(store, "ann"), history(store, "s")) == ("", "" if users else "A")
    signing_in = [Event("B", session="s"), Event("C", "ann", "s", id="1"), Event("D", session="s")]
    events.add(store, "default", signing_in)
    events.add(store, "default", signing_in[1:2])
    assert (history(store, "ann"), history(store, "s")) == ("ABC", "" if users else "D")
    events.add(store, "default", [Event("E", "bob", "s")])
    assert (history(store, "ann"), history(store, "bob")) == ("ABC", "DE")

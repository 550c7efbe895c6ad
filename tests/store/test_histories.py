import time
from dataclasses import replace

from sqlalchemy import update

from tests.store.shop import baskets, execute, histories, history, log, put
from whyrec.interactions import Labels
from whyrec.store import cache, events, snapshots, tables
from whyrec.store.events import Event
from whyrec.store.histories import DatasetHistories
from whyrec.timelines import Recoding, Vocabulary

SECOND = 1_000_000


def orders(rows):
    """From ann's (order, item, seconds, type) rows."""
    sessions, items, seconds, types = zip(*rows, strict=True)
    plain = log(zip(sessions, items, seconds, strict=True), "time")
    return replace(plain, user=Labels.encode(["ann"] * len(rows)), event=Labels.encode(types))


def timeline(store, user=None, session=None):
    return histories(store).timelines([(user, session)])[0]


def ids(found):
    return "".join(found.item_ids.ids[code] for code in found.items)


def test_a_history_keeps_repeats_sessions_types_and_times_across_its_sources(store):
    put(store, orders([("o2", "A", 3000, "purchase"), ("o1", "A", 1000, "view")]))
    put(store, orders([("o3", "C", 9000, None), ("o1", "B", 2000, "view")]), "append")
    events.add(store, "default", [Event("D", "ann", "o2", time=4000 * SECOND, type="cart")])
    found = timeline(store, "ann")
    assert ids(found) == "ABADC"
    assert [found.type_names.ids[code] for code in found.types] == ["view", "view", "purchase", "cart", ""]
    assert (found.times // SECOND).tolist() == [1000, 2000, 3000, 4000, 9000]
    assert [found.sessions.tolist().index(session) for session in found.sessions] == [0, 0, 2, 2, 4]
    assert found.now == 9000 * SECOND
    arranged, in_hand = found.with_hand_last()
    assert (ids(arranged), in_hand) == ("ABACD", 1)


def test_in_hand_are_the_named_session_and_what_arrived_in_the_last_half_hour(store):
    events.add(store, "default", [Event("A", "ann", "old", time=1), Event("B", "ann", "s", time=2)])
    execute(store, update(tables.events).values(received=int(time.time() - 1801) * SECOND))
    events.add(store, "default", [Event("C", None, "s", time=3), Event("D", "ann", time=4)])
    found = [timeline(store, *asker) for asker in (("ann", None), (None, "s"), ("ann", "s"))]
    assert [(ids(each), ids(each.take(each.in_hand))) for each in found] == [
        ("ABD", "D"),
        ("BC", "BC"),
        ("ABCD", "BCD"),
    ]


def test_now_is_the_newest_interaction_of_anybody_and_none_is_later_than_its_arrival(store):
    put(store, log([("ann", "A", 10), ("bob", "A", 20)], "time"))
    assert timeline(store, "ann").now == 20 * SECOND
    before = time.time()
    events.add(store, "default", [Event("B", "bob", time=int(before + 3600) * SECOND)])
    assert before <= timeline(store, "ann").now / SECOND <= time.time()
    assert timeline(store, "bob").times[-1] == timeline(store, "ann").now


def test_no_flood_of_repeats_pushes_an_item_out(store, monkeypatch):
    monkeypatch.setattr(events, "MAX_LIVE_HISTORY", 1000)
    put(store, baskets({"ann": "A" + "B" * 1500}))
    events.add(store, "default", [Event(item, "ann") for item in "C" + "D" * 1500])
    assert history(store, "ann") == "ABCD"
    assert ids(timeline(store, "ann")).count("B") == 1500


def test_a_new_import_is_the_only_one_to_be_opened(sqlite_store, monkeypatch):
    put(sqlite_store, baskets({"ann": "A"}))
    earlier, opened, mapped = histories(sqlite_store), [], cache.mapped
    monkeypatch.setattr(cache, "mapped", lambda store, bundle: opened.append(bundle) or mapped(store, bundle))
    put(sqlite_store, baskets({"ann": "B"}), "append")
    state = snapshots.take(sqlite_store).datasets["default"]
    assert DatasetHistories(sqlite_store, state, earlier).of(["ann"]) == [["A", "B"]]
    assert opened == [state.bundles[1]]


def test_a_recoding_follows_both_of_its_sides_as_they_grow():
    vocabulary, codes = Vocabulary("AB"), {"B": 0}
    recoding = Recoding(codes)
    assert recoding(vocabulary, vocabulary.encode("BA")).tolist() == [0, -2]
    codes |= {"A": 1, "C": 2}
    assert recoding(vocabulary, vocabulary.encode("CDA")).tolist() == [2, -5, 1]
    other = Vocabulary("CB")
    assert recoding(other, other.encode("B")).tolist() == [0]

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.store.shop import baskets, count, history, log, put, rows_of, train
from whyrec.errors import Conflict, InputError, NotFound
from whyrec.interactions import Interactions, Labels
from whyrec.items import ItemDetails
from whyrec.store import bundles, columns, datasets, events, imports, interactions, items, tables
from whyrec.store.combined_log import combined
from whyrec.store.events import Event
from whyrec.store.imported import ImportedRows
from whyrec.timelines import Vocabulary

IDS = st.sampled_from(["007", "7", "NA", "kg/s", "é", "z", "\U0001f375", "\uffee", "1234567890123456789"])
TIMES = st.sampled_from([1, 1_000, 1_000_000]).flatmap(lambda unit: st.integers(-(2**33), 2**33).map(unit.__mul__))


@st.composite
def logs(draw):
    size = draw(st.integers(0, 12))

    def column(values):
        return draw(st.lists(values, min_size=size, max_size=size))

    def perhaps(make, values):
        return make(column(values)) if draw(st.booleans()) else None

    time = perhaps(lambda values: np.array(values, np.int64), TIMES)
    return Interactions(
        session=Labels.encode(column(IDS)),
        item=Labels.encode(column(IDS)),
        order=draw(st.sampled_from(["file", "none"] + ["time"] * (time is not None))),
        user=perhaps(Labels.encode, IDS | st.none()),
        time=time,
        rating=perhaps(lambda values: np.array(values, np.float32), st.floats(0, 5, width=32)),
        event=perhaps(Labels.encode, IDS | st.none()),
    )


def plain(rows):
    labels = [column and column.decode().to_pylist() for column in (rows.session, rows.item, rows.user, rows.event)]
    return rows.order, labels, [None if column is None else column.tolist() for column in (rows.time, rows.rating)]


@given(logs())
def test_the_stored_form_keeps_every_cell_the_file_order_and_the_hash(rows):
    back = columns.decode(columns.encode(rows))
    assert plain(back) == plain(rows)
    assert back.digest() == rows.digest()


def finder(rows):
    """A function from a user to their items."""
    ids = Vocabulary()
    imported = ImportedRows(columns.encode(rows), ids, Vocabulary([""]))

    def items_of(user):
        found = imported.rows_of(user)
        return [ids.ids[code] for code in imported.stretch(found, 0, labelled=True).items] if found else []

    return items_of


@given(logs(), IDS)
def test_the_stored_form_has_each_users_rows_in_one_range(rows, user):
    assert finder(rows)(user) == [item for owner, item in rows_of(rows) if owner == user]


def test_every_user_of_many_is_found_and_nobody_between_them():
    items_of = finder(log([(str(number), f"item {number}") for number in range(10, 210, 2)]))
    for number in range(220):
        expected = [f"item {number}"] if number in range(10, 210, 2) else []
        assert items_of(str(number)) == expected


@pytest.mark.parametrize("size", [127, 128, 129, 256, 32_768, 32_769])
def test_narrow_types_hold_the_last_code(size):
    rows = log([(f"{-number}", f"{number}", number) for number in range(size)], "time")
    assert plain(columns.decode(columns.encode(rows))) == plain(rows)


@given(st.lists(logs(), min_size=1, max_size=3))
def test_combined_logs_are_their_rows_in_turn(parts):
    together = combined(parts)
    assert rows_of(together) == [row for part in parts for row in rows_of(part)]
    assert together.item.ids.to_pylist() == sorted({item for _, item in rows_of(together)})
    if together.time is not None:
        own = np.concatenate([np.full(len(part), part.time is not None) for part in parts])
        assert together.time[own].tolist() == [time for part in parts if part.time is not None for time in part.time]


def test_a_second_import_must_append_or_replace(store):
    put(store, baskets({"ann": "AB"}))
    with pytest.raises(Conflict, match="--append"):
        put(store, baskets({"bob": "C"}))
    put(store, baskets({"bob": "C", "ann": "D"}), "append")
    assert rows_of(interactions.load(store, "default").interactions) == [
        ("ann", "A"),
        ("ann", "B"),
        ("bob", "C"),
        ("ann", "D"),
    ]
    assert count(store, tables.bundles) == 2


def test_live_events_and_item_details_survive_a_replacement(store):
    put(store, baskets({"ann": "AB"}))
    events.add(store, "default", [Event("E", "ann")])
    items.merge(store, "default", [ItemDetails("A", "Apples")])
    put(store, baskets({"bob": "C"}), "replace")
    assert rows_of(interactions.load(store, "default").interactions) == [("bob", "C"), ("ann", "E")]
    assert items.titles(store, "default") == {"A": "Apples"}
    assert count(store, tables.bundles) == 1
    found = datasets.get(store, "default")
    assert (found.imported, found.events, found.imports, found.item_details) == (1, 1, 1, 1)


def test_the_hash_covers_rows_and_not_how_they_were_imported(store):
    rows = [("bob", "B", 5), ("ann", "A", 3), ("bob", "C", 9)]
    put(store, log(rows, "time"), dataset="whole")
    put(store, log(rows[:2], "time"), dataset="parts")
    put(store, log(rows[2:], "time"), "append", "parts")
    whole, parts = (interactions.load(store, name) for name in ("whole", "parts"))
    assert whole.interactions.digest() == parts.interactions.digest()
    assert (whole.revision.imports, parts.revision.imports) == ([1], [2, 3])


def test_a_revision_ends_at_its_last_event(store, monkeypatch):
    monkeypatch.setattr(interactions, "_EVENTS_PER_FETCH", 2)
    events.add(
        store, "default", [Event(item, "ann", time=time) for item, time in zip("ABCDE", [1, 2, 5, 4, 3], strict=True)]
    )
    loaded = interactions.load(store, "default")
    assert [item for _, item in rows_of(loaded.interactions)] == list("ABEDC")
    assert loaded.revision.last_event == 5


def test_many_imports_are_merged_without_changing_the_data(store):
    for item in "ABCDEFGHI":
        put(store, baskets({"bob": item, "ann": "Z"}), "append")
    before = interactions.load(store, "default").interactions.digest()
    imports.compact(store, "default")
    assert (datasets.get(store, "default").imports, count(store, tables.bundles)) == (9, 1)
    assert interactions.load(store, "default").interactions.digest() == before
    assert history(store, "bob") == "ABCDEFGHI"


def test_a_load_that_a_replacement_overtakes_starts_over(store, monkeypatch):
    put(store, baskets({"ann": "A"}))
    read = bundles.read

    def overtaken(*arguments):
        monkeypatch.setattr(bundles, "read", read)
        put(store, baskets({"bob": "B"}), "replace")
        return read(*arguments)

    monkeypatch.setattr(bundles, "read", overtaken)
    assert rows_of(interactions.load(store, "default").interactions) == [("bob", "B")]


def test_a_dataset_is_deleted_whole_but_not_from_under_a_model(store):
    for name in ("default", "spare"):
        put(store, baskets(), dataset=name)
        events.add(store, name, [Event("A", "ann")])
    train(store)
    with pytest.raises(Conflict, match="Model 'default' trains on"):
        datasets.delete(store, "default")
    datasets.delete(store, "spare")
    assert count(store, tables.events) == 1
    with pytest.raises(NotFound, match="The datasets are: default"):
        interactions.load(store, "spare")


def test_a_name_must_be_plain(sqlite_store):
    with pytest.raises(InputError, match="not a name"):
        put(sqlite_store, baskets(), dataset="../shop")

from datetime import UTC, datetime

import pytest

from tests.store.shop import baskets, history, put, train
from whyrec.items import ItemDetails
from whyrec.store import datasets, events, items, models, versions
from whyrec.store.events import Event

END = datetime(2030, 1, 1, tzinfo=UTC)


@pytest.fixture
def shop(store):
    """Its model is on `default`, and `next` has other users."""
    put(store, baskets())
    put(store, baskets({f"user {number}": "ABCDE" for number in range(6)}), dataset="next")
    train(store)
    return store


def details(store):
    found = items.changed(store, models.dataset_of(store))
    return {row.item: (row.title, row.available, row.available_until) for row in found}


def arrives(store, item):
    events.add(store, models.dataset_of(store), [Event(item, "zoe")])


def test_availability_follows_the_model_and_the_later_word_holds(shop):
    items.merge(shop, "next", [ItemDetails("A", available=True)])
    items.merge(shop, "default", [*(ItemDetails(item, available=False) for item in "ABC")])
    items.merge(shop, "default", [ItemDetails("D", available_until=END)])
    items.merge(shop, "next", [ItemDetails("B", available=True), ItemDetails("C", "Cups")])
    train(shop, dataset="next", activate=False)
    assert models.dataset_of(shop) == "default"
    versions.activate(shop, "default", 2)
    assert details(shop) == {
        "A": (None, False, None),
        "B": (None, True, None),
        "C": ("Cups", False, None),
        "D": (None, None, END),
    }


def test_a_rollback_restores_titles_and_imports_and_keeps_today_s_availability_and_events(shop):
    items.merge(shop, "default", [ItemDetails("A", "Apples", available=False), ItemDetails("B", "Bread")])
    arrives(shop, "A")
    train(shop, dataset="next")
    items.merge(shop, "next", [ItemDetails("A", "Wrong", available=True), ItemDetails("B", available=False)])
    arrives(shop, "B")
    assert history(shop, "zoe") == "A"  # which Redis now holds
    versions.roll_back(shop, "default")
    assert details(shop) == {"A": ("Apples", True, None), "B": ("Bread", False, None)}
    assert (history(shop, "ann"), history(shop, "zoe")) == ("ABC", "AB")
    assert train(shop).dataset == "default"


def test_going_back_and_forth_over_three_datasets_loses_no_event_and_doubles_none(shop):
    put(shop, baskets(), dataset="third")
    for dataset, item in (("next", "A"), ("third", "B")):
        train(shop, dataset=dataset)
        arrives(shop, item)
    for number, item in ((1, "C"), (2, "D"), (1, "E")):
        versions.activate(shop, "default", number)
        arrives(shop, item)
    assert (history(shop, "zoe"), datasets.get(shop, "default").events) == ("ABCDE", 5)


def test_a_version_whose_dataset_was_deleted_leaves_the_model_where_it_is(shop):
    train(shop, dataset="next")
    datasets.delete(shop, "default")
    put(shop, baskets({"someone": "XY"}))
    assert versions.roll_back(shop, "default").number == 1
    assert models.dataset_of(shop) == "next"

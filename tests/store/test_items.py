from datetime import UTC, datetime, timedelta, timezone

import pytest

from whyrec.errors import NotFound
from whyrec.items import ItemDetails
from whyrec.store import items, snapshots

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)


def test_given_fields_are_merged_and_the_last_value_wins(store):
    at_noon = NOON.astimezone(timezone(timedelta(hours=5)))
    items.merge(store, "default", [ItemDetails("A", "Apple", ("fruit", "é"), True, at_noon)])
    assert items.merge(store, "default", [ItemDetails("A", "Pear", available=False), ItemDetails("A", "Plum")]) == 1
    assert items.changed(store, "default") == [ItemDetails("A", "Plum", ("fruit", "é"), False, NOON)]


def test_each_field_can_be_cleared(store):
    items.merge(store, "default", [ItemDetails("A", "Apple", ("fruit",), available_until=NOON)])
    items.merge(store, "default", [ItemDetails("A", "", (), available_until=items.NO_END)])
    assert items.changed(store, "default") == [ItemDetails("A")]
    assert items.titles(store, "default") == {}


def test_a_replica_reads_only_what_has_changed(store):
    items.merge(store, "default", [ItemDetails("007", "Bond"), ItemDetails("7", "Seven")])
    seen = snapshots.take(store).datasets["default"].items_revision
    items.merge(store, "default", [ItemDetails("7", available=False)])
    assert snapshots.take(store).datasets["default"].items_revision > seen
    assert items.changed(store, "default", seen) == [ItemDetails("7", "Seven", available=False)]
    assert items.titles(store, "default", ["007", "absent"]) == {"007": "Bond"}


def test_a_mistyped_dataset_is_not_made(store):
    with pytest.raises(NotFound):
        items.merge(store, "shpo", [ItemDetails("A", available=False)])

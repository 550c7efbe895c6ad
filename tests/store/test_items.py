from datetime import UTC, datetime, timedelta, timezone

import pytest

from whyrec.errors import Conflict, InputError, NotFound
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


def test_attributes_merge_by_name_and_keep_their_types(store):
    def merged(*changes):
        items.merge(store, "default", [ItemDetails("A", attributes=change) for change in changes])
        return items.changed(store, "default")[0].attributes

    first = {"brand": "Régency", "price": 12.5, "size": 7, "code": "007", "new": True, "colours": ("blue", 1)}
    assert repr(merged(first)) == repr(first)
    assert merged(None, {}, dict.fromkeys(["price", "size", "code", "new", "colours"]), {"size": 0}) == {
        "brand": "Régency",
        "size": 0,
    }
    assert merged(items.NO_ATTRIBUTES, {"new": False}) == {"new": False}
    with pytest.raises(InputError, match="'A' would have 101 attributes, and the limit is 100"):
        merged({str(number): number for number in range(100)})
    assert merged({"new": None}) is None


def test_a_full_feed_withdraws_the_other_items_until_they_are_back(store):
    def unavailable_after(feed, **options):
        items.replace_feed(store, "default", [ItemDetails(item) for item in feed], ["A", "L"], **options)
        return "".join(sorted(row.item for row in items.changed(store, "default") if row.available is False))

    items.merge(store, "default", [*map(ItemDetails, "ABCDE"), ItemDetails("S", available=False)])
    assert unavailable_after("ABC") == "DELS"
    items.merge(store, "default", [ItemDetails("D", "A new title"), ItemDetails("E", available=False)])
    assert unavailable_after("ABCDES") == "ELS"
    with pytest.raises(Conflict, match="lacks 3 of the 4 available items"):
        unavailable_after("A")
    assert unavailable_after("A", force=True) == "BCDELS"

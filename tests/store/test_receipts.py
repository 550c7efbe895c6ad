import time

import pytest

from tests.store.shop import baskets, count, put, train
from whyrec.errors import Gone, NotFound
from whyrec.store import events, receipt_ids, receipts, tables
from whyrec.store.database import Store
from whyrec.store.events import Event
from whyrec.store.receipts import Receipt


def receipt(version=1, user=None, days_ago=0):
    made = f"{int((time.time() - days_ago * 86_400) * 1e6):014x}" + "0" * 18 if days_ago else receipt_ids.new_id()
    return Receipt(made, "default", version, user, b"\x00\xff body")


def test_a_receipt_comes_back_and_a_batch_may_be_written_twice(store):
    batch = [receipt(user="ann"), receipt()]
    receipts.add(store, batch)
    receipts.add(store, batch)
    assert [receipts.get(store, row.id) for row in batch] == batch
    assert count(store, tables.receipts) == 2
    with pytest.raises(NotFound):
        receipts.get(store, receipt_ids.new_id())


def test_an_old_receipt_is_gone_before_and_after_it_is_deleted(store):
    old, young = receipt(days_ago=8), receipt(days_ago=6)
    receipts.add(store, [old, young])
    for left in (2, 1):
        assert count(store, tables.receipts) == left
        with pytest.raises(Gone, match="for 7d"):
            receipts.get(store, old.id)
        receipts.expire(store)
    assert receipts.get(store, young.id) == young


def test_the_oldest_receipts_over_the_cap_are_gone(store):
    batch = [receipt(days_ago=days) for days in (4, 3, 2, 1)]
    with Store.open(store.config.model_copy(update={"max_receipts": 3})) as capped:
        receipts.add(capped, batch)
        assert count(store, tables.receipts) == 3
        with pytest.raises(Gone):
            receipts.get(capped, batch[0].id)


def test_click_through_counts_each_answer_once_for_its_version(store):
    put(store, baskets())
    train(store)
    batch = [receipt(1), receipt(1), receipt(1), receipt(1), receipt(2)]
    receipts.add(store, batch)
    named = [batch[0].id, batch[0].id, receipt_ids.new_id(), None]
    events.add(store, "default", [Event("A", "ann", receipt=id) for id in named])
    found = [(row.version, row.receipts, row.clicked, row.rate) for row in receipts.click_through(store, "default")]
    assert found == [(2, 1, 0, 0.0), (1, 4, 1, 0.25)]

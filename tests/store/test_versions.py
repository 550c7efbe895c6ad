from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sqlalchemy import update

from tests.store.shop import baskets, count, execute, put, train, without_grace
from whyrec.errors import Conflict, Gone, NotFound
from whyrec.methods import training
from whyrec.methods.registry import Recipe
from whyrec.miners.shards import MapShards
from whyrec.store import blocks, catalogs, models, receipt_ids, receipts, snapshots, tables, versions
from whyrec.store.errors import Damaged
from whyrec.store.receipts import Receipt


@pytest.fixture
def shop(store):
    put(store, baskets())
    return store


def ready(store):
    return sorted(snapshots.take(store).versions["default"])


def test_a_loaded_catalog_is_the_index_that_was_mined(shop):
    version = train(shop, settings={"history": 3})
    mined = training.train("ar", Recipe(method="ar").resolve(), baskets(), MapShards(1)).index.arrays()
    loaded = catalogs.load(shop, version).arrays()
    assert list(loaded) == list(mined)
    for name, array in mined.items():
        np.testing.assert_array_equal(loaded[name], array, strict=True)
    assert (version.strategy.history, version.data_hash) == (3, baskets().digest())


def test_activation_and_rollback_move_between_versions(shop):
    train(shop)
    with pytest.raises(Conflict, match="no earlier version"):
        versions.roll_back(shop, "default")
    train(shop)
    assert not train(shop, activate=False).active
    assert versions.get(shop, "default").number == 2
    versions.activate(shop, "default", 3)
    versions.activate(shop, "default", 3)
    assert versions.roll_back(shop, "default").number == 2
    assert [(row.number, row.active) for row in versions.listed(shop, "default")] == [(3, False), (2, True), (1, False)]


def test_what_is_missing_is_named(shop):
    with pytest.raises(NotFound, match="No model has been trained yet"):
        versions.get(shop, "default")
    train(shop, activate=False)
    with pytest.raises(NotFound, match="no active version"):
        versions.get(shop, "default")
    with pytest.raises(NotFound, match="The models are: default"):
        versions.get(shop, "news")
    with pytest.raises(NotFound, match="no version 99999999999999999999"):
        versions.activate(shop, "default", 10**20 - 1)


def test_a_damaged_catalog_is_not_activated(shop):
    train(shop)
    broken = train(shop, activate=False)
    execute(shop, update(tables.chunks).filter_by(bundle=broken.catalog, position=2).values(data=b"?"))
    with pytest.raises(Damaged, match="Version 2 of model 'default' cannot be loaded"):
        versions.activate(shop, "default", 2)
    assert versions.get(shop, "default").number == 1


def test_trainings_at_once_get_numbers_of_their_own(shop):
    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(lambda _: train(shop).number, range(3))) == [1, 2, 3]


def test_pruning_spares_the_active_the_previous_the_newest_and_those_with_receipts(shop, monkeypatch):
    without_grace(monkeypatch)
    monkeypatch.setattr(versions, "KEPT_VERSIONS", 2)
    train(shop)
    receipts.add(shop, [Receipt(receipt_ids.new_id(), "default", 1, None, b"")])
    for activate in (True, True, True, False, False, False):
        train(shop, activate=activate)
    assert ready(shop) == [1, 3, 4, 6, 7]
    assert count(shop, tables.bundles) == 5 + 1
    with pytest.raises(Gone, match="pruned"):
        versions.activate(shop, "default", 2)


def test_a_version_that_has_just_served_is_not_pruned_before_its_receipts_can_arrive(shop, monkeypatch):
    monkeypatch.setattr(versions, "KEPT_VERSIONS", 1)
    for _ in range(3):
        train(shop)
    assert ready(shop) == [1, 2, 3]
    without_grace(monkeypatch)
    versions.drop_unused(shop)
    assert ready(shop) == [2, 3]


def test_a_choice_that_names_what_it_saw_is_safe_to_repeat_and_refused_when_stale(shop):
    for _ in range(3):
        train(shop)
    assert [versions.roll_back(shop, "default", 2, replacing=3).number for _ in range(2)] == [2, 2]
    train(shop)
    for stale in (
        lambda: versions.roll_back(shop, "default", 2, replacing=3),
        lambda: versions.roll_back(shop, "default", 1),
        lambda: versions.activate(shop, "default", 1, replacing=3),
    ):
        with pytest.raises(Conflict, match="Nothing was changed"):
            stale()
    assert versions.get(shop, "default").number == 4
    assert [versions.activate(shop, "default", 1, replacing=4).number for _ in range(2)] == [1, 1]
    assert models.get(shop, "default").previous_version == 4


def test_deleting_a_model_frees_all_but_its_dataset(shop):
    catalogs.load(shop, train(shop))
    blocks.add(shop, "default", "pair", ["A"], "B")
    models.delete(shop, "default")
    versions.drop_unused(shop)
    assert [count(shop, table) for table in (tables.versions, tables.blocks, tables.bundles)] == [0, 0, 1]
    assert list(shop.cache_folder.iterdir()) == []

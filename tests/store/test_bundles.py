from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pytest
from sqlalchemy import delete, update

from tests.store.shop import count, execute
from whyrec.store import bundles, cache, events, tables
from whyrec.store.database import Store
from whyrec.store.errors import Damaged, Superseded
from whyrec.store.events import Event

ARRAYS = {
    "odd": np.arange(7, dtype=np.uint8),
    "empty": np.empty((0, 2), np.int32),
    "wide": np.arange(3000, dtype=np.float32).reshape(-1, 3),
}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(bundles, "CHUNK_BYTES", 1000)


def published(store):
    with bundles.staged(store, "catalog", ARRAYS) as bundle, store.write() as connection:
        bundles.publish(connection, bundle)
    return bundle


def assert_whole(arrays):
    assert list(arrays) == list(ARRAYS)
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(arrays[name], array, strict=True)


def test_arrays_come_back_from_the_database_and_from_the_cache(store):
    bundle = published(store)
    assert count(store, tables.chunks) == 1 + 12
    assert_whole(bundles.read(store, bundle))
    assert_whole(cache.mapped(store, bundle))


def test_nothing_is_seen_before_it_is_published_or_kept_if_it_never_is(store):
    with bundles.staged(store, "catalog", ARRAYS) as bundle, pytest.raises(Superseded):
        bundles.read(store, bundle)
    assert count(store, tables.chunks) == count(store, tables.bundles) == 0


def test_a_sweep_spares_work_in_progress_until_it_is_abandoned(store, monkeypatch):
    kept = published(store)
    with bundles.staged(store, "catalog", ARRAYS) as bundle:
        bundles.sweep(store)
        assert count(store, tables.bundles) == 2
        monkeypatch.setattr(bundles, "ABANDONED_AFTER", timedelta(0))
        bundles.sweep(store)
        with pytest.raises(Superseded), store.write() as connection:
            bundles.publish(connection, bundle)
    assert_whole(bundles.read(store, kept))


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (update(tables.chunks).filter_by(position=3).values(data=bytes(1000)), "chunk 3 fails its checksum"),
        (delete(tables.chunks).filter_by(position=3), "a chunk is missing"),
        (update(tables.bundles).values(format=99), "no format 99"),
    ],
)
def test_damage_in_the_database_is_noticed(store, harm, cause):
    bundle = published(store)
    execute(store, harm)
    for read in (bundles.read, cache.mapped):
        with pytest.raises(Damaged, match=cause):
            read(store, bundle)


@pytest.mark.parametrize(
    "harm", [lambda data: b"", lambda data: data[:500], lambda data: data[:99] + b"!" + data[100:]]
)
def test_a_damaged_cache_file_is_made_anew(sqlite_store, harm):
    bundle = published(sqlite_store)
    cache.mapped(sqlite_store, bundle)
    [path] = sqlite_store.cache_folder.glob("*.arrays")
    sound = path.read_bytes()
    path.write_bytes(harm(sound))
    assert_whole(cache.mapped(sqlite_store, bundle))
    assert path.read_bytes() == sound


def test_a_host_fetches_a_bundle_once_however_many_ask_at_once(store, monkeypatch):
    bundle, fetches, fetch = published(store), [], bundles.fetch
    monkeypatch.setattr(bundles, "fetch", lambda *arguments: fetches.append(fetch(*arguments)))
    with ThreadPoolExecutor(4) as pool:
        for arrays in pool.map(lambda _: cache.mapped(store, bundle), range(4)):
            assert_whole(arrays)
    assert len(fetches) == 1


def test_sweeping_the_cache_removes_dropped_files_and_disturbs_no_reader(store):
    kept, dropped = published(store), published(store)
    cache.mapped(store, kept)
    in_use = cache.mapped(store, dropped)
    with store.write() as connection:
        bundles.drop(connection, [dropped])
    cache.sweep(store)
    assert {path.stem for path in store.cache_folder.iterdir()} == {kept}
    assert_whole(in_use)


def test_events_can_be_written_between_any_two_chunks_of_a_catalog(store):
    with Store.open(store.config) as other:

        def post_event(stage, share):
            assert events.add(other, "default", [Event("A", "ann")]) == 1

        with bundles.staged(store, "catalog", ARRAYS, post_event):
            assert count(store, tables.events) == count(store, tables.chunks) == 13

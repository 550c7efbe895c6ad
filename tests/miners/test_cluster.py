"""Two worker processes on loopback."""

import os
import signal
import time
from dataclasses import dataclass
from hashlib import sha256
from importlib import import_module
from pathlib import Path

import pytest

from tests.miners.test_against_twin import columns, skewed_log
from tests.miners.twin import sessions_of
from tests.services import free_port
from whyrec.methods.registry import METHODS, Recipe
from whyrec.miners import cluster as on_dask
from whyrec.miners.errors import Cancelled, InputError
from whyrec.miners.shards import MapShards, stop_flag


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    distributed = import_module("distributed") if os.environ.get("CI") else pytest.importorskip("distributed")
    import dask

    folder = str(tmp_path_factory.mktemp("dask"))
    # A LocalCluster gives up on a worker that is slow to come back.
    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "10m"}),
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, local_directory=folder
        ) as cluster,
    ):
        yield cluster


@pytest.fixture
def scheduler(cluster):
    """A killed worker is started again by its nanny."""
    wait_for(lambda: len(cluster.scheduler.workers) == 2)
    return cluster.scheduler_address


@pytest.fixture(scope="module")
def sessions():
    return sessions_of(skewed_log(1, 3000, 300, 12))


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@dataclass(frozen=True)
class Killing(MapShards):
    """The first worker to reach the middle shard of a call dies there."""

    mark: Path | None = None

    def __call__(self, kernel, shared, shards, *watch):
        mark = self.mark

        def mortal(shared, shard):
            is_middle, shard = shard
            if is_middle and not mark.exists():
                mark.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return kernel(shared, shard)

        if not self.scheduler:
            return super().__call__(kernel, shared, shards, *watch)
        return super().__call__(mortal, shared, [(n == len(shards) // 2, s) for n, s in enumerate(shards)], *watch)


@pytest.mark.parametrize("method", METHODS)
def test_a_cluster_gives_the_catalog_of_threads_also_when_a_worker_is_killed(method, sessions, scheduler, tmp_path):
    mine, settings = METHODS[method].miner.mine, Recipe(method=method).resolve()
    expected = mine(sessions, settings, MapShards(2))
    assert len(expected) > 1000
    assert columns(mine(sessions, settings, MapShards(2, scheduler))) == columns(expected)
    assert columns(mine(sessions, settings, Killing(2, scheduler, mark=tmp_path / "died"))) == columns(expected)
    assert (tmp_path / "died").exists()


def test_shards_run_in_both_workers_and_return_in_order(scheduler, tmp_path):
    def meet(folder, shard):
        (folder / str(os.getpid())).touch()
        wait_for(lambda: len(list(folder.iterdir())) == 2)
        return shard

    shards = [(len, [1]), {"a": 1}, *range(6)]
    assert MapShards(1, scheduler)(meet, tmp_path, shards) == shards
    assert not (tmp_path / str(os.getpid())).exists()


def test_shared_data_is_sent_again_when_its_last_copy_is_lost(cluster, scheduler, tmp_path):
    def kill_both_once(shared, shard):
        folder, number = shared
        if shard < 2 and not (folder / str(shard)).exists():
            (folder / str(shard)).touch()
            wait_for(lambda: len(list(folder.iterdir())) == 2)
            os.kill(os.getpid(), signal.SIGKILL)
        return number * shard

    assert MapShards(1, scheduler)(kill_both_once, (tmp_path, 10), range(2)) == [0, 10]


def until_stopped(folder, _):
    (folder / "began").touch()
    wait_for(lambda: stop_flag.get()[0])
    (folder / "stopped").touch()


def test_cancelling_stops_a_running_shard(scheduler, tmp_path):
    def progress(_):
        if (tmp_path / "began").exists():
            raise Cancelled

    with pytest.raises(Cancelled):
        MapShards(1, scheduler, progress)(until_stopped, tmp_path, [0])
    wait_for((tmp_path / "stopped").exists)


def test_a_shards_error_reaches_the_caller(scheduler):
    def refuse(_, shard):
        raise InputError(f"shard {shard}")

    with pytest.raises(InputError, match="shard 7"):
        MapShards(1, scheduler)(refuse, None, [7])


def test_an_absent_scheduler_is_named(cluster, monkeypatch):
    monkeypatch.setattr("whyrec.miners.cluster._CONNECT_SECONDS", 0.2)
    with pytest.raises(InputError, match=r"WHYREC_DASK_SCHEDULER .* cannot be reached"):
        MapShards(1, f"tcp://127.0.0.1:{free_port()}")(max, 1, [2])


def test_workers_with_other_code_are_refused_by_name(scheduler, cluster, monkeypatch):
    monkeypatch.setattr(on_dask, "sha256", lambda source: sha256(source + b"# a later commit"))
    on_dask._build.cache_clear()
    try:
        with pytest.raises(InputError, match="the very whyrec") as refusal:
            MapShards(scheduler=scheduler)(max, 1, [2])
    finally:
        on_dask._build.cache_clear()
    assert all(worker in str(refusal.value) for worker in cluster.scheduler.workers)

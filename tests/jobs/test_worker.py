import gzip
import io
import threading
from itertools import count

import pytest

from tests.jobs.inline import run_queued
from tests.stack.logs import tea_with
from tests.store.shop import baskets, put
from whyrec.jobs import queue
from whyrec.jobs.attempts import Failed, Interrupted, Succeeded, execute, perform
from whyrec.jobs.runner import Runner
from whyrec.jobs.upkeep import run_upkeep
from whyrec.jobs.worker import Pulse
from whyrec.progress import silent
from whyrec.store import datasets, imports, jobs, models, versions, workers
from whyrec.workflows.imports import ImportRequest
from whyrec.workflows.trainings import TrainRequest


def queued_import(store, mode="new"):
    return queue.submit_import(store, ImportRequest(mode=mode), queue.Upload("log.csv", io.BytesIO(tea_with("cups"))))


class Death(BaseException):
    pass


def dying_at(step):
    steps = count()

    def progress(stage, share):
        if next(steps) == step:
            raise Death

    return progress


def die_at_each_step_and_then_repeat(store, job):
    """Returns how many deaths there were."""
    for step in count():
        try:
            perform(store, job, dying_at(step))
            break
        except Death:
            pass
    assert [job.status for job in run_queued(store)] == ["succeeded"]
    return step


def test_a_job_that_dies_at_each_step_in_turn_does_its_work_once(sqlite_store):
    store = sqlite_store
    assert die_at_each_step_and_then_repeat(store, queued_import(store, "append")) > 2
    assert datasets.get(store, "default").imported == 160
    training = queue.submit(store, "train", TrainRequest(method="ar"))
    assert die_at_each_step_and_then_repeat(store, training) > 2
    assert [(version.number, version.rules) for version in versions.listed(store, "default")] == [(1, 4)]


def test_a_job_that_has_outlived_three_workers_is_not_tried_again(sqlite_store):
    job = queued_import(sqlite_store)
    for worker in "abc":
        jobs.claim(sqlite_store, worker)
    Runner(sqlite_store, "d", threading.Event()).run_waiting()
    job = jobs.get(sqlite_store, job.id)
    assert job.status == "failed" and "its worker stopped answering" in job.error
    assert datasets.listed(sqlite_store) == []


@pytest.mark.parametrize("reports_at_last", [True, False])
def test_a_job_that_dies_after_publishing_has_succeeded(store, monkeypatch, reports_at_last):
    def attempt(runner, job):
        result = perform(store, job, silent)
        return Succeeded(result) if job.attempts > 3 and reports_at_last else Interrupted("its process was killed")

    put(store, baskets())
    job = queue.submit(store, "train", TrainRequest(method="ar"))
    monkeypatch.setattr(Runner, "_attempt", attempt)
    Runner(store, "worker", threading.Event()).run_waiting()
    job = jobs.get(store, job.id)
    assert (job.status, job.attempts, versions.get(store, "default").number) == ("succeeded", 4, 1)
    assert job.result["version"] == 1 if reports_at_last else "killed" in job.error


def test_an_attempt_that_was_taken_over_publishes_nothing(store):
    put(store, baskets())
    queue.submit(store, "train", TrainRequest(method="ar"))
    frozen, told = jobs.claim(store, "frozen"), []
    assert jobs.claim(store, "other").id == frozen.id
    execute(store.config, frozen, told.append)
    assert isinstance(told[-1], Failed)
    assert (models.listed(store), jobs.get(store, frozen.id).sealed) == ([], False)


def test_a_fault_of_ours_fails_the_job_without_quoting_data(sqlite_store, monkeypatch):
    monkeypatch.setattr("whyrec.jobs.attempts.run_import", lambda *_: {}["ada"])
    told = []
    execute(sqlite_store.config, queued_import(sqlite_store), told.append)
    assert isinstance(told[-1], Failed) and "KeyError" in told[-1].error and "ada" not in told[-1].error


def test_a_worker_is_struck_off_after_five_missed_beats_in_a_row(store):
    watcher, slow = Pulse(store, "watcher"), Pulse(store, "slow")
    for _ in range(2):
        slow.beat()
        for _ in range(5):  # the first of these hears the beat
            watcher.beat()
        assert set(workers.alive(store)) == {"watcher", "slow"}
    watcher.beat()
    assert set(workers.alive(store)) == {"watcher"}


def test_an_upload_is_at_no_moment_in_a_file_that_a_killed_worker_would_leave(sqlite_store, tmp_path, monkeypatch):
    def look(stage, share):
        seen.update(path.name for path in tmp_path.rglob("*") if path.is_file())

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    upload, seen = queue.Upload("log.csv.gz", io.BytesIO(gzip.compress(tea_with("cups")))), set()
    assert perform(sqlite_store, queue.submit_import(sqlite_store, ImportRequest(), upload), look)["items"] == 4
    assert seen == {"whyrec.db", "whyrec.db-shm", "whyrec.db-wal"}
    assert [part.file for part in imports.listed(sqlite_store, "default")] == ["log.csv.gz"]


def test_tidying_deletes_the_files_that_a_dead_worker_of_the_first_release_left(sqlite_store, home):
    (home / "scratch" / "job.x" / "file").mkdir(parents=True)
    run_upkeep(sqlite_store)
    assert not (home / "scratch").exists()

import pytest

from tests.store.shop import count, write_csv
from whyrec.errors import Cancelled, InputError
from whyrec.jobs import queue
from whyrec.store import datasets, jobs, tables
from whyrec.workflows.imports import ImportRequest, run_import


@pytest.mark.parametrize("mode", ["new", "append"])
def test_a_job_that_runs_twice_imports_once(store, tmp_path, mode):
    path = write_csv(tmp_path / "log.csv")
    results = [run_import(store, ImportRequest(mode=mode), path, job_id="job") for _ in range(2)]
    assert [result.interactions for result in results] == [19, 19]
    assert datasets.get(store, "default").imported == 19


def test_a_replacement_that_fails_or_is_cancelled_loses_nothing(store, tmp_path):
    request = ImportRequest(mode="replace")
    run_import(store, request, write_csv(tmp_path / "log.csv"))
    small = write_csv(tmp_path / "small.csv", {"ann": "AB", "bob": "AB"})
    with pytest.raises(InputError):
        run_import(store, request, small, tmp_path / "absent.csv")
    job = queue.submit(store, "import", request)
    jobs.cancel(store, job.id)
    with pytest.raises(Cancelled):
        run_import(store, request, small, job_id=job.id)
    assert (datasets.get(store, "default").imported, count(store, tables.bundles)) == (19, 1)

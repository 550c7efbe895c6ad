import pytest

from tests.api.shop import Shop
from tests.evaluation.logs import rows, write
from whyrec.errors import InputError, NotFound
from whyrec.store import evaluations
from whyrec.workflows.evaluations import EvaluateRequest, check_evaluation, run_evaluation
from whyrec.workflows.imports import ImportRequest, run_import


def imported(store, folder):
    run_import(store, ImportRequest(), write(folder / "log.csv", rows()))
    return store


def test_stored_runs_are_listed_shown_and_compared(store, tmp_path):
    first, second = run_evaluation(imported(store, tmp_path), EvaluateRequest(method=["ar", "popular"])).runs
    with Shop(store, tmp_path) as shop:
        api = shop.replica()
        page = api.ok("GET", "/evaluations?limit=1")
        rest = api.ok("GET", f"/evaluations?cursor={page['next_cursor']}")
        assert [run["id"] for run in page["items"] + rest["items"]] == [second.id, first.id]
        assert api.ok("GET", "/evaluations?dataset=other")["items"] == []
        assert api.ok("GET", f"/evaluations/{first.id}") == first.model_dump(mode="json")
        assert api.ok("GET", f"/evaluations/{first.id}/manifest")["runs"] == [first.model_dump(mode="json")]
        diff = api.ok("GET", f"/evaluations/{first.id}/diff/{second.id}")
        assert {"name": "method", "first": "ar", "second": "popular"} in diff["settings"]
        assert diff["paired_tests"] == first.model_dump(mode="json")["paired_tests"] != []
        for id in "none", "%00":
            assert "no evaluation run" in api.refused("GET", f"/evaluations/{first.id}/diff/{id}", status=404)
        api.refused("GET", "/evaluations", status=403, headers=api.key("recommend"))


def test_a_job_that_runs_twice_stores_its_runs_once(store, tmp_path):
    request = EvaluateRequest(method="ar", model="default")
    first, second = (run_evaluation(store, request, job_id="job").runs for store in [imported(store, tmp_path)] * 2)
    assert evaluations.latest(store, 10) == first and second[0].id == first[0].id


def test_a_request_is_checked_before_it_is_queued(sqlite_store):
    with pytest.raises(NotFound, match="no dataset"):
        check_evaluation(sqlite_store, EvaluateRequest())
    with pytest.raises(InputError, match="Did you mean horizon"):
        check_evaluation(sqlite_store, EvaluateRequest(protocol="time", settings={"horizn": "1h"}))

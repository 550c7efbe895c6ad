import gzip
from datetime import UTC, datetime

import pytest
from fastapi.testclient import TestClient

from tests.jobs.inline import run_queued
from tests.stack.logs import tea_with
from whyrec.api.main import create_app
from whyrec.config import Config
from whyrec.jobs.queue import fire_due
from whyrec.store import jobs

KEY = "a-key-for-the-tests-of-jobs"
TRAIN = {"kind": "train", "method": "ar"}


@pytest.fixture
def client():
    with TestClient(create_app(Config(admin_key=KEY)), headers={"Authorization": f"Bearer {KEY}"}) as client:
        client.store = client.app.state.replica.store
        yield client


def upload(client, content, key=None, **fields):
    headers = {"Idempotency-Key": key} if key else {}
    return client.post(
        "/admin/datasets/default/imports", files={"file": ("a.csv", content)}, data=fields, headers=headers
    )


def ran(client, response):
    assert response.status_code == 202, response.text
    assert response.json()["status"] == "queued"
    run_queued(client.store)
    return client.get(response.headers["location"]).json()


def imported(client):
    return [dataset["imported"] for dataset in client.get("/admin/datasets").json()["items"]]


def kept_parts(client):
    return client.store.fetch("SELECT count(*) FROM uploads")[0][0]


def test_a_dry_run_stores_nothing_until_it_is_confirmed_with_better_options(client):
    content = b"session,item,colour\n1,tea,red\n1,cups,red\n2,tea,red\n"
    first = ran(client, upload(client, content, dry_run="true", item_column="colour"))
    assert (first["result"]["items"], imported(client)) == (1, [])
    second = ran(client, client.post(f"/admin/datasets/default/imports/{first['id']}", json={"dry_run": True}))
    assert (second["result"]["items"], imported(client)) == (2, [])
    confirmation = f"/admin/datasets/default/imports/{second['id']}"
    assert ran(client, client.post(confirmation, json={}))["status"] == "succeeded"
    assert (imported(client), kept_parts(client)) == ([3], 0)
    assert client.post(confirmation, json={"mode": "append"}).status_code == 410


def test_a_compressed_upload_with_item_details_may_exceed_the_usual_body_limit(client):
    details = b"item,title,notes\n" + b"".join(b"item-%d,Title,%s\n" % (number, b"x" * 50_000) for number in range(100))
    files = {"file": ("log.csv.gz", gzip.compress(tea_with("cups"))), "items": ("items.csv", details)}
    result = ran(client, client.post("/admin/datasets/default/imports", files=files))["result"]
    assert (result["interactions"], result["item_details"]) == (160, 100)


def test_an_unreadable_upload_fails_in_plain_words_and_is_deleted(client):
    job = ran(client, upload(client, tea_with("cups"), item_column="product"))
    assert job["status"] == "failed" and "product" in job["error"]
    assert (imported(client), kept_parts(client)) == ([], 0)


def test_an_error_names_the_upload_and_no_folder_of_the_worker(client):
    error = ran(client, upload(client, b""))["error"]
    assert "empty" in error and "/" not in error


def test_a_resent_upload_is_imported_once(client):
    job = ran(client, upload(client, tea_with("cups"), key="monday"))
    assert upload(client, tea_with("cups"), key="monday").json() == job
    assert "asked for something else" in upload(client, tea_with("milk"), key="monday").text
    assert upload(client, tea_with("cups")).status_code == 409
    assert (imported(client), kept_parts(client), jobs.unfinished_ids(client.store)) == ([160], 0, [])


def test_a_cancelled_upload_is_deleted(client):
    job = upload(client, tea_with("cups")).json()
    assert kept_parts(client) == 1
    assert client.post(f"/admin/jobs/{job['id']}/cancel").json()["status"] == "cancelled"
    assert (run_queued(client.store), kept_parts(client)) == ([], 0)


@pytest.mark.parametrize("kind", ["train", "evaluate"])
def test_a_job_that_is_bound_to_fail_is_refused_at_once(client, kind):
    assert client.post("/admin/jobs", json={"kind": kind, "dataset": "absent"}).status_code == 404
    ran(client, upload(client, tea_with("cups")))
    refusal = client.post("/admin/jobs", json={"kind": kind, "method": "ar", "settings": {"min_confidense": 0.5}})
    assert refusal.status_code == 422 and "min_confidence" in refusal.json()["detail"]
    assert client.get("/admin/jobs", params={"kind": kind}).json()["items"] == []


def test_jobs_are_listed_newest_first_in_pages_and_counted_in_the_metrics(client):
    ran(client, upload(client, tea_with("cups")))
    ids = [client.post("/admin/jobs", json=TRAIN).json()["id"] for _ in range(3)]
    first = client.get("/admin/jobs", params={"status": "queued", "limit": 2}).json()
    rest = client.get("/admin/jobs", params={"status": "queued", "cursor": first["next_cursor"]}).json()
    assert [job["id"] for job in first["items"] + rest["items"]] == ids[::-1]
    lines = client.get("/metrics").text.splitlines()
    assert 'whyrec_jobs{kind="train",status="queued"} 3.0' in lines
    assert 'whyrec_request_duration_seconds_count{method="POST",route="/admin/jobs",status="202"} 3.0' in lines
    assert "whyrec_workers 0.0" in lines


@pytest.fixture
def fire_at(client, monkeypatch):
    def fire(*moment):
        monkeypatch.setattr("whyrec.jobs.queue.now", lambda: datetime(*moment, tzinfo=UTC))
        fire_due(client.store)

    return fire


def test_a_schedule_makes_up_for_missed_runs_once_and_never_piles_up_jobs(client, fire_at):
    ran(client, upload(client, tea_with("cups")))
    assert client.put("/admin/schedules/nightly", json={"cron": "30 3 * * *", "job": TRAIN}).status_code == 200
    fire_at(2000, 1, 1)
    assert jobs.unfinished_ids(client.store) == []
    fire_at(2200, 1, 1, 12)
    fire_at(2200, 1, 2, 12)
    [job] = run_queued(client.store)
    [schedule] = client.get("/admin/schedules").json()["items"]
    assert (job.schedule, schedule["last_job"], schedule["next_run_at"]) == ("nightly", job.id, "2200-01-03T03:30:00Z")
    assert [client.delete("/admin/schedules/nightly").status_code for _ in range(2)] == [204, 404]


def test_a_scheduled_retraining_on_under_half_the_data_is_kept_but_not_activated(client, fire_at):
    ran(client, upload(client, tea_with("cups", sessions=40)))
    ran(client, client.post("/admin/jobs", json=TRAIN))
    ran(client, upload(client, tea_with("milk", sessions=19), mode="replace"))
    client.put("/admin/schedules/nightly", json={"cron": "@daily", "job": {"kind": "train"}})
    fire_at(2200, 1, 1)
    [job] = run_queued(client.store)
    assert (job.status, job.result["version"], job.result["active"]) == ("succeeded", 2, False)
    assert "76 interactions, under half the 160" in job.result["held_back"]
    assert client.get("/models/default").json()["active_version"] == 1


@pytest.mark.parametrize("cron", ["", "nightly", "61 * * * *", "0 0 30 2 *", "* * * * * *", "@reboot"])
def test_a_timetable_that_names_no_time_is_refused(client, cron):
    refusal = client.put("/admin/schedules/nightly", json={"cron": cron, "job": TRAIN})
    assert refusal.status_code == 422 and "30 3 * * *" in refusal.json()["detail"]

"""Two replicas and two workers on Postgres and Redis. The tests share them, and each runs under steady load."""

import itertools
import re
import signal
import threading
import time
from contextlib import suppress

import httpx
import pytest

from tests.stack.gates import STEPS, closed_gate
from tests.stack.load import steady_load
from tests.stack.logs import tea_with
from tests.stack.processes import ADMIN_KEY, PATIENCE, Stack, Worker, eventually, have_ended

TOP_ITEM = {1: "cups", 2: "milk"}  # after tea, in each version of the default model
QUESTIONS = {"items": ["tea"]}, {"items": ["tea"], "user": "order-1", "receipt": True}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, postgres_server, redis_server):
    postgres_server.start()
    with Stack(tmp_path_factory.mktemp("stack"), postgres_server, redis_server) as stack:
        api = stack.complete().replicas[0]
        for item in TOP_ITEM.values():
            api.result(api.upload("default", tea_with(item), mode="replace"))
            api.result(api.train("default", method="ar"))
        yield stack


@pytest.fixture
def stack(cluster):
    cluster.complete().replicas[0].activate("default", 2)
    cluster.serves("default", 2)
    return cluster


@pytest.fixture
def load(stack):
    """Fails the test if a request fails, or if a list is not of the version that it names."""
    with steady_load(stack.replicas, *QUESTIONS) as load:
        yield load
    assert {(body["version"], body["recommendations"][0]["item"]) for body in load.bodies()} <= set(TOP_ITEM.items())


@pytest.fixture
def api(stack, load):
    return stack.replicas[0]


@pytest.fixture
def model(request):
    """A name that no other test uses."""
    return re.sub(r"\W", "-", request.node.name)[-40:].strip("-_")


def versions_of(api, model):
    response = api.http.get(f"/models/{model}/versions")
    return [] if response.status_code == 404 else [version["number"] for version in response.json()["items"]]


def test_upload_train_and_activate_go_through_http_and_reach_both_replicas(stack, api):
    other = stack.replicas[1]
    upload = api.upload("shop", tea_with("lemon"))
    training = other.train("shop", dataset="shop", method="ar", activate=False)  # it must wait for the import
    assert (api.result(upload)["interactions"], other.result(training)["version"]) == (160, 1)
    assert api.version("shop") is None
    api.activate("shop", 1)
    stack.serves("shop", 1)
    [first, *_] = other.call("POST", "/recommend", json={"items": ["tea"], "model": "shop"})["recommendations"]
    assert (first["item"], first["because"][0]["support"]) == ("lemon", 40)
    assert stack.sql("SELECT count(*) FROM uploads") == [(0,)]


def test_no_request_fails_during_twenty_swaps(stack, load):
    for swap in range(20):
        stack.replicas[swap // 2 % 2].activate("default", 1 + swap % 2)
        stack.serves("default", 1 + swap % 2)
        load.goes_on(2)
    assert {body["version"] for body in load.bodies()} == {1, 2}


def test_a_damaged_catalog_is_refused_and_the_version_before_serves_on(stack, api, load):
    number = api.result(api.train("default", activate=False))["version"]
    catalog = api.call("GET", f"/models/default/versions/{number}")["catalog"]
    stack.sql(
        "UPDATE chunks SET data = set_byte(data, 0, 255 - get_byte(data, 0)) WHERE bundle = %s RETURNING 1", catalog
    )
    refusal = api.http.post("/admin/models/default/activate", json={"version": number})
    assert refusal.status_code == 409 and "checksum" in refusal.json()["detail"]
    load.goes_on()
    assert [replica.version("default") for replica in stack.replicas] == [2, 2]


def test_no_request_fails_during_a_redis_flush_or_outage_and_swaps_still_spread(stack, api, load):
    stack.redis.flush()
    load.goes_on()
    stack.redis.stop()
    load.goes_on()
    api.call("POST", "/admin/models/default/activate", json={"version": 1})
    stack.serves("default", 1)
    stack.redis.start()
    api.call("POST", "/admin/models/default/rollback")
    stack.serves("default", 2)


def test_while_postgres_is_away_lists_are_served_and_admin_calls_give_503_and_then_recover(stack, api, load, model):
    stack.postgres.stop()
    load.goes_on(30)
    for replica in stack.replicas:
        refusal = replica.http.post("/admin/jobs", json={"kind": "train"})
        assert (refusal.status_code, refusal.headers["retry-after"]) == (503, "1")
        assert replica.http.get("/health/ready").status_code == 200
        assert "whyrec_database_up 0.0" in replica.http.get("/metrics").text
    stack.postgres.start()
    assert api.result(api.train(model, dataset="default", method="ar"))["version"] == 1
    stack.serves(model, 1)


def test_with_postgres_frozen_both_replicas_serve_on_and_a_worker_can_be_stopped(stack, load):
    with stack.postgres.frozen():
        worker = stack.running(Worker)[0]
        worker.process.terminate()
        for replica in stack.replicas:
            eventually(lambda replica=replica: replica.call("GET", "/health/ready")["database"] == "away")
            assert replica.call("POST", "/recommend", json={"user": "order-1"})["partial_history"]
        load.goes_on()
        assert worker.process.wait(PATIENCE) == 0
    eventually(lambda: all(one.call("GET", "/health/ready")["database"] == "reachable" for one in stack.replicas))


def test_a_job_outlasts_a_postgres_restart(stack, api, model):
    with closed_gate(stack.database_url, "storing chunks") as gate:
        job = api.train(model, dataset="default", method="ar")
        gate.reached_by(job)
        stack.postgres.restart()
    assert api.result(job)["version"] == 1
    assert versions_of(api, model) == [1]


@pytest.mark.parametrize("step", STEPS)
def test_the_job_of_a_killed_worker_is_finished_by_the_other_and_gives_one_version(stack, api, model, step):
    with closed_gate(stack.database_url, step) as gate:
        job = api.train(model, dataset="default", method="ar")
        gate.reached_by(job)
        stack.worker_of(job).kill()
        gate.clear()
    result = api.result(job)
    assert (result["version"], result["rules"], versions_of(api, model)) == (1, 4, [1])
    assert api.ended(job)["attempts"] == 2
    stack.serves(model, 1)


def test_a_frozen_worker_s_job_is_taken_over_and_its_late_result_does_not_go_live(stack, api, model):
    with closed_gate(stack.database_url, "storing chunks") as gate:
        job = api.train(model, dataset="default", method="ar")
        gate.reached_by(job)
        frozen = stack.worker_of(job)
        [late] = frozen.job_processes()
        frozen.process.send_signal(signal.SIGSTOP)
        late.suspend()
    try:
        assert (api.result(job)["version"], api.ended(job)["attempts"]) == (1, 2)
        assert api.result(api.train(model, method="sr"))["version"] == 2
        late.resume()  # alone, so that its worker cannot end it first
        eventually(lambda: have_ended([late]))
    finally:
        frozen.process.send_signal(signal.SIGCONT)
    frozen.logged(f"Job (ended|interrupted).*{job['id']}")
    assert (versions_of(api, model), api.result(job)["version"]) == ([2, 1], 1)
    stack.serves(model, 2)


def test_two_workers_keep_a_model_s_trainings_in_order_though_the_older_is_killed(stack, api, model):
    with closed_gate(stack.database_url, "storing chunks") as gate:
        older = api.train(model, dataset="default", method="ar")
        newer = stack.replicas[1].train(model, dataset="default", method="sr")
        gate.reached_by(older)
        stack.worker_of(older).kill()
        gate.clear()
        gate.reached_by(older)
        stack.complete()
        assert api.call("GET", f"/admin/jobs/{newer['id']}")["status"] == "queued"
    assert [api.result(job)["version"] for job in (older, newer)] == [1, 2]
    stack.serves(model, 2)


def test_a_stopped_worker_hands_its_job_back_and_leaves_no_process(stack, api, model):
    with closed_gate(stack.database_url, "storing chunks") as gate:
        job = api.train(model, dataset="default", method="ar")
        gate.reached_by(job)
        worker = stack.worker_of(job)
        family = worker.descendants()
        assert worker.stop() == 0
    assert api.result(job)["version"] == 1
    assert api.ended(job)["attempts"] == 1
    eventually(lambda: have_ended(family))


def test_a_job_that_always_dies_ends_as_failed(stack, api, model):
    with closed_gate(stack.database_url, "storing chunks") as gate:
        job = api.train(model, dataset="default", method="ar")
        for _ in range(3):
            gate.reached_by(job)
            [process] = stack.worker_of(job).job_processes()
            process.kill()
            gate.clear()
        job = api.ended(job)
    assert (job["status"], job["attempts"], versions_of(api, model)) == ("failed", 3, [])
    assert "started 3 times" in job["error"] and "memory" in job["error"]


def test_cancel_ends_the_job_s_process_and_leaves_no_version(stack, api, model):
    with closed_gate(stack.database_url, "storing chunks") as gate:
        job = api.train(model, dataset="default", method="ar")
        gate.reached_by(job)
        processes = stack.worker_of(job).job_processes()
        assert stack.replicas[1].call("POST", f"/admin/jobs/{job['id']}/cancel")["status"] == "cancelled"
        eventually(lambda: have_ended(processes))
    assert (len(processes), api.ended(job)["status"], versions_of(api, model)) == (1, "cancelled", [])


def test_a_due_schedule_starts_one_job_between_two_workers(stack, api, model):
    job = {"kind": "train", "model": model, "dataset": "default", "method": "ar"}
    api.call("PUT", "/admin/schedules/yearly", json={"cron": "@yearly", "job": job})
    stack.sql("UPDATE schedules SET next_run_at = now() - interval '3 years' RETURNING 1")
    last_job = eventually(lambda: api.call("GET", "/admin/schedules")["items"][0]["last_job"])
    assert api.result({"id": last_job})["version"] == 1
    assert stack.sql("SELECT id FROM jobs WHERE schedule = 'yearly'") == [(last_job,)]


def test_a_block_holds_on_every_replica_through_a_rollback_until_it_is_lifted(stack, api, model):
    other = stack.replicas[1]

    def everywhere(version, items):
        def answer(replica):
            body = replica.call("POST", "/recommend", json={"model": model, "items": ["tea"], "fill": False})
            return body["version"], [entry["item"] for entry in body["recommendations"]]

        eventually(lambda: [answer(replica) for replica in stack.replicas] == [(version, items)] * 2)

    for _ in range(2):
        api.result(api.train(model, dataset="default", method="ar"))
    stack.serves(model, 2)
    everywhere(2, ["milk"])
    block = api.call("POST", f"/admin/models/{model}/blocks", json={"between": ["tea", "milk"]})
    everywhere(2, [])
    other.call("POST", f"/admin/models/{model}/rollback")
    everywhere(1, [])
    other.call("DELETE", f"/admin/models/{model}/blocks/{block['id']}")
    everywhere(1, ["milk"])


def test_a_revoked_key_stops_working_on_every_replica(stack, api):
    key = api.call("POST", "/admin/keys", json={"name": "storefront", "scopes": ["recommend"]})
    with stack.replicas[1].client(key["key"]) as client:
        eventually(lambda: client.get("/recommend?item=tea").status_code == 200)
        api.call("DELETE", f"/admin/keys/{key['id']}")
        eventually(lambda: client.get("/recommend?item=tea").status_code == 401)


def test_each_acknowledged_event_is_stored_once_through_redis_faults_and_a_killed_replica(stack):
    doomed, survivor = stack.replicas
    items, acknowledged = [f"item-{number}" for number in range(1_000)], []
    doomed.upload(
        "live", "\n".join(["session,item", *(f"{order},{item}" for order in "ab" for item in items)]).encode()
    )
    doomed.result(doomed.train("live", dataset="live", method="ar"))
    stack.serves("live", 1)

    def event(number):
        return {"id": f"event-{number}", "user": "ada", "item": items[number % len(items)]}

    def history():
        """What a list of all items lacks."""
        answer = survivor.call("POST", "/recommend", json={"model": "live", "user": "ada", "n": len(items)})
        return set(items) - {entry["item"] for entry in answer["recommendations"]}

    def stream():
        with doomed.client(ADMIN_KEY) as client, suppress(httpx.TransportError):
            for number in itertools.count():
                client.post("/events", json=event(number) | {"dataset": "live"}).raise_for_status()
                acknowledged.append(event(number)["item"])
                time.sleep(0.02)

    def whole_a_little_later():
        mark = len(acknowledged) + 10
        eventually(lambda: len(acknowledged) >= mark)
        assert set(acknowledged[:mark]) <= history()

    sender = threading.Thread(target=stream, daemon=True)
    sender.start()
    # Redis comes back with a copy that has gone stale.
    for fault in (stack.redis.flush, stack.redis.client.save, stack.redis.stop, stack.redis.start, doomed.kill):
        whole_a_little_later()
        fault()
    sender.join()
    sent = [event(number) for number in range(len(acknowledged) + 1)]
    assert set(acknowledged) <= history()
    resent = survivor.call("POST", "/events", json={"dataset": "live", "events": sent})
    assert resent["accepted"] <= 1  # the one that got no answer
    assert stack.sql("SELECT id FROM events ORDER BY number") == [(row["id"],) for row in sent]
    assert history() == {row["item"] for row in sent}


def test_no_log_holds_a_key_or_a_history_or_a_traceback(cluster):
    api = cluster.replicas[0]
    api.http.get("/recommend?item=a-private-item&n=0", headers={"X-Request-ID": "traced-1"})
    api.logged(r'GET /recommend status=422 .* request_id="traced-1"')
    for program in cluster.programs:
        assert not re.search(f'{ADMIN_KEY}|a-private-item|order-1|item-\\d|wr_|File "', program.log), program.log

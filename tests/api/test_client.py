"""Both clients against the real API, over a wire that can fail."""

import asyncio
import pickle
import subprocess
import sys
from datetime import UTC, datetime

import httpx
import numpy as np
import pytest

from tests.api.shop import ADMIN_KEY
from whyrec import client as clients
from whyrec.client import AsyncClient, Client, ClientError, ProblemError

LOST = "the server acts, and its answer is lost"


class Wire:
    """Each request meets the next of `faults`, or else reaches the API."""

    def __init__(self, api):
        self.api, self.faults, self.requests = api, [], []

    def __call__(self, request):
        self.requests.append(request)
        fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, Exception):
            raise fault
        if isinstance(fault, httpx.Response):
            return fault
        path = request.url.raw_path.decode()
        answer = self.api.request(request.method, path, content=request.content, headers=dict(request.headers))
        if fault == LOST:
            raise httpx.ReadTimeout("timed out")
        return httpx.Response(answer.status_code, content=answer.content)


class Awaited:
    def __init__(self, client):
        self._client = client

    def __getattr__(self, name):
        return lambda *arguments, **options: asyncio.run(getattr(self._client, name)(*arguments, **options))


@pytest.fixture
def wire(api, monkeypatch):
    monkeypatch.setattr(clients, "_FIRST_PAUSE", 0)
    return Wire(api)


@pytest.fixture(params=[Client, AsyncClient])
def client(request, wire):
    made = request.param("http://testserver", f"{ADMIN_KEY}\n", transport=httpx.MockTransport(wire))
    made = made if request.param is Client else Awaited(made)
    yield made
    made.close()


def test_answers_have_the_fields_of_the_apis_as_attributes(client, api):
    options = {"n": 3, "exclude": ["milk"], "pins": [{"item": "sugar", "rank": 1}], "max_per": {"group": 1}}
    answer = client.recommend(["cups"], **options)
    assert answer.model_dump(exclude_unset=True) == api.recommend("cups", **options)
    assert [each.item for each in answer.recommendations] == ["sugar", "saucers", "teapot"]
    assert answer.recommendations[1].because[0].support == 8
    assert (client.explain("teapot", ["cups"]).rank, client.explain("cups", user="ada").status) == (2, "seen")
    assert client.recommend(np.array(["cups"]), n=np.int64(1)).recommendations[0].item == "saucers"
    assert client.request("GET", "/models", limit=1)["items"][0]["name"] == "default"


def test_a_placement_keeps_its_saved_options_and_names_its_arm(client):
    arms = [{"name": "a"}, {"name": "b"}]
    client.request("PUT", "/admin/placements/cart", {"n": 2, "items": ["cups"], "receipt": True, "arms": arms})
    answer = client.recommend(placement="cart", session="s1")
    assert [each.item for each in answer.recommendations] == ["saucers", "teapot"] and answer.id
    assert client.explain("teapot", placement="cart", session="s1").arm == answer.arm in ("a", "b")
    [again] = client.recommend_many([["hub"]], placement="cart", session="s1", n=1)
    assert (again.arm, [each.item for each in again.recommendations]) == (answer.arm, ["g00"])


def test_a_batch_takes_histories_and_requests(client):
    answers = client.recommend_many([["hub"], {"user": "ada", "n": 2}], n=1)
    assert [[each.item for each in answer.recommendations] for answer in answers] == [["g00"], ["saucers", "teapot"]]


def test_item_details_go_and_come_back(client):
    until = datetime(2100, 1, 1, tzinfo=UTC)
    assert client.update_items([{"item": "a/b &c", "available_until": until, "attributes": {"price": 2.5}}]).items == 1
    item = client.item("a/b &c")
    assert (item.available_until, item.attributes, client.item("nothing")) == (until, {"price": 2.5}, None)


def test_a_problem_document_is_raised_and_not_retried(client, wire):
    with pytest.raises(ProblemError, match=r"422 .*: n: Input should be less") as refusal:
        client.recommend(n=5000)
    error = pickle.loads(pickle.dumps(refusal.value))
    assert (error.status, error.errors[0].field, len(wire.requests)) == (422, "n", 1) and error.request_id


def test_an_event_whose_answer_was_lost_is_stored_once(client, wire):
    event = {"user": "bo", "item": "cups"}
    wire.faults = [LOST]
    intake = client.add_events([event, event])
    assert (intake.accepted, intake.duplicates, "id" in event) == (0, 2, False)
    assert client.add_event("cups", user="bo", type="purchase").accepted == 1


def test_a_read_is_retried_a_limited_number_of_times(client, wire):
    wire.faults = [httpx.Response(503, headers={"Retry-After": "0"}), LOST]
    assert client.recommend(["cups"]).recommendations and len(wire.requests) == 3
    wire.faults = [httpx.Response(502, text="<html>")] * 4
    with pytest.raises(ProblemError, match="502 Bad Gateway"):
        client.recommend(["cups"])
    assert len(wire.faults) == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda client: client.recommend(["cups"], receipt=True),
        lambda client: client.recommend_many([["cups"]], receipt=True),
        lambda client: client.request("POST", "/admin/keys", {"name": "shop", "scopes": ["read"]}),
    ],
)
def test_what_must_not_happen_twice_is_retried_only_if_it_was_never_sent(client, wire, call):
    wire.faults = [httpx.ConnectError("refused"), LOST]
    with pytest.raises(ClientError, match="testserver gave no answer: timed out"):
        call(client)
    assert len(wire.requests) == 2


def test_a_long_wait_and_a_strangers_answer_are_errors(client, wire):
    wire.faults = [httpx.Response(429, headers={"Retry-After": "3600"}), httpx.Response(200, text="<html>")]
    with pytest.raises(ProblemError, match="429"):
        client.recommend()
    with pytest.raises(ClientError, match="not one of whyrec's"):
        client.recommend()
    assert all(request.extensions["timeout"]["read"] == 10 for request in wire.requests)


def test_a_bad_address_or_key_is_refused_before_anything_is_sent(client, wire):
    with pytest.raises(ValueError, match="Give a path"):
        client.request("GET", "http://testserver/models")
    with pytest.raises(ValueError, match="must begin with http"):
        Client("testserver:8000", ADMIN_KEY)
    with pytest.raises(ValueError, match="characters that no key has"):
        Client("http://testserver", "wr_a\nb")
    assert not wire.requests


def test_the_clients_load_neither_numba_nor_the_server():
    code = "import sys, whyrec.client; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"numba", "numpy", "pyarrow", "fastapi", "starlette", "sqlalchemy"}.isdisjoint(loaded)

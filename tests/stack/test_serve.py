"""`whyrec serve` alone, on SQLite, with the worker that it brings."""

import http.client
import json
import socket
import stat
from contextlib import closing
from datetime import timedelta

import pytest
from sqlalchemy import update

from tests.stack.logs import tea_with
from tests.stack.processes import ADMIN_KEY, Api, eventually, have_ended
from tests.store.shop import baskets, execute, put, train
from whyrec.config import Config
from whyrec.store import events, tables
from whyrec.store.database import Store
from whyrec.store.events import Event
from whyrec.store.records import now


@pytest.fixture
def api(tmp_path):
    (tmp_path / "whyrec.py").touch()  # in the current folder, a user's own module with our package's name
    api = Api(tmp_path, ["serve", "--port", 0])
    try:
        assert api.url
        api.key = (api.home / "admin.key").read_text().strip()
        yield api
    finally:
        api.kill()


def test_a_model_retrains_by_itself_on_the_events_that_it_has_received(tmp_path):
    with Store.open(Config(home=tmp_path / "home")) as store:
        put(store, baskets())
        train(store)
        execute(store, update(tables.versions).values(created_at=now() - timedelta(hours=2)))
        events.add(store, "default", [Event(item, f"user {number}") for number in range(10) for item in ("tea", "A")])
    api = Api(tmp_path, ["serve", "--port", 0], WHYREC_ADMIN_KEY=ADMIN_KEY)
    try:
        eventually(lambda: api.version("default") == 2)
        assert api.call("GET", "/models/default/versions/2")["origin"] == "automatic"
    finally:
        api.kill()


def test_from_a_first_start_to_a_graceful_stop(api):
    assert stat.S_IMODE((api.home / "admin.key").stat().st_mode) == 0o600
    assert [api.http.get(f"/health/{probe}").status_code for probe in ("live", "ready")] == [200, 503]

    trial = api.upload("default", tea_with("cups"), dry_run="true")
    assert api.result(trial)["columns"] == {"session": "session", "item": "item"}
    api.result(api.call("POST", f"/admin/datasets/default/imports/{trial['id']}", json={}))
    api.result(api.train("default", method="ar"))
    eventually(lambda: api.http.get("/health/ready").status_code == 200)

    offers_of_http2_are_declined(api)

    body = json.dumps({"items": ["tea"], "n": 1}).encode()
    head = f"POST /recommend HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {api.key}\r\nContent-Length: {len(body)}\r\n"
    family = api.descendants()
    with socket.create_connection(api.address) as unfinished, unfinished.makefile("rb") as answer:
        unfinished.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
        assert answer.readline().startswith(b"HTTP/1.1 100")
        api.process.terminate()
        eventually(lambda: not listens(api.address))
        unfinished.sendall(body)
        assert b'"item":"cups"' in answer.read()
    assert api.process.wait() == 0
    eventually(lambda: have_ended(family))
    assert api.key not in api.log and "ERROR" not in api.log
    assert api.key.encode() not in (api.home / "whyrec.db").read_bytes()


def offers_of_http2_are_declined(api):
    """As Java's client and `curl --http2` make them, on one connection: with a length, in chunks, and with no body."""
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABkAAQCAAAAAAIAAAAA"}
    body = b'{"items": ["tea"], "n": 1}'
    with closing(http.client.HTTPConnection(*api.address)) as client:
        for request in (
            ("POST", "/recommend", body),
            ("POST", "/recommend/batch", iter([b'{"requests": [', body, b"]}"])),
            ("GET", "/recommend?item=tea&n=1"),
        ):
            client.request(*request, headers=offer | {"Authorization": f"Bearer {api.key}"})
            assert b'"item":"cups"' in client.getresponse().read()


def test_a_dead_child_is_replaced_and_no_child_outlives_a_killed_parent(api):
    [answering] = api.answering_processes()
    answering.kill()
    api.logged("The API process ended with code -9")
    assert api.http.get("/health/live").status_code == 200
    api.logged("Worker started")
    family = api.descendants()
    api.process.kill()
    eventually(lambda: have_ended(family))


def test_a_taken_port_is_named(whyrec):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in whyrec("serve", "--port", port, code=2).err


def listens(address):
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0

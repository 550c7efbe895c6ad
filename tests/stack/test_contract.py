"""Every route against the OpenAPI document: the keys that it refuses, and its answers to generated requests."""

import json
import re
import subprocess
import sys
from http.client import HTTPConnection
from random import Random

import pytest
from fastapi.routing import iter_route_contexts

from tests.jobs.inline import run_queued
from tests.stack.processes import ADMIN_KEY, PATIENCE, Stack
from whyrec.api.main import create_app
from whyrec.config import Config
from whyrec.store.database import Store
from whyrec.store.keys import SCOPES

ITEMS = ["tea", "cups", "saucers", "teapot", "0", "1", "a", "b", "é"]  # some are ids that a fuzzer hits on
PUBLIC = {"/health/live", "/health/ready", "/docs", "/openapi.json", "/storefront/whyrec.js"}
OF_THE_STOREFRONT = {"/storefront/sessions"}  # no backend's key opens it
CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
)


def needed_scope(method, path):
    """As the manual states it, and not as the routes do."""
    if path.startswith("/admin/"):
        return "admin"
    if path.startswith(("/recommend", "/explain")):
        return "recommend"
    return "read" if method == "GET" else "write"


@pytest.fixture(scope="module")
def api(tmp_path_factory, postgres_server, redis_server):
    """A replica with two versions and two evaluations. No worker runs the jobs that are generated."""
    postgres_server.start()
    redis_server.start()
    folder, random = tmp_path_factory.mktemp("contract"), Random(0)
    rows = [
        f"{user},{item},{random.randrange(10**9, 2 * 10**9)}" for user in range(40) for item in random.sample(ITEMS, 6)
    ]
    with Stack(folder, postgres_server, redis_server) as stack:
        api = stack.add_replica()
        api.upload("default", "\n".join(["user,item,time", *rows]).encode())
        for _ in range(2):
            api.train("default", method="ar")
        api.call("POST", "/admin/jobs", json={"kind": "evaluate", "method": ["ar", "popular"], "protocol": "paper"})
        with Store.open(Config(home=folder / "home", database_url=stack.database_url)) as store:
            assert [job.error for job in run_queued(store)] == [None] * 4
        stack.serves("default", 2)
        yield api


def test_every_route_refuses_a_missing_key_and_every_other_scope(api):
    app = create_app(Config())
    with app.state.replica.store:
        routes = [(method, route.path) for route in iter_route_contexts(app.routes) for method in route.methods or ()]
    guarded = [(method, path) for method, path in routes if path not in PUBLIC | OF_THE_STOREFRONT]
    assert len(guarded) > 30

    def key_with(*scopes):
        return api.call("POST", "/admin/keys", json={"name": "walk", "scopes": scopes})["key"]

    all_but = {scope: key_with(*set(SCOPES) - {scope, "admin"}) for scope in SCOPES}
    only = {scope: key_with(scope) for scope in SCOPES}
    with api.client(None) as client:

        def status(method, path, key):
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            return client.request(method, re.sub(r"\{\w+}", "1", path), headers=headers).status_code

        for route in guarded:
            scope = needed_scope(*route)
            assert [status(*route, key) for key in (None, "unknown", all_but[scope])] == [401, 401, 403], route
            assert status(*route, only[scope]) in (200, 404, 422), route


def test_a_url_that_is_too_long_to_parse_gets_a_problem_document(api):
    connection = HTTPConnection(*api.address)
    connection.request("GET", "/recommend?item=" + "x" * 70_000)
    with connection.getresponse() as refusal:
        assert (refusal.status, refusal.headers["content-type"]) == (400, "application/problem+json")
        assert "65,535" in json.load(refusal)["detail"]


def fuzz(api, folder, *options):
    """Returns how many operations were tested."""
    run = subprocess.run(
        [
            *(sys.executable, "-m", "schemathesis.cli", "run", f"{api.url}/openapi.json", *options),
            *("--header", f"Authorization: Bearer {ADMIN_KEY}", "--checks", ",".join(CHECKS)),
            *("--phases", "examples,fuzzing", "--max-examples", "15", "--generation-deterministic"),
            *("--suppress-health-check", "all", "--request-timeout", str(PATIENCE), "--no-color"),
        ],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    return int(re.search(r"Tested: (\d+)", run.stdout)[1])


def test_schemathesis_finds_no_server_error_and_no_mismatch(api, tmp_path):
    assert fuzz(api, tmp_path) == sum(map(len, api.call("GET", "/openapi.json")["paths"].values()))


def test_nor_does_it_where_paths_name_things_that_exist(api, tmp_path):
    first, second = api.call("GET", "/evaluations")["items"]
    (tmp_path / "schemathesis.toml").write_text(f"""
        parameters = {{ "path.name" = "default", "path.number" = 1, "path.old" = 1, "path.new" = 2 }}

        [[operations]]
        include-path-regex = "^/evaluations/"
        parameters = {{ "path.id" = "{first["id"]}", "path.other" = "{second["id"]}" }}
    """)
    assert fuzz(api, tmp_path, "--include-path-regex", r"\{name}|^/evaluations/") > 10

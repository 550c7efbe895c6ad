import pytest

from tests.api.shop import Shop
from whyrec.api.bodies import MAX_BODY_BYTES


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"n": 0}, "n: Input should be greater than or equal to 1"),
        ({"n": 1001}, "n: Input should be less than or equal to 1000"),
        ({"items": "cups"}, "items: "),
        ({"items": ["cups"] * 10_001}, "at most 10000"),
        ({"items": ["x" * 513]}, "items.0: An id is"),
        ({"items": [""]}, "items.0: An id is"),
        ({"items": [None]}, "items.0: An id is"),
        ({"user": "a\0b"}, "user: An id is"),
        ({"itmes": []}, "itmes: Extra inputs"),
        ({"model": "a/b"}, "model: "),
    ],
)
def test_a_bad_request_names_its_fault(api, body, cause):
    assert cause in api.refused("POST", "/recommend", body)
    assert cause in api.refused("POST", "/explain", body | {"item": "cups"})


@pytest.mark.parametrize("path", ["/recommend", "/explain", "/events", "/recommend/batch"])
@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff\xfe\xfd", b"[" * 100_000, b'{"user": "\\ud800", "item": 1}'])
def test_a_body_that_cannot_be_read_is_the_callers_fault(api, path, body):
    response = api.post(path, content=body)
    assert response.status_code in (400, 422) and response.json()["detail"]


@pytest.mark.parametrize(("method", "path"), [("POST", "/recommend"), ("POST", "/events"), ("PATCH", "/items")])
def test_an_object_with_a_flood_of_fields_is_refused_before_each_is_validated(api, method, path):
    flood = {f"field{number}": 1 for number in range(10_000)}
    assert api.refused(method, path, {"items": [flood]}) == "An object has 10,000 fields, and the limit is 1,000."


def test_events_with_many_unknown_fields_get_one_fault_each(api):
    wide = {f"field{number}": 1 for number in range(30)} | {"user": "bo", "item": "cups"}
    intake = api.tell(wide, {"user": "stranger", "item": "cups"}, wide, 7)
    faults = [(fault["index"], fault["field"]) for fault in intake["errors"]]
    assert (intake["accepted"], faults) == (1, [(0, "field0"), (2, "field0"), (3, "")])


@pytest.mark.parametrize("path", ["/recommend", "/events"])
def test_a_body_over_the_limit_is_refused_with_the_limit(api, path):
    body = b" " * (MAX_BODY_BYTES + 1)
    for content in (body, iter([body])):
        assert "4,194,304 bytes" in api.refused("POST", path, status=413, content=content)


@pytest.mark.parametrize(
    ("method", "path", "field"),
    [
        *(("POST", "/recommend", field) for field in ("items", "exclude", "only", "categories")),
        ("POST", "/recommend/batch", "requests"),
        ("PATCH", "/items", "items"),
    ],
)
def test_a_list_of_bad_entries_is_refused_at_its_first(api, method, path, field):
    problem = api.request(method, path, json={field: [1.5] * 50}).json()
    assert [fault["field"] for fault in problem["errors"]] == [f"{field}.0"]


def test_a_batch_has_limits(api):
    assert "at most 1000" in api.refused("POST", "/recommend/batch", {"requests": [{}] * 1001})
    assert "100,000" in api.refused("POST", "/recommend/batch", {"requests": [{"n": 1000}] * 101})


def test_a_body_is_json_whatever_curl_calls_it(api):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert api.post("/explain", content='{"item": "cups"}', headers=form).json()["item"] == "cups"


def test_what_does_not_exist_is_named(api):
    assert "'shop'" in api.refused("POST", "/recommend", {"model": "shop"}, 404)
    assert "9" in api.refused("GET", "/recommend?version=9", status=404)
    assert "items" in api.refused("GET", "/recommend?items=cups")
    api.refused("GET", "/nowhere", status=404)
    api.refused("PUT", "/recommend", status=405)


def test_an_unexpected_error_reveals_nothing(api, monkeypatch):
    monkeypatch.setattr("whyrec.api.recommend.answers_json", lambda *_: {}["secret"])
    monkeypatch.setattr("whyrec.store.models.listed", lambda *_: {}["secret"])
    for path in ("/recommend", "/models"):
        assert "secret" not in api.refused("GET", path, status=500)


def test_a_callers_request_id_comes_back_if_it_is_plain(api):
    for path in ("/recommend", "/models"):
        assert api.get(path, headers={"X-Request-ID": "abc-1"}).headers["x-request-id"] == "abc-1"
        assert " " not in api.get(path, headers={"X-Request-ID": "a b"}).headers["x-request-id"]


def test_without_a_model_a_replica_is_alive_but_not_ready(sqlite_store, tmp_path):
    with Shop(sqlite_store, tmp_path) as shop:
        api = shop.start().here
        assert api.ok("GET", "/health/live") == {"status": "alive"}
        api.refused("GET", "/health/ready", status=503)
        assert "train" in api.refused("POST", "/recommend", {}, 404)
        shop.load().train()
        assert api.listed("cups", n=1) == ["saucers"]
        assert api.ok("GET", "/health/ready") == {"status": "ready", "database": "reachable"}


def test_openapi_declares_keys_and_problems_and_refers_to_nothing_missing(api):
    response = api.get("/openapi.json", headers={"Authorization": ""})
    document = response.json()
    for path, operations in document["paths"].items():
        for operation in operations.values():
            assert ("security" in operation) != path.startswith("/health")
            for status, declared in operation["responses"].items():
                assert int(status) < 400 or list(declared["content"]) == ["application/problem+json"]
    named = {part.partition('"')[0] for part in response.text.split("#/components/schemas/")[1:]}
    assert named <= set(document["components"]["schemas"])


def test_the_docs_page_loads_only_from_this_host(api):
    assert "://" not in api.get("/docs").text
    assert api.get("/docs/static/swagger-ui-bundle.js").status_code == 200

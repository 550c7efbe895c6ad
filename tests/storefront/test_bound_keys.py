"""Two shops on one installation. All that the rival holds has `zebra` in it, and its names have `rival`."""

import re

import pytest
from fastapi.routing import iter_route_contexts

from tests.api.shop import ADA, ADMIN_KEY, BASKETS, Client, Shop
from tests.dashboard.site import Visitor, dashboard_app
from tests.jobs.inline import run_queued
from tests.storefront.shoppers import storefront_key
from whyrec.api.access import scoped_router
from whyrec.dashboard.access import page_router
from whyrec.store import datasets

ZEBRAS = [[f"zebra-{item}" for item in basket] for basket in BASKETS]
RECIPE = {"method": "lin"}
# The routes that have no shop's data to give.
PUBLIC = re.compile(r"/(health/.*|docs|openapi.json|storefront/whyrec.js|dashboard/(sign-in|sign-out|enter|\{rest.*))")


@pytest.fixture
def mall(store, tmp_path):
    """The rival also has the dataset and the model `default`, which is where a forgotten default leads."""
    shop = Shop(store, tmp_path)
    for name, baskets in (("default", ZEBRAS), ("rival", ZEBRAS), ("north", BASKETS)):
        shop.load(baskets, dataset=name).train(model=name, dataset=name)
    with Client(dashboard_app(store), headers={"Authorization": f"Bearer {ADMIN_KEY}"}) as api:
        api.shop = shop
        yield api


def bound(api, *names, scopes=("admin",)):
    key = api.ok("POST", "/admin/keys", {"name": "bound", "scopes": scopes, "datasets": names}, 201)
    return client_of(api, key["key"])


def client_of(api, secret, kind=Client):
    client = kind(api.app, headers={"Authorization": f"Bearer {secret}"}, follow_redirects=False)
    client.portal = api.portal
    return client


def furnish_the_rival(api):
    """Returns the ids of what it then has."""
    for name in ("default", "rival"):
        api.ok("PATCH", "/items", {"dataset": name, "items": [{"item": "zebra-cups", "title": "zebra"}]})
        api.ok("POST", "/events", {"dataset": name, "user": "ada", "session": "s1", "item": "zebra-milk"})
        block = api.ok("POST", f"/admin/models/{name}/blocks", {"between": ["zebra-a", "zebra-b"]}, 201)
    arms = [{"name": "zebra-a"}, {"name": "zebra-b"}]
    api.ok("PUT", "/admin/placements/rival", {"model": "rival", "arms": arms})
    api.ok("PUT", "/admin/placements/zebra-home", {})
    job = {"kind": "train", "model": "rival", "exclude_items": ["zebra-hub"]}
    api.ok("PUT", "/admin/schedules/rival", {"cron": "@yearly", "job": job})
    api.ok(
        "POST",
        "/admin/jobs",
        {
            "kind": "evaluate",
            "dataset": "rival",
            "method": ["popular"],
            "protocol": "paper",
            "settings": {"min_user_interactions": 2},
        },
        202,
    )
    assert [job.error for job in run_queued(api.shop.store)] == [None]
    api.recommend(placement="zebra-home")
    return {
        "block": block["id"],
        "job": api.ok("POST", "/admin/jobs", job, 202)["id"],
        "run": api.ok("GET", "/evaluations")["items"][0]["id"],
        "key": api.ok("POST", "/admin/keys", {"name": "zebra", "scopes": ["read"], "datasets": ["rival"]}, 201)["id"],
        "receipt": api.recommend(placement="rival", user="ada", receipt=True)["id"],
    }


def rivals_state(api, ids):
    paths = [f"/admin/jobs/{ids['job']}", "/admin/placements/rival", "/placements/rival/results"]
    for name in ("default", "rival"):
        paths += [f"/models/{name}", f"/items?dataset={name}", f"/admin/models/{name}/blocks"]
    listed = [one for path in ("datasets", "schedules", "keys") for one in api.ok("GET", f"/admin/{path}")["items"]]
    return [
        *(api.ok("GET", path) for path in paths),
        *(one for one in listed if one["name"] in ("default", "rival", "zebra")),
        api.explain("zebra-teapot", id=ids["receipt"]),
        api.listed(user="ada", live=False),
    ]


def routes_of(app):
    found = {(method, route.path) for route in iter_route_contexts(app.routes) for method in route.methods or ()}
    found |= {(method, path) for path, methods in app.state.recommender.shortcuts.items() for method in methods}
    return sorted((method, path) for method, path in found if method != "HEAD" and not PUBLIC.fullmatch(path))


def bodies_of(path, named):
    """Bodies that the route would take, with the fields in `named`."""
    job = {"kind": "train", **named}
    if path.startswith("/admin/schedules"):
        return [{"cron": "@yearly", "job": job}]
    return {
        "/admin/jobs": [job, job | {"kind": "evaluate"}],
        "/admin/keys": [{"name": "made", "scopes": ["admin"], "datasets": [*named.values()] or None}],
        "/admin/erasures": [{"user": "ada", **named}, {"session": "s1", **named}],
        "/admin/placements/{name}": [named, {"arms": [{"name": "a"}, {"name": "b", **named}]}],
        "/admin/models/{name}/activate": [{"version": 1}],
        "/admin/models/{name}/auto-retrain": [{"enabled": False}],
        "/admin/models/{name}/blocks": [{"between": ["a", "b"]}],
        "/events": [{"item": "cups", "user": "ada", **named}],
        "/items": [{"items": [{"item": "cups", "title": "Cups"}], **named}],
        "/recommend": [{"user": "ada", **named}, named],
        "/recommend/batch": [{"requests": [{}, named]}],
        "/explain": [{"item": "cups", **named}],
    }.get(path, [named])


def walk(api, secret, ids):
    """Every route and page, for the key's own shop, for the rival's by each way to name it, and for none."""
    client = client_of(api, secret, Visitor)
    client.cookies.set("whyrec", secret)
    headers = {"X-CSRF-Token": client.csrf_token()}
    needed = {"item": "cups", "user": "ada", "words": "z", "slot": "item", "old": 1, "new": 1, "version": 1}
    needed |= {"consequent": "cups", "centre": "cups", "total": 1, "cron": "@yearly", **RECIPE}
    namings = [{}, *({name: "rival"} for name in ("model", "dataset", "placement")), {"id": ids["receipt"]}]
    for method, path in routes_of(api.app):
        kind = next(
            (kind for word, kind in (("job", "job"), ("evalu", "run"), ("key", "key")) if word in path), "block"
        )
        for owner in ("north", "rival") if "{name}" in path else ("rival",) if "{" in path else (None,):
            values = {"name": owner, "number": 1, "old": 1, "new": 1}
            if "import" in path:
                kind = "job"
            address = re.sub(r"\{(\w+)}", lambda found: str(values.get(found[1], ids[kind])), path)  # noqa: B023
            for named in namings:
                if path == "/" or path.startswith("/dashboard"):
                    fields = needed | named | ({"run": ids["run"], "name": "rival"} if named else {})
                    calls = [{"params": fields, "data": None if method == "GET" else fields}]
                    calls += [{"params": named}] * (method == "GET")
                elif method in ("GET", "DELETE"):
                    calls = [{"params": named}]
                else:
                    calls = [{"json": body} for body in bodies_of(path, named)]
                for call in calls:
                    yield (method, path), owner, named, client.request(method, address, headers=headers, **call)


def test_another_datasets_key_gets_and_changes_nothing_of_the_rivals(mall):
    ids = furnish_the_rival(mall)
    before, answered = rivals_state(mall, ids), set()
    key = mall.ok("POST", "/admin/keys", {"name": "north", "scopes": ["admin"], "datasets": ["north"]}, 201)
    for route, owner, named, response in walk(mall, key["key"], ids):
        assert response.status_code < 500 and "zebra" not in response.text, (route, named, response.text)
        if owner == "rival":
            refusals = (403, 404, 422) if named else (403, 404)  # not every body takes every name
            assert response.status_code in refusals, (route, named, response.text)
        elif not named and response.is_success:
            answered.add(route)
            theirs = ["rival", ids["job"], ids["run"], ids["key"]]
            assert not [word for word in theirs if word in response.text], route
    assert len(answered) > 40
    assert rivals_state(mall, ids) == before
    # The erasure of north's ada is under way, and the rival's goes on getting receipts.
    assert mall.explain("zebra-hub", id=mall.recommend(user="ada", receipt=True)["id"])
    jobs = mall.ok("GET", "/admin/jobs?status=queued&limit=1000")["items"]
    assert all("north" in job["request"].values() for job in jobs if job["id"] != ids["job"])
    made = [one["datasets"] for one in mall.ok("GET", "/admin/keys")["items"] if one["name"] == "made"]
    assert made and all(one == ["north"] for one in made)


@pytest.mark.parametrize("store", ["sqlite"], indirect=True)
def test_a_storefront_key_opens_only_its_own_routes(mall):
    ids = furnish_the_rival(mall)
    before = rivals_state(mall, ids)
    statuses = {}
    for route, _, _, response in walk(mall, storefront_key(mall, datasets=["north"])["key"], ids):
        assert "zebra" not in response.text
        statuses.setdefault(route, set()).add(response.status_code)
    assert len(statuses) > 60
    assert {route: found for route, found in statuses.items() if found != {403}} == {
        ("POST", "/storefront/sessions"): {201},
        ("POST", "/recommend"): {403, 422},
    }
    assert rivals_state(mall, ids) == before


def test_a_route_or_page_that_does_not_say_whose_data_it_touches_is_closed(small_shop):
    app = dashboard_app(small_shop.store)
    for router, path in ((scoped_router("read"), "/new"), (page_router("read"), "/new-page")):
        router.get(path)(lambda: "all shops")
        app.include_router(router)
    key = small_shop.here.ok("POST", "/admin/keys", {"name": "k", "scopes": ["admin"], "datasets": ["default"]}, 201)
    with Client(app) as api:
        api.app.state.replica.refresh()
        for secret, status in ((ADMIN_KEY, 200), (key["key"], 403)):
            headers = {"Authorization": f"Bearer {secret}", "Cookie": f"whyrec={secret}"}
            assert [api.get(path, headers=headers).status_code for path in ("/new", "/new-page")] == [status] * 2


def test_a_bound_key_runs_its_shop_without_naming_it(mall):
    north, rival = bound(mall, "north"), bound(mall, "rival")
    assert north.listed(user="ada", n=1) == ["saucers"]
    assert north.tell({"user": "ada", "item": "hub"})["dataset"] == north.change()["dataset"] == "north"
    assert north.ok("PUT", "/admin/placements/cart", {"n": 1})["model"] == "north"
    receipt = north.recommend("cups", placement="cart", receipt=True)["id"]
    assert north.explain("saucers", id=receipt)["rank"] == 1
    once = {"Idempotency-Key": "tonight"}
    trainings = [one.post("/admin/jobs", json={"kind": "train"}, headers=once).json() for one in (north, rival)]
    assert [job["request"]["model"] for job in trainings] == ["north", "rival"]
    north.ok("POST", "/admin/jobs", {"kind": "train", "model": "next", **RECIPE}, 202)
    rival.refused("POST", "/admin/jobs", {"kind": "train", "model": "next"}, 403)
    erasure = north.ok("POST", "/admin/erasures", {"user": "ada"}, 202)
    assert [job.error for job in run_queued(mall.shop.store)] == [None] * 4
    assert north.ok("GET", f"/admin/jobs/{erasure['id']}")["result"]["removed"] == {"north": 2}
    assert len(north.ok("GET", "/admin/jobs")["items"]) == 3
    assert [north.recommend(**named)["model"] for named in ({}, {"model": "next"})] == ["north", "next"]
    assert rival.ok("GET", "/admin/datasets")["items"][0]["imported"] == sum(map(len, ZEBRAS)) + len(ADA)


def test_a_key_follows_its_model_to_a_new_dataset_and_not_into_another_shops(mall):
    north, rival, shop = bound(mall, "north"), bound(mall, "rival"), mall.shop
    shop.load(dataset="north-2").train(model="north", dataset="north-2")
    assert north.tell({"user": "ada", "item": "hub"})["dataset"] == "north-2"
    assert north.ok("POST", "/admin/models/north/rollback")["number"] == 1

    shop.train(model="north", dataset="rival")
    north.refused("GET", "/models/north", status=403)
    north.refused("GET", "/items?dataset=rival", status=403)
    # The model's new owner gets nothing that was mined before.
    assert [one["number"] for one in rival.ok("GET", "/models/north/versions")["items"]] == [3]
    rival.refused("POST", "/recommend", {"model": "north", "version": 1}, 403)
    rival.refused("GET", "/models/north/rules?cursor=v1r0", status=403)
    rival.refused("POST", "/admin/models/north/rollback", status=403)

    datasets.delete(shop.store, "north")
    shop.load(ZEBRAS, dataset="north")
    north.refused("GET", "/items?dataset=north", status=403)

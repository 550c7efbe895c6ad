import time

import pytest

from tests.api.shop import eventually
from tests.storefront.shoppers import ORIGIN, Shopper, storefront_key, user_token
from whyrec.api.storefront import tokens
from whyrec.api.storefront.clients import Clients
from whyrec.config import Config
from whyrec.undoing import is_browsing


@pytest.fixture
def api(small_shop):
    here = small_shop.here
    here.change({"item": "saucers", "title": "Saucers", "attributes": {"price": 4, "cost": 1.25}})
    here.ok(
        "PUT",
        "/admin/placements/cart",
        {"n": 3, "fields": ["price"], "boosts": [{"where": {"cost": 1.25}, "factor": 2}]},
    )
    here.ok("PUT", "/admin/placements/margins", {"fields": ["cost"]})
    return here


@pytest.fixture
def key(api):
    return storefront_key(api, placements=["cart"])


def test_a_list_has_reasons_and_neither_figures_nor_other_attributes(api, key):
    shopper = Shopper(api, key)
    shopper.view(shopper.session(), "hub")
    answer = shopper.ask(items=["cups"], n=1)
    as_of = answer.pop("as_of")
    assert int(as_of.split("-")[1]) > 1  # the number of events is masked
    assert answer == {
        "recommendations": [
            {
                "item": "saucers",
                "title": "Saucers",
                "source": "rule",
                "reason": "People who chose cups also chose Saucers.",
                "attributes": {"price": 4},
            }
        ]
    }
    assert shopper.shown(items=["cups"], n=2, offset=1, as_of=as_of) == ["teapot", "milk"]
    for name, value in {"fields": ["cost"], "where": {"cost": 1}, "min_support": 8, "user": "ada", "arm": "a"}.items():
        assert repr(name) in shopper.refused("POST", "/recommend", {"placement": "cart", name: value}, 403)
    for placement in ("margins", "absent"):
        assert "reaches no placement" in shopper.refused("POST", "/recommend", {"placement": placement}, 403)
    assert "placement" in shopper.refused("POST", "/recommend", {"items": ["cups"]})


def test_a_refusal_names_no_attribute_that_the_placement_hides(api, key):
    api.ok("PUT", "/admin/placements/cart", {"where": {"supplier": {"same_as": "anchor"}}})
    assert "supplier" not in Shopper(api, key).refused("POST", "/recommend", {"placement": "cart"})


def test_only_a_signed_token_that_has_not_expired_names_a_user(api, key):
    shopper, secret, now = Shopper(api, key), key["signing_secret"], int(time.time())
    assert shopper.shown(user_token=user_token(secret, sub="ada")) == ["saucers", "teapot", "milk"] != shopper.shown()
    assert shopper.shown(user_token=user_token(secret, sub=17)) == shopper.shown()
    for token in (
        user_token(key["key"], sub="ada"),
        user_token(storefront_key(api)["signing_secret"], sub="ada"),
        user_token(secret, "none", sub="ada"),
        *(user_token(secret, sub="ada", exp=exp) for exp in (now - 100, None, now * 1000, "soon")),
        *(user_token(secret, sub=sub) for sub in (None, "", ["ada"])),
        "ada",
    ):
        assert "user_token" in shopper.refused("POST", "/recommend", {"placement": "cart", "user_token": token}, 401)
    assert secret not in api.get("/admin/keys").text


def test_only_a_session_that_was_issued_for_the_key_is_taken(api, key, monkeypatch):
    shopper = Shopper(api, key)
    session = shopper.session()
    shopper.view(session, "cups")
    assert shopper.shown(session=session) == ["saucers", "teapot", "milk"] != shopper.shown(session=shopper.session())
    others = Shopper(api, storefront_key(api)).session()
    monkeypatch.setattr(tokens, "SESSION_SECONDS", -1)
    for wrong, status in (("a", 403), (others, 403), ("wr~zzzzz" + session[8:], 403), (shopper.session(), 410)):
        shopper.refused("POST", "/recommend", {"placement": "cart", "session": wrong}, status)
        refusal = shopper.post("/events", json={"item": "cups", "type": "view", "session": wrong})
        assert (refusal.status_code, refusal.json()["errors"][0]["field"]) == (status, "session")


def test_a_browser_reports_no_purchase_and_no_item_of_its_own(api, key):
    shopper = Shopper(api, key)
    view = {"item": "cups", "type": "view", "session": shopper.session()}
    for kind in ("purchase", "Purchase", "buy", "order", "kauf", "view (chosen)", "purchase_click", "return", ""):
        shopper.refused("POST", "/events", {"events": [view, view | {"type": kind}]}, 403)
    for name, value in {"value": 9, "quantity": -1, "user": "ada", "id": "e1", "time": 1, "dataset": "default"}.items():
        shopper.refused("POST", "/events", view | {name: value}, 403)
    for wrong in (
        view | {"type": None},
        {"item": "cups", "session": view["session"]},
        view | {"item": "Visit my site"},
    ):
        shopper.refused("POST", "/events", wrong)
    assert api.ok("GET", "/admin/datasets")["items"][0]["events"] == 0
    assert shopper.ok("POST", "/events", view)["accepted"] == 1
    kinds = ["Product Viewed", "addtocart", "wishlist", "buy_click", "cart_checkout", "remove_from_cart", "rate", None]
    assert list(filter(is_browsing, kinds)) == kinds[:3]


def test_only_a_keys_own_origins_may_call(api, key):
    storefront_key(api, origins=["HTTPS://Other.example:443/"])
    shopper, body = Shopper(api, key), {"placement": "cart"}

    def answer(method, path, origin):
        response = shopper.request(method, path, json=body, headers={"Origin": origin})
        return response.status_code, response.headers.get("access-control-allow-origin")

    assert answer("OPTIONS", "/events", ORIGIN) == (204, ORIGIN)
    assert answer("POST", "/recommend", ORIGIN) == (200, ORIGIN)
    assert answer("POST", "/recommend", "https://other.example") == (403, "https://other.example")
    assert answer("POST", "/recommend", f"{ORIGIN}.example") == (403, None)
    assert answer("OPTIONS", "/recommend", "null") == (405, None)
    assert answer("GET", "/models", ORIGIN) == (403, None)
    for wrong in ({"origins": ["*"]}, {"origins": [f"{ORIGIN}/cart"]}, {"scopes": ["storefront", "read"]}):
        api.refused("POST", "/admin/keys", {"name": "pages", "scopes": ["storefront"]} | wrong)


def test_replicas_share_the_limit_on_an_addresss_sessions(shop, monkeypatch):
    monkeypatch.setattr("whyrec.store.people.HOUR", 10**9)
    key = storefront_key(shop.here)
    here, there = Shopper(shop.here, key), Shopper(shop.there, key)
    eventually(lambda: there.get("/models").status_code == 403)
    assert len({shopper.session() for shopper in (here, there) for _ in range(30)}) == 60
    refusal = there.post("/storefront/sessions", headers={"X-Forwarded-For": "192.0.2.9"})
    assert refusal.status_code == 429 and int(refusal.headers["retry-after"]) > 0
    assert Shopper(shop.there, key, "192.0.2.2").session()


def test_an_address_is_limited_each_minute(api, key, monkeypatch):
    api.app.state.clients = Clients(Config(storefront_requests_per_minute=5))
    shopper, now = Shopper(api, key), time.time()
    monkeypatch.setattr("whyrec.api.storefront.clients.time", type("Clock", (), {"time": lambda: now}))
    shopper.view(shopper.session(), "cups", "milk", "hub")
    assert [shopper.post("/recommend", json={"placement": "cart"}).status_code for _ in range(2)] == [200, 429]
    assert Shopper(api, key, "192.0.2.2").shown()
    now += 60
    assert shopper.shown()


@pytest.mark.parametrize(
    ("peer", "forwarded", "address"),
    [
        ("192.0.2.1", "198.51.100.1", "192.0.2.1"),
        ("10.0.0.1", "198.51.100.1, 192.0.2.1", "192.0.2.1"),
        ("::ffff:10.0.0.1", "198.51.100.1, 192.0.2.1:443, 10.0.0.2", "192.0.2.1"),
        ("10.0.0.1", "198.51.100.1, unknown", "10.0.0.1"),
        ("10.0.0.1", "[2001:db8:0:1ff::7]:443", "2001:db8:0:100::/56"),
    ],
)
def test_the_client_is_the_nearest_hop_that_is_no_trusted_proxy(peer, forwarded, address):
    connection = {"client": (peer, 1), "headers": [(b"x-forwarded-for", forwarded.encode())]}
    assert Clients(Config(trusted_proxies="10.0.0.0/8")).address(connection) == address

"""One address with many sessions is one person. Each test also shows that several addresses do count."""

import pytest

from tests.api.shop import GOODS, eventually
from tests.storefront.shoppers import Shopper, storefront_key, user_token
from whyrec.store import retraining


@pytest.fixture
def key(small_shop):
    small_shop.here.ok("PUT", "/admin/placements/cart", {"arms": [{"name": "a"}, {"name": "b"}]})
    return storefront_key(small_shop.here)


def browse(shop, key, addresses, *items):
    for address in addresses:
        shopper = Shopper(shop.here, key, f"192.0.2.{address}")
        shopper.view(shopper.session(), *items)


def test_one_client_cannot_move_live_counts(small_shop, key):
    def rising():
        listed = small_shop.here.recommend(trending=5)["recommendations"]
        return {one["item"] for one in listed if one["source"] == "trending"}

    browse(small_shop, key, [1] * 12, "sugar")
    shopper = Shopper(small_shop.here, key)
    token = user_token(key["signing_secret"], sub="eve")
    shopper.tell({"item": "sugar", "type": "view", "session": shopper.session(), "user_token": token})
    browse(small_shop, key, [2, 3], "milk")
    eventually(rising)
    assert rising() == {"milk"}


def test_one_client_cannot_move_a_training(shop):
    def trained():
        version = shop.here.ok("GET", f"/models/default/versions/{shop.train()}")
        return version["data_hash"], version["sessions"]

    key, before = storefront_key(shop.here), trained()
    browse(shop, key, [1] * 12, "sugar", "milk")
    assert trained() == before
    browse(shop, key, [2], "sugar", "milk")
    assert trained()[1] == before[1] + 2
    # A purchase, which only the backend can report, vouches for its session.
    shopper = Shopper(shop.here, key)
    for session in (shopper.session(), shopper.session()):
        shopper.view(session, "odd")
        shop.here.tell({"item": "hub", "type": "purchase", "session": session})
    assert trained()[1] == before[1] + 4


def test_one_client_cannot_set_off_a_retraining(small_shop, key, monkeypatch):
    monkeypatch.setattr(retraining, "QUIET", retraining.QUIET * 0)
    browse(small_shop, key, [1] * 12, *GOODS[:15])
    assert retraining.status(small_shop.store, "default").waiting.endswith("has 15 from 1.")
    browse(small_shop, key, range(2, 11), *GOODS[:15])
    assert retraining.status(small_shop.store, "default").waiting is None


def test_one_client_is_one_person_in_an_experiment(small_shop, key):
    def click(address):
        shopper = Shopper(small_shop.here, key, f"192.0.2.{address}")
        answer = shopper.ask(session=(session := shopper.session()))
        item = answer["recommendations"][0]["item"]
        shopper.tell({"item": item, "type": "click", "session": session, "receipt": answer["id"]})
        return answer["arm"]

    def totals():
        results = small_shop.here.ok("GET", "/placements/cart/results")
        assert not results["settled"]
        return [sum(arm[name] for arm in results["arms"]) for name in ("people", "clickers", "orders")]

    assert len({click(1) for _ in range(30)}) == 1
    assert totals() == [1, 1, 0]
    click(2), click(3)
    assert totals() == [3, 3, 0]

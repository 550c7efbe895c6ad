from tests.api.shop import BASKETS, eventually

BLOCKS = "/admin/models/default/blocks"


def test_a_blocked_rule_shows_in_why_not_and_stays_blocked_after_retraining(shop):
    api = shop.here
    rule = api.recommend("cups")["recommendations"][1]["because"][0]["rule"]
    block = api.ok("POST", BLOCKS, {"rule": rule, "note": "Leaks"}, 201)
    assert (block["antecedent"], block["consequent"]) == (["cups"], "teapot")
    assert api.listed("cups", fill=False) == ["saucers", "milk"]
    assert api.listed("cups", "saucers", n=1) == ["teapot"]
    eventually(lambda: shop.there.listed("cups", fill=False) == ["saucers", "milk"])

    shop.load([["apples", "bread"], ["apples", "bread"], *BASKETS], "replace")
    shop.await_version(shop.train())
    verdict = shop.there.explain("teapot", "cups")
    assert (verdict["status"], verdict["filter"]) == ("filtered", "blocked") and "Leaks" in verdict["text"]
    assert verdict["other_rules"][0]["block"] == {"id": block["id"], "note": "Leaks"}

    assert api.ok("GET", BLOCKS)["items"] == [block]
    api.ok("DELETE", f"{BLOCKS}/{block['id']}", status=204)
    assert api.listed("cups", fill=False) == ["saucers", "teapot", "milk"]


def test_a_block_between_two_items_stops_longer_rules_and_both_directions(small_shop):
    api = small_shop.here
    api.ok("POST", BLOCKS, {"between": ["teapot", "cups"]}, 201)
    assert api.listed("teapot", fill=False) == ["saucers"]
    assert [rule["antecedent"] for rule in api.explain("teapot", "cups", "saucers")["because"]] == [["saucers"]]


def test_a_rule_can_be_blocked_by_its_items_in_any_order(small_shop):
    api = small_shop.here
    api.ok("POST", BLOCKS, {"antecedent": ["saucers", "cups"], "consequent": "teapot"}, 201)
    assert api.recommend("cups", "saucers")["recommendations"][0]["score"] == 0.6


def test_a_block_needs_one_target_that_exists(api):
    assert "Give rule" in api.refused("POST", BLOCKS, {"between": ["a", "b"], "consequent": "c"})
    assert "no rule" in api.refused("POST", BLOCKS, {"rule": "0" * 12}, 404)
    api.refused("POST", "/admin/models/other/blocks", {"between": ["a", "b"]}, 404)
    api.refused("DELETE", f"{BLOCKS}/nothing", status=404)

import pytest

from tests.api.shop import GOODS, ODD_IDS
from whyrec.methods.registry import METHODS
from whyrec.model.answers import Answer


def test_an_item_comes_with_its_rule_and_counts(api):
    answer = api.recommend("cups", n=2)
    assert (answer["model"], answer["version"], answer["unknown_items"]) == ("default", 1, [])
    saucers, teapot = answer["recommendations"]
    assert saucers["item"] == "saucers" and saucers["score"] == pytest.approx(8 / 12)
    rule = teapot["because"][0].pop("rule")
    assert len(rule) == 12
    because = [{"kind": "with", "antecedent": ["cups"], "support": 6, "confidence": 0.5, "contribution": 0.5}]
    assert teapot.pop("reason") == "People who chose cups also chose teapot."
    assert teapot == {"item": "teapot", "title": None, "score": 0.5, "source": "rule", "because": because}


def test_an_item_that_two_rules_lead_to_comes_once(api):
    assert api.listed("cups", "saucers", fill=False) == ["teapot", "milk", "sugar"]


def test_a_list_stays_full_when_its_top_is_excluded(api):
    assert api.listed("hub", n=5, exclude=GOODS[:3], only=GOODS[:23], fill=False) == GOODS[3:8]


@pytest.mark.parametrize("history", [[], ["nothing", "else", "nothing"]])
def test_an_empty_or_unknown_history_gets_popular_items_labelled_as_such(api, history):
    answer = api.recommend(*history, n=3)
    assert answer["unknown_items"] == history[:2]
    assert [(place["item"], place["source"]) for place in answer["recommendations"]] == [
        ("hub", "popular"),
        ("g00", "popular"),
        ("g01", "popular"),
    ]
    assert api.listed(*history, fill=False) == []


def test_options_apply_inside_retrieval(api):
    assert api.listed("cups", min_score=0.5, fill=False) == ["saucers", "teapot"]
    assert api.listed("cups", min_support=7, fill=False) == ["saucers"]
    assert api.listed("cups", only=["milk", "g05", "nothing"]) == ["milk", "g05"]
    assert api.listed("cups", only=[]) == []
    assert api.listed("cups", "saucers", allow_seen=True, n=1) == ["cups"]
    assert api.listed("hub", offset=38, fill=False) == GOODS[38:]
    assert len(api.listed("hub", n=1000)) == 53


@pytest.mark.parametrize("odd", ODD_IDS)
def test_ids_are_opaque_text_on_every_route(api, odd):
    assert sorted(api.listed("odd", fill=False)) == sorted(ODD_IDS)
    answer = api.recommend(odd, n=1)
    assert answer["recommendations"][0]["because"][0]["antecedent"] == [odd]
    assert api.get("/recommend", params={"item": odd, "n": 1}).json() == answer
    assert set(api.listed("odd", exclude=[odd], fill=False)) == set(ODD_IDS) - {odd}
    assert api.explain(odd, "odd")["status"] == "recommended"
    assert api.ok("PATCH", "/items", {"items": [{"item": odd, "categories": [odd]}]})["items"] == 1
    assert api.listed("odd", categories=[odd]) == [odd]
    api.tell({"user": odd, "item": odd})
    assert api.recommend(user=odd, n=1)["recommendations"] == answer["recommendations"]


def test_a_whole_number_means_its_digits(api):
    assert api.recommend(7, 1234567890123456789) == api.recommend("7", "1234567890123456789")
    assert api.recommend(10**30)["unknown_items"] == ["1" + "0" * 30]
    assert "whole number" in api.refused("POST", "/recommend", {"items": [7.5]})


def test_get_post_and_batch_agree(api):
    requests = [{"items": ["cups", "hub"], "n": 4, "exclude": ["g00", "g01"], "fill": False}, {"user": "ada"}, {}]
    answers = [api.ok("POST", "/recommend", request) for request in requests]
    assert api.ok("POST", "/recommend/batch", {"requests": requests}) == {"results": answers}
    assert api.get("/recommend?item=cups&item=hub&n=4&exclude=g00&exclude=g01&fill=false").json() == answers[0]
    assert all(Answer.model_validate(answer, extra="forbid") for answer in answers)


def test_behind_a_path_prefix_the_answers_are_the_same(api):
    prefixed = type(api)(api.app, root_path="/shop", headers=api.headers)
    assert prefixed.ok("POST", "/shop/recommend", {"items": ["cups"]}) == api.recommend("cups")
    assert prefixed.get("/shop/recommend?item=cups&item=7").json() == api.recommend("cups", "7")


@pytest.mark.parametrize("method", METHODS)
def test_explain_gives_the_rank_and_score_of_every_recommendation(api, method):
    settings = {"min_support": 2} if method == "rudin" else {}
    api.shop.train(method, model=method, **settings)
    for history in (["cups", "saucers"], ["g03", "nothing", "hub"], []):
        for rank, place in enumerate(api.recommend(*history, model=method, n=5)["recommendations"], 1):
            verdict = api.explain(place["item"], *history, model=method, n=5)
            assert (verdict["status"], verdict["rank"]) == ("recommended", rank)
            assert (verdict["score"], verdict["source"]) == (place["score"], place["source"])
            assert sum(reason["contribution"] for reason in verdict["because"]) == pytest.approx(place["score"], 1e-5)
            shown = [{name: reason[name] for name in place["because"][0]} for reason in verdict["because"][:3]]
            assert shown == place["because"]


def test_why_shows_counts_and_a_sentence(api):
    verdict = api.explain("teapot", "cups", "saucers")
    assert verdict["text"].startswith("Of 8 ") and verdict["text"].endswith(
        " with cups and saucers, 6 also had teapot."
    )
    (reason,) = verdict["because"]
    assert (reason["antecedent_support"], reason["support"], reason["age"]) == (8, 6, 1)
    assert reason["lift"] == pytest.approx(0.75 / (6 / 888))
    assert [other["antecedent"] for other in verdict["other_rules"]] == [["saucers"], ["cups"]]


@pytest.mark.parametrize(
    ("item", "options", "expected"),
    [
        ("milk", {"n": 1}, ("outranked", 3, None)),
        ("milk", {"n": 2, "offset": 2}, ("recommended", 3, None)),
        ("cups", {}, ("seen", None, None)),
        ("g39", {}, ("no_rule", None, None)),
        ("nothing", {}, ("unknown_item", None, None)),
        ("milk", {"exclude": ["milk"]}, ("filtered", None, "exclude")),
        ("milk", {"only": ["teapot"]}, ("filtered", None, "only")),
        ("milk", {"categories": ["tea"]}, ("filtered", None, "categories")),
        ("milk", {"min_score": 0.3}, ("filtered", None, "min_score")),
        ("milk", {"min_support": 4}, ("filtered", None, "min_support")),
    ],
)
def test_why_not(api, item, options, expected):
    verdict = api.explain(item, "cups", **options)
    assert (verdict["status"], verdict["rank"], verdict["filter"]) == expected
    assert item in verdict["text"]

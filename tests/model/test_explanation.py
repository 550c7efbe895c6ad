"""Answers that could mislead: the headline, the source, a list without fill, and the cause that "why not?" names."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest

from tests.rfer.twin import Rule, catalog_of
from whyrec.errors import InputError
from whyrec.items import ItemDetails
from whyrec.library import fit
from whyrec.model.blocks import Blocks, RuleBlock
from whyrec.model.inventory import Stock
from whyrec.model.model import Model
from whyrec.rfer.index import Wording, build_index
from whyrec.rfer.strategy import Strategy

RULES = [
    Rule((), "hit", (0.75,), 60),
    *(Rule((), item, (0.01,), 5) for item in ("cups", "jam", "milk", "pot", "tray", "urn")),
    Rule(("cups",), "hit", (0.25,), 1),
    Rule(("cups",), "pot", (2.0,), 9),
    Rule(("cups",), "milk", (0.5,), 4),
    Rule(("cups",), "urn", (0.125,), 2),
    *(Rule((item,), "tray", (0.5,), 3) for item in ("cups", "jam", "milk")),
]
ITEMS = sorted({rule.consequent for rule in RULES})


def model_of(*details, blocked=()):
    index = build_index(catalog_of(RULES, ITEMS), wording=Wording("baskets"))
    titled = [ItemDetails(item, item.title(), attributes={"brand": "Oak"}) for item in ITEMS]
    model = Model(index, Strategy(ranking="sum", default_rules="add"), Stock([*titled, *details]))
    model.blocks = Blocks(index, [RuleBlock(item, "pair", ["cups"], item, "Recalled") for item in blocked])
    return model


def listed(model, *items, **options):
    return [one.item for one in model.recommend(items, **options).recommendations]


def test_an_item_that_popularity_carries_says_so():
    hit = model_of().recommend("cups").recommendations[1]
    assert (hit.item, hit.source, hit.reason) == ("hit", "popular", "Hit is a popular choice.")
    verdict = model_of().explain("hit", "cups")
    assert verdict.source == "popular"
    assert verdict.text == (
        "Hit is here mostly for its popularity, which is 75% of its score. Of all 100 baskets, 60 had Hit."
    )


def test_many_small_rules_are_counted():
    assert (
        model_of()
        .explain("tray", ["cups", "jam", "milk"])
        .text.startswith("3 rules together give 99% of the score, and the strongest gives 33%. Of 11 baskets with")
    )


def test_without_fill_only_a_matching_rule_lists_an_item():
    assert listed(model_of(), "nothing", fill=False) == listed(model_of(), fill=False) == []
    assert listed(model_of(), "jam", fill=False) == ["tray"]


def test_a_block_is_blamed_only_if_the_item_would_be_listed_without_it():
    model = model_of(blocked=["pot", "urn"])
    pot, urn = (model.explain(item, "cups", n=2) for item in ("pot", "urn"))
    assert (pot.status, pot.filter) == ("filtered", "blocked") and pot.text.endswith("note: Recalled")
    assert (urn.status, urn.filter, urn.other_rules[0].ignored) == ("outranked", None, "blocked")
    assert "No rule" not in urn.text


def test_a_filter_is_blamed_only_if_the_item_would_be_listed_without_it():
    model = model_of(ItemDetails("pot", available=False), ItemDetails("urn", available=False))
    assert model.explain("pot", "cups", n=2).filter == "available"
    urn = model.explain("urn", "cups", n=2)
    assert (urn.filter, urn.text) == (None, "urn ranks too low for this list. It also is not available.")


def test_no_rule_is_called_weaker_for_an_item_that_was_never_scored():
    model = model_of(ItemDetails("pot", available=False))
    assert {rule.ignored for rule in model.explain("pot", "cups").other_rules} == {"filtered"}
    assert {rule.ignored for rule in model.explain("milk", ["cups", "milk"]).other_rules} == {"seen"}


def test_an_item_that_training_excluded_is_not_called_absent(whyrec, tmp_path):
    (tmp_path / "log.csv").write_text("session,item\n" + "".join(f"{at},{item}\n" for at in "123" for item in "abz"))
    whyrec("train", tmp_path / "log.csv", "--method", "ar", "--exclude-item", "z")
    assert "exclude_items" in whyrec("explain", "z", "--history", "a").out


@pytest.mark.parametrize(
    ("options", "cause", "text"),
    [
        ({"where": {"brand": "Oak", "price": {"max": 5}}}, "where", "Milk does not meet the request's where on price."),
        ({"max_per": {"brand": 2}}, "max_per", "Milk is kept out by max_per: the list has its 2 of the brand Oak."),
        ({"pins": [{"item": "gift", "rank": 1}]}, "pins", "Milk is pushed out of the list by a pin."),
        ({"pins": [{"item": "milk", "rank": 5}]}, "pins", "Milk is pinned at rank 5, past the end of the list."),
    ],
)
def test_why_not_names_the_filter_cap_or_pin(options, cause, text):
    verdict = model_of().explain("milk", "cups", n=3, **options)
    assert (verdict.status, verdict.filter, verdict.text) == ("filtered", cause, text)


def test_a_boost_is_a_named_contribution():
    boost = {"where": {"brand": "Oak"}, "factor": 1.2}
    pot = model_of().recommend("cups", boosts=[boost]).recommendations[0]
    assert [(one.kind, one.name) for one in pot.because] == [("with", None), ("boost", "brand Oak"), ("popular", None)]
    assert (pot.score, pot.because[1].contribution) == pytest.approx((2.01 * 1.2, 2.01 * 0.2))
    assert model_of().explain("pot", "cups", boosts=[boost]).text.endswith('"brand Oak" raises the score by 20%.')


def test_wording_and_titles_stay_text():
    model = model_of(ItemDetails("cups", "{item} {0.__class__} %s"))
    wording = {"with": "{antecedent} → {item} {} {0.__class__} {item!r} $x"}
    reason = model.recommend("cups", wording=wording).recommendations[0].reason
    assert reason == "{item} {0.__class__} %s → Pot {} {0.__class__} {item!r} $x"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"wording": {"with": "{support}"}}, "placeholders"),
        ({"wording": {"width": ""}}, "The phrases are"),
        ({"where": {"brand": {"same_as": "anchor"}}}, "no `anchor`"),
        ({"where": {"price": {"most": 3}}}, "where"),
        ({"where": {"price": {}}}, "Give min"),
        ({"pins": [{"item": "a", "rank": 1}, {"item": "b", "rank": 1}]}, "same rank"),
        ({"boosts": [{"where": {}, "factor": 0}]}, "boosts"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        model_of().recommend("cups", **options)


def test_an_item_leaves_every_list_when_its_time_passes(monkeypatch):
    end = datetime.now(UTC) + timedelta(hours=1)
    model = model_of(ItemDetails("pot", available_until=end, attributes={"brand": "Oak"}))
    requests = {"n": 1}, {"n": 1, "where": {"brand": "Oak"}}
    assert [listed(model, "cups", **options) for options in requests] == [["pot"]] * 2
    monkeypatch.setattr("time.time", end.timestamp)
    assert [listed(model, "cups", **options) for options in requests] == [["hit"]] * 2


def test_an_item_that_recent_counts_carry_shows_those():
    """`news` is in 24 of the last hour's 30 sessions, and in none of the 600 before."""
    day = datetime(2025, 1, 2)
    old = [
        (f"old{at}", f"i{(at + step) % 9}", day - timedelta(hours=2, minutes=at))
        for at in range(600)
        for step in (0, 1)
    ]
    new = [
        (f"new{at}", item, day - timedelta(minutes=at))
        for at in range(30)
        for item in ("i0", "news" if at % 5 else "i1")
    ]
    log = pa.table(list(zip(*old, *new, strict=True)), ["session", "item", "time"])
    verdict = fit(log, order="time").explain("news")
    assert "Of 30 sessions in the last hour of the data, 24 had news. Of all 630 sessions, 24 had news." in verdict.text

"""Lists and explanations under random options. Strengths are eighths and factors powers of two, so sums are exact."""

import random
from itertools import combinations
from types import SimpleNamespace

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.model import twin
from tests.rfer.test_against_twin import STRATEGIES
from tests.rfer.twin import Rule, catalog_of
from whyrec.items import ItemDetails
from whyrec.model import candidates, inventory
from whyrec.model.answers import Answer
from whyrec.model.blocks import Blocks, RuleBlock
from whyrec.model.history import History
from whyrec.model.inventory import Stock
from whyrec.model.live import LiveCounts
from whyrec.model.model import Model
from whyrec.model.recommendations import answer_fields
from whyrec.model.requests import ListRequest
from whyrec.rfer.index import build_index

KNOWN, NEWER, UNKNOWN = "abcdefghijkl", "ZY", "?"
seeds = st.integers(0, 2**32)


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(candidates, "ANCHOR_CANDIDATES", twin.ANCHOR_CANDIDATES)
    monkeypatch.setattr(candidates, "_DEEPEST_UNNARROWED", 8)
    monkeypatch.setattr(inventory, "_SPARE_CODES", 1)


def details_of(draw, item):
    attributes = {
        "brand": draw.choice("PQR"),
        "price": draw.randint(1, 9),
        "colours": tuple(draw.sample("rgb", draw.randint(0, 2))),
    }
    given = {name: value for name, value in attributes.items() if draw.random() < 0.85}
    return ItemDetails(item, available=draw.random() < 0.9, attributes=given)


def shop_of(draw):
    """Its model starts with other details, and takes up today's as changes, after its masks have been made."""
    width, weights = draw.randint(1, 2), draw.choice([[[1]], [[1, 0.5, 0.25]]])
    density = draw.choice([0.1, 0.5])
    rules = [
        Rule(antecedent, item, (draw.randint(1, 8) / 8,), draw.randint(1, 3))
        for size in range(width + 1)
        for antecedent in combinations(KNOWN, size)
        for item in KNOWN
        if item not in antecedent and draw.random() < (density if size else 0.8)
    ]
    index, strategy = build_index(catalog_of(rules, KNOWN, width, weights)), draw.choice(STRATEGIES)
    model = Model(index, strategy, Stock(details_of(draw, item) for item in KNOWN[1:]))
    blocked = draw.sample(rules, len(rules) // 5) if draw.random() < 0.3 else []
    model.blocks = Blocks(index, [RuleBlock(repr(rule), "rule", rule.antecedent, rule.consequent) for rule in blocked])
    return SimpleNamespace(
        model=model,
        details=model.stock.details,
        items=KNOWN + NEWER,
        fill=[*KNOWN, *sorted(NEWER)],
        rules=rules,
        blocked=blocked,
        weights=weights,
        width=width,
        strategy=strategy,
    )


def change(draw, shop, items):
    shop.model.stock.update(details_of(draw, item) for item in items)
    shop.model.inventory.update(items)


def options_of(draw):
    everything = KNOWN + NEWER + UNKNOWN
    anchor = draw.choice(everything) if draw.random() < 0.35 else None
    conditions = [
        {"brand": draw.choice("PQR")},
        {"brand": ["P", "Q"], "price": {"max": 7}},
        {"price": {"min": 3, "max": 8}},
        {"colours": "r"},
        *([{"brand": {"differs_from": "anchor"}}, {"colours": {"same_as": "anchor"}}] if anchor else []),
    ]
    pinned = zip(draw.sample(everything, 2), draw.sample(range(1, 9), 2), strict=True)
    optional = {
        "offset": draw.randint(1, 4),
        "fill": False,
        "trending": draw.randint(1, 3),
        "exclude": draw.sample(everything, 2),
        "only": draw.sample(everything, 11),
        "allow_seen": draw.random() < 0.5,
        "min_score": draw.randint(1, 6) / 8,
        "min_support": 2,
        "where": draw.choice(conditions),
        "max_per": draw.choice([{"brand": 1}, {"brand": 2}, {"colours": 2, "brand": 3}]),
        "boosts": [
            {"where": where, "factor": draw.choice([0.5, 2, 64])}
            for where in draw.sample(conditions, draw.randint(1, 3))
        ],
        "pins": [{"item": item, "rank": rank} for item, rank in pinned],
    }
    given = {name: value for name, value in optional.items() if draw.random() < 0.3}
    return {"n": draw.randint(1, 6)} | given | ({"anchor": anchor} if anchor else {})


def cases(seed, count):
    draw = random.Random(seed)
    shop = shop_of(draw)
    change(draw, shop, NEWER[:1])
    for _ in range(count):
        items = draw.choices(KNOWN + NEWER + UNKNOWN, k=draw.randint(0, 3))
        options, rising = options_of(draw), draw.sample(KNOWN + NEWER + UNKNOWN, 3)
        answer_of(shop, items, rising, options)
        change(draw, shop, [*draw.sample(KNOWN, 3), *NEWER])
        yield shop, items, rising, options


def answer_of(shop, items, rising, options):
    request = ListRequest(items=items, **options)
    return shop.model.answer(request, shop.model.slots(request, History(request.in_hand), LiveCounts(rising=rising)))


@given(seed=seeds)
def test_arranged_lists_equal_the_definition(seed):
    for shop, items, rising, options in cases(seed, 12):
        answer = Answer.model_validate(answer_of(shop, items, rising, options))
        page = twin.arranged(shop, items, rising, **options)[options.get("offset", 0) :][: options["n"]]
        assert [(one.item, one.score, one.source) for one in answer.recommendations] == page
        assert Answer.model_validate_json(orjson.dumps(answer_of(shop, items, rising, options))) == answer


@settings(max_examples=25)
@given(seed=seeds)
def test_requests_that_share_a_retrieval_get_their_own_lists(seed):
    for shop, items, rising, options in cases(seed, 4):
        histories = [items, [], ["a", UNKNOWN], [UNKNOWN, "b", "a"]]
        requests = [ListRequest(items=one, **options) for one in histories] + [ListRequest(items=items, n=options["n"])]
        live = LiveCounts(rising=rising)
        asked = [candidates.Candidates(shop.model, one, History(one.in_hand), None, live) for one in requests]
        lists = candidates.slots_of_each(asked)
        assert lists == [shop.model.slots(one, History(one.in_hand), live) for one in requests]
        assert answer_fields(shop.model, requests, lists) == list(map(shop.model.answer, requests, lists))


@settings(max_examples=25)
@given(seed=seeds)
def test_explanations_agree_with_the_list_and_name_only_true_causes(seed):
    for shop, items, rising, options in cases(seed, 2):
        request, length = ListRequest(items=items, **options), options.get("offset", 0) + options["n"]
        whole = twin.arranged(shop, items, rising, **options)
        places = {item: (rank, score, source) for rank, (item, score, source) in enumerate(whole, 1)}
        for item in KNOWN + NEWER + UNKNOWN:
            verdict = shop.model.verdict(item, request, History(request.in_hand), LiveCounts(rising=rising))
            assert (verdict.status == "recommended") == (item in places and places[item][0] <= length)
            if verdict.status == "recommended" or verdict.rank:
                assert (verdict.rank, verdict.score, verdict.source) == places[item]
                assert sum(reason.contribution for reason in verdict.because) == verdict.score
            assert not (verdict.text.startswith("No rule") and any(reason.antecedent for reason in verdict.because))
            assert verdict.rank or "weaker" not in [reason.ignored for reason in verdict.other_rules]
            assert (verdict.status == "filtered") == (verdict.filter is not None)

            def is_listed(item=item, **changes):
                return item in [one[0] for one in twin.arranged(shop, items, rising, **changes)[:length]]  # noqa: B023

            for cause in {"max_per", "pins", "min_score"}.intersection(options):
                if verdict.status != "recommended" and is_listed(
                    **{name: options[name] for name in options.keys() - {cause}}
                ):
                    assert verdict.status == "filtered"
                elif verdict.filter == cause:
                    assert " and " in verdict.text  # it takes another cause too

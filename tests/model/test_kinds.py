"""`again`, typed and earlier-order rules, from a log to what users read."""

import sqlite3
from copy import copy
from functools import cache

import numpy as np
import pyarrow as pa
import pytest

import whyrec
from tests.miners.blend.logs import log_of, shop_rows
from whyrec.errors import InputError
from whyrec.methods.blend import Blend
from whyrec.methods.training import train
from whyrec.miners.shards import MapShards
from whyrec.model.blocks import Blocks, RuleBlock
from whyrec.model.browsing.comparison import compare
from whyrec.model.model import Model
from whyrec.model.users import UserLog

ANN = [("ann", f"ann-{day}", item, day, None) for day in (3, 10, 20) for item in ("rare", "i00")]
ROWS = {
    "orders": [*shop_rows(people=130), *ANN],
    "visits": shop_rows(typed=True, people=90),
    "purchases": shop_rows(typed=True, people=90),
}


def model_of(rows, order, **settings):
    log = log_of(rows, order)
    trained = train("blend", Blend(fit_steps=10, **settings), log, MapShards(1))
    return Model(trained.index, trained.settings, users=UserLog(log))


@cache
def shop(name):
    return model_of(
        ROWS[name], "none" if name == "orders" else "time", goal="purchase" if name == "purchases" else None
    )


def blocking(model, kind, antecedent, consequent):
    model = copy(model)
    model.blocks = Blocks(model.index, [RuleBlock("block", kind, [antecedent], consequent)])
    return model


def listed(model, *items, **options):
    return [place.item for place in model.recommend(items, n=100, **options).recommendations]


@pytest.mark.parametrize("name", ROWS)
def test_a_query_on_the_log_confirms_the_counts_of_every_kind(name):
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE log (user, session, item, day, event)")
    database.execute("CREATE INDEX by_item ON log (item, user)")
    database.executemany("INSERT INTO log VALUES (?, ?, ?, ?, ?)", ROWS[name])
    goal, rules = "y.event = 'purchase'" if name == "purchases" else "TRUE", shop(name).rules().to_pylist()
    natures = set()
    for rule in rules[:: len(rules) // 200] + shop(name).rules(kind="again").to_pylist():
        unit, items = "user" if rule["earlier"] else "session", [*rule["antecedent"], rule["consequent"]]
        condition = " AND ".join(
            ["x.item = ?" if rule["antecedent"] else "TRUE", *[f"x.event = '{rule['event']}'"] * bool(rule["event"])]
        )
        later = "y.day > x.day" + " AND y.session != x.session" * rule["earlier"] if rule["kind"] == "again" else "TRUE"
        holders = f"SELECT count(DISTINCT x.{unit}) FROM log x WHERE {condition}"
        follows = (
            f"SELECT 1 FROM log y WHERE y.item = ? AND y.user = x.user AND y.{unit} = x.{unit} AND {goal} AND {later}"
        )
        (among,) = database.execute(holders, items[:-1]).fetchone()
        (support,) = database.execute(f"{holders} AND EXISTS ({follows})", items).fetchone()
        assert (rule["support"], rule["confidence"]) == (support, pytest.approx(support / among))
        natures.add((rule["kind"], rule["event"], rule["earlier"]))
    assert natures >= {("with", None, False), ("with", None, True), ("again", None, True), ("popular", None, False)}
    assert (natures >= {("again", None, False), ("with", "cart", False)}) == (name != "orders")
    assert len({rule["rule"] for rule in rules}) == len(rules) == shop(name).index.rule_count


@pytest.mark.parametrize("name", ROWS)
@pytest.mark.parametrize("allow_seen", [None, True])
def test_contributions_add_up_to_the_score(name, allow_seen):
    model, request, kinds = shop(name), {"user": "u3", "n": 12, "allow_seen": allow_seen}, set()
    for place in model.recommend(["i01", "i02", "i01"], **request).recommendations:
        because = model.explain(place.item, ["i01", "i02", "i01"], **request).because
        assert sum(reason.contribution for reason in because) == pytest.approx(place.score, rel=1e-4)
        assert [reason.rule for reason in because[:3]] == [reason.rule for reason in place.because]
        kinds |= {(reason.kind, reason.earlier) for reason in because}
    assert kinds >= {("with", False), ("with", True), ("again", True), ("popular", False)}


def test_earlier_items_return_by_default_and_those_in_hand_never():
    model = shop("orders")
    assert "rare" in listed(model, "i00", user="ann") and "i00" not in listed(model, "i00", user="ann")
    assert {"rare", "i00"}.isdisjoint(listed(model, user="ann", allow_seen=False))
    assert {"rare", "i00"} <= set(listed(model, "i00", user="ann", allow_seen=True))


def test_a_log_without_repeats_never_lists_a_seen_item_and_links_single_item_orders():
    books = [
        (f"u{user}", f"{user}-{part}", f"{user % 5}:{part}", part, None) for user in range(20) for part in range(3)
    ]
    model = model_of([*books, ("new", "first", "2:0", 5, None)], "none")
    assert set(listed(model, user="new")[:2]) == {"2:1", "2:2"} and "2:0" not in listed(model, user="new")
    assert model.explain("2:1", user="new").text == "Of 5 people who bought 2:0, 4 also bought 2:1."
    assert not model.rules(kind="again")


def test_own_counts_need_no_minimum_and_show_nothing_of_others():
    model, days = shop("orders"), int(max(row[3] for row in ROWS["orders"]) - 20)
    (rare,), (common,) = (
        [r for r in model.explain(item, user="ann").because if r.kind == "again"] for item in ("rare", "i00")
    )
    assert (rare.text, rare.antecedent_support) == (f"You bought rare 3 times, last {days} days ago.", 0)
    assert common.text.endswith(f"Of {common.antecedent_support} people who bought it, {common.support} did so again.")
    assert not model.rules("rare", side="antecedent")


def test_own_counts_cover_a_history_of_any_length():
    rows = [("bob", f"bob-{day}", f"bob's {day}" if day > 5 else "i00", day / 20, None) for day in range(1_200)]
    model = model_of([*shop_rows(), *rows], "none")
    assert [reason.times for reason in model.explain("i00", user="bob").because if reason.kind == "again"] == [6]


def test_a_blocked_again_rule_keeps_the_item_from_returning():
    model = blocking(shop("orders"), "rule", "i00", "i00")
    assert "i00" not in listed(model, user="ann")
    assert model.explain("i00", user="ann").filter == "blocked"


def test_a_block_between_two_items_stops_their_rules_of_every_scope():
    model = shop("visits")
    stopped = set(blocking(model, "pair", "i01", "i02").blocks.rules.tolist())
    between = [rule for rule in model.rules("i01").to_pylist() if "i02" in [*rule["antecedent"], rule["consequent"]]]
    assert len(stopped) == len(between) and {rule["event"] for rule in between} >= {None, "cart"}


def test_a_cart_leads_elsewhere_than_a_view_and_is_itself_likely_to_be_purchased():
    visits = {
        "browse": [("lamp", "view"), ("poster", "view"), ("rug", "purchase")],
        "buy": [("lamp", "cart"), ("bulb", "purchase"), ("lamp", "purchase")],
    }
    rows = [
        (None, f"{name}{n}", item, step, event)
        for name, events in visits.items()
        for n in range(20)
        for step, (item, event) in enumerate(events)
    ]
    model = model_of(
        [*rows, (None, "viewer", "lamp", 0, "view"), (None, "carter", "lamp", 0, "cart")], "time", goal="purchase"
    )
    assert listed(model, user="viewer", allow_seen=False) == ["rug", "bulb"]
    assert listed(model, user="carter", allow_seen=False) == ["bulb", "rug"]
    assert "lamp" in listed(model, user="carter")[:2]
    texts = [reason.text for reason in model.explain("bulb", user="carter").because]
    assert "Of 21 sessions with lamp (cart), 20 also had bulb (purchase)." in texts


def test_a_goal_must_be_a_type_of_the_data():
    with pytest.raises(InputError, match="purchase"):
        model_of(ROWS["visits"], "time", goal="purchases")
    with pytest.raises(InputError, match="needs event types"):
        model_of(ROWS["orders"], "none", goal="purchase")


def test_versions_compare_rules_by_their_scopes():
    old, new = shop("orders"), shop("visits")
    before, after = (set(model.rules()["rule"].to_pylist()) for model in (old, new))
    counts = compare(old.index, new.index, 1).counts
    assert (counts.gained, counts.lost) == (len(after - before), len(before - after))
    assert counts.changed + counts.unchanged == len(before & after)


def test_a_saved_model_gives_the_same_lists(tmp_path):
    columns = dict(
        zip(["user", "session", "item", "time", "event"], zip(*shop_rows(typed=True), strict=True), strict=True)
    )
    model = whyrec.fit(pa.table(columns | {"time": (1.6e9 + np.array(columns["time"]) * 86_400).astype(int)}))
    model.save(tmp_path / "shop.whyrec", histories=True)
    assert whyrec.load(tmp_path / "shop.whyrec").recommend(user="u3") == model.recommend(user="u3")
    assert model.recommend(user="u3").recommendations[0].because[0].kind == "again"

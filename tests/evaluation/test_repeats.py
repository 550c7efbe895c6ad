"""The protocols with repeats, their baseline and figures, and the choice among the protocols."""

import random
from collections import Counter, defaultdict
from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest
from pytest import approx

from tests.evaluation import logs
from tests.evaluation.logs import HOUR, START, evaluated, parts, read, split_of, write
from whyrec import fit
from whyrec.errors import InputError
from whyrec.evaluation.plan import Study
from whyrec.interactions import Interactions, Labels


def visits():
    """(user, session, item, event, seconds). Regulars look round and buy their staples; some visits are anonymous."""
    draw, rows = random.Random(0), []
    for visit in range(900):
        user = draw.randrange(90)
        viewed = [f"i{draw.randrange(60)}" for _ in range(draw.randint(1, 3))] + [f"late{visit}"] * (visit % 25 == 24)
        bought = [f"i{(user + draw.randrange(4)) % 60}" for _ in range(2)] + viewed[-1:]
        events = [("view", item) for item in viewed] + [("purchase", item) for item in bought if visit % 5]
        name = f"u{user}" if user < 85 else None
        rows += [(name, f"s{visit}", item, kind, START + visit * HOUR + n) for n, (kind, item) in enumerate(events)]
    return rows


VISITS = visits()
CUT = sorted(row[4] for row in VISITS)[int(np.ceil(0.9 * (len(VISITS) - 1)))]
PAST = [row for row in VISITS if row[4] < CUT]


def shop(rows=VISITS):
    users, sessions, items, events, times = zip(*rows, strict=True)
    sessions, items, users, events = map(Labels.encode, (sessions, items, users, events))
    return Interactions(sessions, items, "time", users, np.int64(times) * 10**6, event=events)


def later_sessions():
    found, begun = defaultdict(list), {row[1] for row in PAST}
    for row in VISITS:
        if row[1] not in begun:
            found[row[1]].append(row)
    return found


def next_orders():
    """By session: the customer's earlier rows, and the items bought."""
    found, done = {}, {None}
    for session, rows in later_sessions().items():
        user, bought = rows[0][0], {row[2] for row in rows if row[3] == "purchase"}
        if bought and user not in done and (earlier := [row for row in PAST if row[0] == user]):
            found[session] = earlier, bought
            done.add(user)
    return found


def test_next_order_hides_each_returning_customers_first_purchases_after_the_cut_off():
    training, histories, hidden = parts(split_of(shop(VISITS[::-1]), "next-order").folds[0])
    assert sorted(training) == sorted(row[1:3] for row in PAST)
    assert {session: (histories[session], sorted(hidden[session])) for session in hidden} == {
        session: ([row[2] for row in earlier], sorted(bought)) for session, (earlier, bought) in next_orders().items()
    }


def test_next_item_hides_the_last_event_of_each_later_session_and_keeps_repeats():
    training, histories, hidden = parts(split_of(shop(VISITS[::-1]), "next-item").folds[0])
    assert sorted(training) == sorted(row[1:3] for row in PAST)
    assert {session: histories[session] + hidden[session] for session in hidden} == {
        session: [row[2] for row in rows] for session, rows in later_sessions().items() if len(rows) > 1
    }
    assert all(len(items) == 1 for items in hidden.values())


def test_without_times_next_item_tests_a_seeded_tenth_of_the_sessions():
    training, _, hidden = parts(split_of(replace(shop(), time=None, order="file"), "next-item").folds[0])
    trained = {session for session, _ in training}
    assert len(trained) == 810 and len(hidden) > 70 and trained.isdisjoint(hidden)


def test_own_most_bought_and_the_figures_of_repeats_equal_a_plain_reading():
    supports = Counter(item for _, item in {row[1:3] for row in PAST})
    popular, lists, figures = sorted(supports, key=lambda item: (-supports[item], item)), {}, defaultdict(list)
    for session, (earlier, bought) in next_orders().items():
        counts = Counter(row[2] for row in reversed(earlier) if row[3] == "purchase")
        listed = lists[session] = list(dict.fromkeys([item for item, _ in counts.most_common()] + popular))[:12]
        seen = {row[2] for row in earlier}
        figures["repeat_share"].append(len(seen.intersection(listed)) / 12)
        for name, part in ("repeat", bought & seen), ("discovery", bought - seen), ("new_item", bought - {*supports}):
            figures[f"{name}_recall"] += [len(part.intersection(listed)) / len(part)] if part else []
    evaluation, table = evaluated(shop(), method="own-most-bought", protocol="next-order", n=12)
    assert list(zip(table["session"].to_pylist(), table["item"].to_pylist(), strict=True)) == [
        (session, item) for session in sorted(lists) for item in lists[session]
    ]
    assert {name: evaluation.runs[0].metrics[name] for name in figures} == approx(
        {name: fmean(values) for name, values in figures.items()}
    )


def test_allow_seen_decides_whether_a_rule_method_lists_repeats():
    def share(protocol, **settings):
        return evaluated(shop(), method="ibcf", protocol=protocol, settings=settings)[0].runs[0].metrics["repeat_share"]

    assert share("next-order") == share("next-item", allow_seen=False) == 0
    assert share("next-order", allow_seen=True) > 0 and share("next-item") > 0


def news():
    draw = random.Random(0)
    rows = [(f"u{n // 4}", f"i{n // 40 + n % 4 + 4 * draw.randrange(2)}", START + 60 * n, 1) for n in range(3000)]
    return logs.log_of(rows)


@pytest.mark.parametrize(
    ("make", "settings", "protocol", "reason"),
    [
        (shop, {}, "next-order", "came back to order"),
        (lambda: replace(shop(), user=None), {}, "next-item", "end on an item that they already had"),
        (news, {}, "time", "items age quickly"),
        (lambda: logs.log_of(logs.rows(400)), {}, "paper", "little repeating"),
        (shop, {"hidden_share": 0.5}, "paper", "the settings that were given"),
        (shop, {"horizon": "2d"}, "time", "the settings that were given"),
    ],
)
def test_the_protocol_that_fits_is_chosen_with_its_reason(make, settings, protocol, reason):
    plan = Study(settings=settings).plan(make())
    assert plan.protocol == protocol and reason in plan.reason
    assert ("own-most-bought" in [entry.contender.name for entry in plan.entries]) == protocol.startswith("next")


@pytest.mark.parametrize(
    ("changes", "asked", "reason"),
    [
        ({"user": None}, {"protocol": "next-order"}, "needs both users and their orders"),
        ({"order": "none"}, {"protocol": "next-item"}, "needs the order"),
        ({}, {"protocol": "next-order", "settings": {"test_share": 0.0001}}, "leaves 0 to test"),
        ({}, {"protocol": "paper"}, "needs the protocol next-order or next-item"),
    ],
)
def test_what_the_data_or_the_protocol_cannot_support_is_refused(changes, asked, reason):
    with pytest.raises(InputError, match=reason):
        evaluated(replace(shop(), **changes), method="own-most-bought", **asked)


@pytest.fixture
def shop_file(tmp_path):
    return write(tmp_path / "shop.csv", VISITS, ("user", "session", "item", "event", "timestamp"))


def test_a_chosen_protocol_is_explained_and_can_be_tuned_and_replayed(whyrec, shop_file, tmp_path):
    manifest = tmp_path / "run.json"
    methods = ("--method", "ar", "--method", "own-most-bought")
    out = whyrec("tune", shop_file, *methods, "--grid", "k=2,20", "--manifest", manifest).out.splitlines()
    assert out[0].startswith("own-most-bought is best.") and out[1].startswith("The protocol is next-order, because")
    whyrec("replay", manifest, shop_file)


def test_the_next_order_is_evaluated_with_the_lists_that_a_user_is_served(whyrec, shop_file, tmp_path):
    split, lists = tmp_path / "split", tmp_path / "lists.csv"
    whyrec("evaluate", shop_file, "--method", "blend", "--export-split", split, "--export-lists", lists)
    model = fit(split / "train.csv")
    for session, (earlier, _) in next_orders().items():
        served = model.recommend(user=earlier[0][0], n=20).recommendations
        ours = [row for row in read(lists) if row["session"] == session]
        assert [row["item"] for row in ours] == [each.item for each in served]
        assert [float(row["score"]) for row in ours] == approx([each.score for each in served], rel=1e-4)

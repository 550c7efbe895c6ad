from dataclasses import replace

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from tests.rfer.attributes.shop import ITEMS, log_of, rows, trained
from whyrec.items import ItemDetails
from whyrec.methods.blend import Blend
from whyrec.methods.training import train
from whyrec.miners.blend.attributes import counting
from whyrec.miners.blend.attributes.evidence import gather_attribute_evidence
from whyrec.miners.blend.attributes.hiding import Hiding
from whyrec.miners.blend.attributes.term import AttributeTerm
from whyrec.miners.blend.folds import random_folds
from whyrec.miners.blend.kernels.pairs import AFFINITY
from whyrec.miners.blend.log import Log
from whyrec.miners.blend.loss import loss
from whyrec.miners.blend.pairs import LOG_UNIT, gather_evidence
from whyrec.miners.shards import MapShards
from whyrec.rfer import rules

ONE = MapShards(1)


def test_a_query_on_the_raw_log_confirms_every_count():
    connection, index = duckdb.connect(), trained().index
    connection.register("log", pa.table(list(zip(*rows(), strict=True)), ["user", "session", "item"]))
    shown = [(each.item, each.title, each.categories[0], *each.attributes.values()) for each in ITEMS]
    connection.register("items", pa.table(list(zip(*shown, strict=True)), ["item", "title", "shelf", "brand", "price"]))
    connection.execute("""
        CREATE TABLE had AS SELECT session, item, unnest(
            [item, 'categories=' || shelf, 'brand=' || brand, 'price=' || low || ' to ' || high]
            || ['title=' || word FOR word IN split(lower(title), ' ')]) AS label
        FROM log JOIN items USING (item)
        JOIN (VALUES (1, 2), (2, 5), (5, 10), (10, 20), (20, 50), (50, 100), (100, 200)) bands(low, high)
        ON low <= price AND price < high""")
    sessions = dict(connection.execute("SELECT label, count(DISTINCT session) FROM had GROUP BY ALL").fetchall())
    pairs = connection.execute("""
        SELECT [one.label, other.label], count(DISTINCT session) FROM had one JOIN had other USING (session)
        WHERE one.item != other.item GROUP BY ALL""")
    together = {tuple(labels): count for labels, count in pairs.fetchall()}

    facts = rules.describe(index, len(index) + np.arange(len(index.attributes)))
    labels = [
        (index.labels[one], index.labels[other])
        for one, other in zip(facts.antecedents[:, 0], facts.consequents, strict=True)
    ]
    assert {("=" in one, "=" in other) for one, other in labels} == {(True, True), (True, False), (False, True)}
    assert facts.supports.tolist() == [together.get(pair, 0) for pair in labels]
    assert facts.antecedent_supports.tolist() == [sessions[one] for one, _ in labels]


def test_statistics_are_sums_over_the_pair_rules_that_a_rule_covers():
    sessions = trained().sessions
    pairs, (values, starts, codes, *_) = gather_evidence(sessions, None, Blend(), ONE), sessions.attributes
    count, found = len(sessions.vocabulary), gather_attribute_evidence(sessions, pairs, ONE)
    affinities, has = np.zeros((count, count)), np.zeros((count, len(values)))
    sources = np.repeat(np.arange(count), np.diff(pairs.starts))
    affinities[sources, pairs.consequents] = np.exp(pairs.rule_logs[:, AFFINITY] * LOG_UNIT)
    has[np.repeat(np.arange(count), np.diff(starts)), codes] = 1
    for shape, expected in enumerate([has.T @ affinities @ has, has.T @ affinities, affinities @ has]):
        own = slice(*found.shape_starts[shape : shape + 2])
        sums = np.exp(found.rule_logs[own, counting.AFFINITY] * LOG_UNIT) - 0.03
        assert sums == pytest.approx(expected[found.antecedents[own], found.consequents[own]], rel=0.01, abs=0.001)


def test_a_hidden_item_leaves_no_trace_in_the_statistics():
    sessions = trained().sessions
    pairs, hidden = gather_evidence(sessions, None, Blend(), ONE), np.arange(len(sessions.vocabulary)) % 5 == 0
    touching = np.repeat(hidden, np.diff(pairs.starts)) | hidden[pairs.consequents]
    other = pairs._replace(
        rule_logs=pairs.rule_logs + np.int16(999) * touching[:, None],
        antecedent_supports=pairs.antecedent_supports + 9 * hidden,
    )
    one, two = (gather_attribute_evidence(sessions, each, ONE, hidden=hidden) for each in (pairs, other))
    for name in "consequents", "rule_logs", "value_logs", "gain_inputs":
        assert np.array_equal(getattr(one, name), getattr(two, name))


def test_the_gradient_matches_finite_differences():
    sessions, random = trained().sessions, np.random.default_rng(0)
    (fold,) = random_folds(Log.of(sessions), random, 1)
    pairs = gather_evidence(fold.mined_part().sessions, None, Blend(), ONE)
    term, evidence = AttributeTerm(sessions, [(fold, pairs)], 50, random, ONE), Hiding(0, fold, pairs, ONE).evidence
    examples, priors = fold.draw(random, 50, 60)[1], np.full(len(sessions.vocabulary), 0.05, np.float32)
    for parameter in term.parameters:
        parameter += random.normal(0, 0.1, parameter.shape)

    def loss_and_gradients():
        additions, back = term.scored(evidence, examples.profiles, term._gains(evidence.gain_inputs), thinning=0)
        slopes = loss(examples, [additions], priors)
        return slopes.loss, back(slopes.additions[0])

    for parameter, gradient in zip(term.parameters[:-1], loss_and_gradients()[1], strict=True):
        nudge = 2e-3 * gradient / np.linalg.norm(gradient)
        parameter += nudge
        above = loss_and_gradients()[0]
        parameter -= 2 * nudge
        below = loss_and_gradients()[0]
        parameter += nudge
        assert (above - below) / 2 == pytest.approx((gradient * nudge).sum(), rel=0.03, abs=1e-5)


@pytest.mark.parametrize(("buyers", "is_shown"), [(["ann", "ann"], False), (["ann", "bob"], True)])
def test_a_value_that_one_person_had_is_no_condition(buyers, is_shown):
    rare = [ItemDetails(item, attributes={"brand": "Rare"}) for item in ("rare0", "rare1")]
    extra = [(user, f"x{n}", item) for n, user in enumerate(buyers) for item in (f"rare{n}", "i001")]
    index = train("blend", Blend(fit_steps=0), log_of(rows() + extra), ONE, ITEMS + rare).index
    assert bool(len(rules.find_rules(index, ["brand=Rare"], "brand=Rare"))) == is_shown


def test_the_rules_keep_within_max_rules_and_do_not_depend_on_threads():
    room = len(trained().index) + 9_000
    one, other = (
        train("blend", Blend(fit_steps=5, max_rules=room), log_of(rows()), MapShards(n), ITEMS).index for n in (1, 3)
    )
    assert len(one) + len(one.attributes) <= room
    assert (one.attributes.strengths == other.attributes.strengths).all()


@pytest.mark.parametrize(
    ("items", "settings"),
    [([], {}), ([replace(ItemDetails("i001"), available=False)], {}), (ITEMS, {"attribute_rules": False})],
)
def test_without_values_there_are_no_attribute_rules(items, settings):
    assert train("blend", Blend(fit_steps=0, **settings), log_of(rows()), ONE, items).index.attributes is None

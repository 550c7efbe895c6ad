import json
import tracemalloc

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from tests.rfer.twin import Rule, catalog_of
from whyrec.miners.catalog import Catalog
from whyrec.rfer.index import build_index
from whyrec.rfer.retrieval import REASONS, Histories, recommend
from whyrec.rfer.strategy import Strategy
from whyrec.serving.rendering import Renderer, shown

SCORES = st.floats(width=32, allow_nan=False, allow_infinity=False)


@given(st.lists(st.text(min_size=1), min_size=2, max_size=2, unique=True), st.text(), SCORES, st.integers(1, 2**32 - 1))
@example(["a", '"\\\n'], "\0" * 1_000, float(np.finfo(np.float32).smallest_subnormal), 1)
@example(["a", "b"], "", float(np.finfo(np.float32).min), 2**32 - 1)
def test_any_id_title_and_number_reads_back_unchanged(ids, title, score, support):
    first, second = sorted(ids)
    most = np.array([2**32 - 1] * 2, np.uint32)
    rule = np.array([[0]], np.int32), np.array([1], np.uint32), np.array([support], np.uint32), most[:1]
    index = build_index(Catalog([first, second], most, 2**32 - 1, *rule, np.array([[score]], np.float32)))
    lists = recommend(index, Histories.of(index, [[first]]), Strategy(), 3, reasons=REASONS)

    place = json.loads(Renderer(index, {second: title})(lists, 0, 3).removesuffix(b","))
    (reason,) = place["because"]
    assert (place["item"], place["title"], reason["antecedent"], reason["support"]) == (second, title, [first], support)
    assert np.float32(place["score"]) == np.float32(reason["contribution"]) == np.float32(score)
    assert np.float32(reason["confidence"]) == np.float32(support / (2**32 - 1))
    assert place["score"] == shown(score)


def test_a_number_has_no_more_digits_than_it_needs():
    assert [shown(value) for value in (0.62, 1 / 3, 1e-7, 1500.0, -0.1)] == [0.62, 0.33333334, 1e-7, 1500.0, -0.1]


def test_preparing_an_item_costs_little_memory():
    vocabulary = [f"{code:05}" for code in range(5_000)]
    index = build_index(catalog_of([Rule(("00000",), "00001", (0.5,))], vocabulary, 1))
    tracemalloc.start()
    Renderer(index, {})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 500 * len(vocabulary)

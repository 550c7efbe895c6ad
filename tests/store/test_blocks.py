import pytest

from tests.store.shop import baskets, put, train
from whyrec.errors import InputError, NotFound, TooLarge
from whyrec.store import blocks, snapshots


@pytest.fixture
def shop(store):
    put(store, baskets())
    train(store)
    return store


def test_a_block_outlasts_retraining_until_it_is_removed(shop):
    block = blocks.add(shop, "default", "rule", ["B", "A"], "C", "recalled")
    train(shop)
    assert snapshots.take(shop).blocks == {"default": [block]}
    blocks.remove(shop, "default", block.id)
    with pytest.raises(NotFound):
        blocks.remove(shop, "default", block.id)


def test_a_pair_has_no_direction_and_a_rule_has(shop):
    for kind in ("pair", "rule"):
        blocks.add(shop, "default", kind, ["A"], "B", "first")
        blocks.add(shop, "default", kind, ["B"], "A", "second")
    found = [(block.kind, block.note) for block in blocks.listed(shop, "default")]
    assert found == [("pair", "second"), ("rule", "first"), ("rule", "second")]


def test_blocks_that_mean_nothing_or_pass_the_limit_are_refused(shop, monkeypatch):
    monkeypatch.setattr(blocks, "MAX_BLOCKS", 1)
    with pytest.raises(InputError, match="to itself"):
        blocks.add(shop, "default", "pair", ["A"], "A")
    with pytest.raises(InputError, match="two items"):
        blocks.add(shop, "default", "pair", ["A", "B"], "C")
    blocks.add(shop, "default", "pair", ["A"], "B")
    with pytest.raises(TooLarge):
        blocks.add(shop, "default", "pair", ["A"], "C")
    assert len(blocks.listed(shop, "default")) == 1

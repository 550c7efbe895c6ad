from dataclasses import replace

import numpy as np
import pytest

from tests.rfer.live.logs import START, log_of, rows
from whyrec.methods import training
from whyrec.methods.registry import Recipe
from whyrec.miners.shards import MapShards
from whyrec.model.history import History
from whyrec.model.live import LiveCounts, live_rules
from whyrec.model.model import Model
from whyrec.model.requests import ListRequest
from whyrec.rfer.index import Index
from whyrec.rfer.live.votes import Votes

CUT = START + 30 * 3600


def trained(log, method="blend"):
    settings = Recipe(method=method, settings={"fit_steps": 0} if method == "blend" else {}).resolve()
    result = training.train(method, settings, log, MapShards())
    return Model(Index.from_arrays(result.index.arrays()), result.settings)


def before_and_after(all_rows, stamped=True):
    model = trained(log_of([row for row in all_rows if row[2] < CUT]))
    later = log_of([row for row in all_rows if row[2] >= CUT])
    votes = Votes(np.int64(later.session.codes), np.int64(later.item.codes), later.time * stamped).counted()
    live = LiveCounts(live_rules(model.index, model.inventory, votes, later.item.ids.take(votes.items).to_pylist(), 2))
    lists = (model.slots(ListRequest(), History(["i1", "i2"]), counts) for counts in (LiveCounts(), live))
    return model.index.trust, *([int(slot.item[1:]) for slot in slots] for slots in lists)


def test_where_items_come_and_go_lists_follow_the_last_minutes():
    trust, before, after = before_and_after(rows(36, lifetime=1_800))
    assert trust.half_life <= 900
    assert max(before) < 180 and min(after) > 195 and after[0] >= 212  # of 216 items, training saw 180


@pytest.mark.parametrize("stamped", [True, False], ids=["with their times", "all at once"])
def test_where_items_stay_lists_barely_move(stamped):
    _, before, after = before_and_after(rows(36), stamped)
    assert len({*before} & {*after}) >= 8


def test_a_log_without_times_gets_a_cautious_trust_and_a_classic_method_none():
    log = replace(log_of(rows(12)), time=None, order="file")
    trust = trained(log).index.trust
    assert trust.half_life == 86_400 and trust.most_odds < 1
    assert trained(log, "ar").index.trust is None

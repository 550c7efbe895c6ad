from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

from tests.miners.blend.logs import hourly, jumbles, sessions_of
from whyrec.methods.blend import Blend
from whyrec.miners.blend import pairs
from whyrec.miners.blend.folds import folds_in_time, random_folds, ticks_of
from whyrec.miners.blend.kernels.pairs import AFFINITY, AFTER, FADED, SHARE, SUPPORT
from whyrec.miners.blend.log import Log
from whyrec.miners.shards import MapShards


def plain_sums(rows):
    """By pair: affinity, support, share, and the four columns of each side."""
    sums = defaultdict(lambda: np.zeros(11))
    for row in rows:
        for place, item in enumerate(row):
            for other, partner in enumerate(row):
                if gap := abs(other - place):
                    share, side = 1 / (len(row) - 1), 3 if other > place else 7
                    sums[item, partner][:3] += share + (1 if other > place else 0.5) / gap, 1, share
                    sums[item, partner][side : side + 4] += 1, gap == 1, 1 / gap, np.exp(-gap / 10)
    return sums


def test_the_best_partners_and_their_statistics_are_as_defined():
    rows, k = jumbles(300), 8
    evidence = pairs.gather_evidence(sessions_of(rows), None, Blend(k=k), MapShards(2))
    sums, supports = plain_sums(rows), np.bincount(np.concatenate(rows))
    columns = [AFFINITY, SUPPORT, SHARE, *range(AFTER, FADED)]
    for item in range(40):
        rules = range(*evidence.starts[item : item + 2])
        merits = np.array([sums[item, partner][0] for partner in range(40)]) / (supports + 1) ** 0.25
        assert merits[evidence.consequents[rules]] == pytest.approx(np.sort(merits)[::-1][:k], rel=1e-5)
        expected = np.log(np.array([sums[item, partner] for partner in evidence.consequents[rules]]) + 0.03)
        assert evidence.rule_logs[rules][:, columns] * pairs.LOG_UNIT == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("in_time", [True, False])
def test_a_fold_never_mines_what_it_asks_for(in_time, ordered):
    # No item occurs twice. Sessions overlap in time, so that a moment falls within some.
    rows = np.arange(16_000).reshape(-1, 8)
    sessions = sessions_of(list(rows), ordered, hourly(rows) + rows.ravel() % 8 * 50_000_000_000)
    random, log = np.random.default_rng(0), Log.of(sessions)
    folds = folds_in_time(replace(log, ticks=ticks_of(log)), 3) if in_time else random_folds(log, random, 3)
    assert len(folds) == 3
    for fold in folds:
        mined, (timelines, examples) = set(fold.mined_part().items), fold.draw(random, 5, 300)
        histories = np.split(timelines.items, timelines.starts[1:-1])
        for history, targets in zip(histories, np.split(examples.targets, examples.target_starts[1:-1]), strict=True):
            assert len(history) and len(targets) and not (mined | set(history)) & set(targets)
            assert len({*history // 8, *targets // 8}) == 1

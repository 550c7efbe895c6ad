import numpy as np
import pytest

from tests.miners.blend.logs import DAY
from whyrec.miners.blend.kernels import again
from whyrec.miners.blend.network import Network
from whyrec.miners.histories import Timelines, profiles_of

ITEMS = 12
ITEM_LOGS = np.arange(ITEMS, dtype=np.float32)[:, None]


@pytest.fixture(params=range(5))
def timelines(request):
    """Some items are unknown, and the first events belong to no history."""
    random = np.random.default_rng(request.param)
    lengths = random.integers(0, 40, 6)
    starts = 3 + np.cumsum([0, *lengths])
    sessions = np.cumsum(random.random(starts[-1]) < 0.3)
    items = random.choice([-3, -2, *range(ITEMS + 1)], starts[-1]).astype(np.int32)
    types = random.integers(0, 3, starts[-1]).astype(np.uint8)
    in_hand = random.integers(0, 6, 6).clip(max=lengths)
    return Timelines(starts, items, in_hand, types, sessions * DAY, sessions, np.full(6, 100 * DAY))


def spans(timelines):
    return [
        (begin, end - hand, end)
        for begin, end, hand in zip(timelines.starts, timelines.starts[1:], timelines.in_hand, strict=False)
    ]


def by_latest(items):
    return list(dict.fromkeys(items.tolist()[::-1]))[::-1]


def test_a_profile_has_each_item_at_its_latest_event(timelines):
    profiles, items = profiles_of(*timelines[:4], 3, True), timelines.items
    assert profiles.items[profiles.places].tolist() == items[3:].tolist()
    for number, (begin, hand, end) in enumerate(spans(timelines)):
        first, last = profiles.starts[number : number + 2]
        assert profiles.items[first:last].tolist() == by_latest(items[begin:end])
        assert profiles.items[profiles.hands[number] : last].tolist() == by_latest(items[hand:end])
        assert profiles.items[profiles.windows[number] : last].tolist() == by_latest(items[hand:end])[-3:]
        for item, mask in zip(profiles.items[first:last], profiles.types[first:last], strict=True):
            assert mask == sum(1 << code for code in set(timelines.types[hand:end][items[hand:end] == item]))


def test_the_counts_within_a_session_are_as_defined(timelines):
    profiles, expected = profiles_of(*timelines[:4], 3, True), []
    for _, hand, end in spans(timelines):
        items = timelines.items[hand:end]
        for item in filter(range(ITEMS).__contains__, by_latest(items)):
            ages, types = len(items) - np.flatnonzero(items == item), timelines.types[hand:end][items == item]
            since = by_latest(items)[::-1].index(item) + 1
            expected.append(
                [len(ages), ages[-1], ages[0], since, sum(0.7 ** (ages - 1)), len(items), sum(types == 2), item]
            )
    _, inputs = again.session_inputs(timelines, profiles, True, 2, ITEM_LOGS)
    assert pytest.approx(np.array(expected)) == inputs[[0, 1, 2, 3, 4, 7, again.SESSION_COLUMNS + 2, -2]].T


def test_the_counts_across_orders_are_as_defined(timelines):
    profiles, expected = profiles_of(*timelines[:4], 3, True), []
    for begin, hand, end in spans(timelines):
        items, days = timelines.items[begin:hand], timelines.sessions[begin:hand]
        for item in filter(range(ITEMS).__contains__, by_latest(timelines.items[begin:end])):
            if len(own := np.unique(days[items == item])):
                ages, since = np.array([len(set(days[days >= day])) for day in own]), (100 - own) / 2
                gaps = -np.diff(since) if len(own) > 1 else np.zeros(1)
                counts = [len(own), ages[-1], ages[0], since[-1], since[0], gaps[-1], gaps.mean(), end - hand]
                expected.append([*counts, sum(0.6 ** (ages - 1)), len(set(days)), len(set(items)), item])
                assert again.count_orders(timelines, begin, hand, item) == len(own)
    _, inputs = again.order_inputs(timelines, profiles, 2.0 * DAY, 2, ITEM_LOGS, 100)
    assert pytest.approx(np.array(expected), rel=1e-5) == inputs[[*range(9), 18, 19, -2]].T


@pytest.mark.parametrize("count", [1, 7, 49, 60])
def test_the_largest_values_stay_and_the_later_of_equal_ones(count):
    values = np.random.default_rng(count).integers(0, 20, 50).astype(np.float32) / 3
    expected = values.copy()
    expected[np.argsort(values, kind="stable")[:-count]] = 0
    again.keep_largest(values, count)
    assert values.tolist() == expected.tolist()


def test_the_served_network_is_the_learned_one_within_its_bounds():
    random = np.random.default_rng(0)
    inputs = np.column_stack([random.standard_normal((37, 10)), np.ones(37)]).astype(np.float32)
    network = Network.untrained(inputs, np.full(11, 0.1, np.float32), 8, 3, random)
    for parameter in network.parameters:
        parameter += random.normal(0, 0.3, parameter.shape)
    bounds = np.tile(np.float32([[-1], [1]]), 11)
    served = again.log_outputs(inputs.T.copy(), bounds, *network.weights())
    assert np.exp(served.T) == pytest.approx(network(inputs.clip(-1, 1)), rel=1e-4)

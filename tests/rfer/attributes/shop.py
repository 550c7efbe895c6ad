"""A shop whose customers keep to one brand, and a slow, obvious twin of the attribute rules' scores."""

from collections import defaultdict
from functools import cache

import numpy as np

from whyrec.interactions import Interactions, Labels
from whyrec.items import ItemDetails
from whyrec.methods.blend import Blend
from whyrec.methods.training import train
from whyrec.miners.blend.attributes.expansion import CHANNELS, COLD, SATURATION, WINDOW
from whyrec.miners.shards import MapShards

BRANDS = ["Regency", "Orchard", "Harbour", "Meadow", "Summit", "Ember", "Linden", "Quarry"]
THINGS = ["teapot", "mug", "plate", "bowl", "jug"]
ITEMS = [
    ItemDetails(
        f"i{number:03}",
        f"{['Blue', 'Red', 'Plain'][number % 3]} {THINGS[number % 5]}",
        (f"shelf {number % 7}",),
        attributes={"brand": BRANDS[number % 8], "price": 1.5 + number},
    )
    for number in range(120)
]


def rows():
    """Of user, session and item. Some items sell rarely."""
    random, found = np.random.default_rng(0), []
    shares = random.random(len(ITEMS)) ** 3
    for session in range(650):
        weights = shares * np.where(np.arange(len(ITEMS)) % 8 == random.integers(8), 30, 1)
        chosen = random.choice(len(ITEMS), random.integers(1, 7), replace=False, p=weights / weights.sum())
        found += [(f"u{session}", f"s{session}", ITEMS[number].item) for number in chosen]
    return found


def log_of(found):
    users, sessions, items = map(Labels.encode, zip(*found, strict=True))
    return Interactions(session=sessions, item=items, order="file", user=users)


@cache
def trained():
    return train("blend", Blend(fit_steps=40), log_of(rows()), MapShards(1), ITEMS)


def twin_scores(kin, history):
    """By item and rule, from the formula. No value may have more members than it leads to."""
    rules, window, scores = kin.rules, history[::-1][:WINDOW], defaultdict(dict)
    count, supports = len(rules.values), defaultdict(int, enumerate(rules.item_supports))
    values = {item: set(kin.values[item].tolist()) for item in range(len(kin.gains))}
    for condition in range(len(rules.starts) - 1):
        shape = min(condition // count, 2)
        code = condition - shape * count
        meeting = [
            (age, item)
            for age, item in enumerate(window)
            if item >= 0
            and (item == code if shape == 2 else code in values[item] and (shape == 0 or supports[item] < COLD))
        ]
        weights = sum(kin.gains[item, :CHANNELS] * rules.age_weights[age] for age, item in meeting)
        for rule in range(*rules.starts[condition : condition + 2]) if meeting else ():
            target = rules.consequents[rule]
            members = [item for item in values if target in values[item] and (shape == 0 or supports[item] < COLD)]
            for item in {*([target] if shape == 1 else members)} - set(history):
                terms = weights / len(meeting) ** SATURATION * rules.strengths[rule] * kin.gains[item, CHANNELS:]
                scores[int(item)][rule] = float(terms.sum())
    return scores

"""The miners' definitions, read literally. Rules are {(antecedent, consequent): (support, its support, score)}."""

from collections import Counter, defaultdict
from fractions import Fraction
from itertools import combinations
from math import sqrt

import numpy as np

from whyrec.miners.sessions import Sessions


class Log(list):
    """Sessions, with the person of each."""

    def __init__(self, lists, people):
        super().__init__(lists)
        self.people = people


def sessions_of(lists, ordered=True):
    vocabulary = sorted({item for items in lists for item in items})
    codes = {item: code for code, item in enumerate(vocabulary)}
    items = np.array([codes[item] for items in lists for item in items], np.uint32)
    people = np.array(lists.people, np.int32) if isinstance(lists, Log) else None
    return Sessions(vocabulary, np.cumsum([0, *map(len, lists)]), items, ordered, people=people)


def rules_of(catalog):
    ids = catalog.vocabulary
    columns = catalog.antecedents, catalog.consequents, catalog.supports, catalog.antecedent_supports
    rules = {
        (tuple(sorted(ids[code] for code in antecedent if code >= 0)), ids[consequent]): tuple(figures)
        for antecedent, consequent, *figures in zip(
            *(column.tolist() for column in (*columns, catalog.strengths[:, 0])), strict=True
        )
    }
    assert len(rules) == len(catalog), "a rule is listed twice"
    return rules


def single(value):
    return float(np.float32(value))


def itemsets(lists, max_size):
    return Counter(
        subset for items in lists for size in range(1, max_size + 1) for subset in combinations(sorted(items), size)
    )


def shared(lists, max_size, settings):
    """The itemsets that enough people had in one session."""
    holders = defaultdict(set)
    for person, items in zip(getattr(lists, "people", range(len(lists))), lists, strict=True):
        for itemset in itemsets([items], max_size):
            holders[itemset].add(person)
    return {itemset for itemset, people in holders.items() if len(people) >= settings.min_antecedent_support}


def confident_rules(lists, settings, max_size):
    supports, antecedents = itemsets(lists, max_size), shared(lists, max_size - 1, settings)
    least = Fraction(str(settings.min_confidence))
    for itemset, support in supports.items():
        for consequent in itemset if len(itemset) > 1 else ():
            antecedent = tuple(item for item in itemset if item != consequent)
            if antecedent in antecedents and Fraction(support, supports[antecedent]) >= least:
                yield antecedent, consequent, support, supports[antecedent]


def best_per_antecedent(rules, k):
    groups = defaultdict(list)
    for (antecedent, consequent), (support, _, score) in rules.items():
        groups[antecedent].append((-score, -support, consequent))
    return {(x, y): rules[x, y] for x, group in groups.items() for *_, y in sorted(group)[:k]}


def scoring_enough(rules, lists, settings):
    antecedents = shared(lists, 1, settings)
    return {
        rule: figures
        for rule, figures in rules.items()
        if rule[0] in antecedents and figures[2] >= single(settings.min_confidence)
    }


def ar(lists, settings):
    partners = Counter(item for items in lists for item in items for _ in items[1:])
    rules = {
        (x, y): (both, own, single(both / partners[x[0]])) for x, y, both, own in confident_rules(lists, settings, 2)
    }
    return best_per_antecedent(rules, settings.k)


def sr(lists, settings):
    supports, gaps = itemsets(lists, 1), defaultdict(list)
    for items in lists:
        for (before, x), (after, y) in combinations(enumerate(items), 2):
            if after - before <= (settings.max_gap or len(items)):
                gaps[(x,), y].append(after - before)
    rules = {
        (x, y): (len(seen), supports[x], single(sum(Fraction(1, gap) for gap in seen) / supports[x]))
        for (x, y), seen in gaps.items()
    }
    return best_per_antecedent(scoring_enough(rules, lists, settings), settings.k)


def ibcf(lists, settings):
    supports = itemsets(lists, 2)
    rules = {
        ((x,), y): (both, supports[x,], single(both / sqrt(supports[x,] * supports[y,])))
        for pair, both in supports.items()
        if len(pair) == 2
        for x, y in (pair, pair[::-1])
    }
    rules = best_per_antecedent(scoring_enough(rules, lists, settings), settings.k)
    totals = Counter()
    for (x, _), (*_, score) in rules.items():
        totals[x] += score
    return {
        (x, y): (both, own, single(score / totals[x]) if settings.normalize else score)
        for (x, y), (both, own, score) in rules.items()
    }


def mob(lists, settings):
    beta = Fraction(str(settings.beta))
    least = {item: max(beta * support, settings.min_support) for (item,), support in itemsets(lists, 1).items()}
    return {
        (x, y): (both, own, single(both / own))
        for x, y, both, own in confident_rules(lists, settings, settings.max_size)
        if both >= min(least[item] for item in (*x, y))
    }


def lin(lists, settings):
    groups, rules = defaultdict(list), {}
    for x, y, both, own in confident_rules(lists, settings, settings.max_size):
        groups[y].append((-both, len(x), -single(both / own), x, own))
    for y, group in groups.items():
        group.sort()
        last = group[: settings.k_min][-1]
        for support, _, score, x, own in [rule for rule in group if rule[:2] <= last[:2]][: settings.k_max]:
            rules[x, y] = (-support, own, -score)
    return rules


def rudin(lists, settings):
    defaults = [((), y, support, len(lists)) for (y,), support in itemsets(lists, 1).items()]
    frequent = [rule for rule in confident_rules(lists, settings, settings.max_size) if rule[2] >= settings.min_support]
    return {(x, y): (both, own, single(both / (own + settings.damping))) for x, y, both, own in defaults + frequent}

"""The miners' definitions, read literally. Rules are {(antecedent, consequent): (support, its support, score)}."""

from collections import Counter, defaultdict
from fractions import Fraction
from itertools import combinations
from math import sqrt

import numpy as np

from whyrec.miners.sessions import Sessions


def sessions_of(lists, ordered=True):
    vocabulary = sorted({item for items in lists for item in items})
    codes = {item: code for code, item in enumerate(vocabulary)}
    items = np.array([codes[item] for items in lists for item in items], np.uint32)
    return Sessions(vocabulary, np.cumsum([0, *map(len, lists)]), items, ordered)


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


def reaches(support, antecedent_support, settings):
    return antecedent_support >= settings.min_antecedent_support and Fraction(support, antecedent_support) >= Fraction(
        str(settings.min_confidence)
    )


def confident_rules(lists, settings, max_size):
    supports = itemsets(lists, max_size)
    for itemset, support in supports.items():
        for consequent in itemset if len(itemset) > 1 else ():
            antecedent = tuple(item for item in itemset if item != consequent)
            if reaches(support, supports[antecedent], settings):
                yield antecedent, consequent, support, supports[antecedent]


def best_per_antecedent(rules, k):
    groups = defaultdict(list)
    for (antecedent, consequent), (support, _, score) in rules.items():
        groups[antecedent].append((-score, -support, consequent))
    return {(x, y): rules[x, y] for x, group in groups.items() for *_, y in sorted(group)[:k]}


def scoring_enough(rules, settings):
    return {
        rule: figures
        for rule, figures in rules.items()
        if figures[1] >= settings.min_antecedent_support and figures[2] >= single(settings.min_confidence)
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
    return best_per_antecedent(scoring_enough(rules, settings), settings.k)


def ibcf(lists, settings):
    supports = itemsets(lists, 2)
    rules = {
        ((x,), y): (both, supports[x,], single(both / sqrt(supports[x,] * supports[y,])))
        for pair, both in supports.items()
        if len(pair) == 2
        for x, y in (pair, pair[::-1])
    }
    rules = best_per_antecedent(scoring_enough(rules, settings), settings.k)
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

"""Scoring histories while learning, and the way back from the loss to each term of the scores.

An item's chance is score^4, normalised over the unseen items. The loss is -log(chance + FLOOR), averaged over the items
that followed. The floor gives up on items too far down to reach a list, and spends the model on the top.
"""

from typing import NamedTuple

import numpy as np

from whyrec.miners.arrays import Float32s, Float64s, Int64s, UInt32s
from whyrec.miners.blend.folds import Examples
from whyrec.miners.blend.pairs import LOG_UNIT, Evidence
from whyrec.miners.kernels.jit import inline, kernel, lean

POWER = 4
FLOOR = 0.004


class Terms(NamedTuple):
    """What scores are made of, or the gradients for the same."""

    strengths: Float32s  # [rules of the batch, 3]
    age_weights: Float64s  # [ages, 3]
    priors: Float32s  # [items]


@kernel
def antecedents_of(starts: Int64s, examples: Examples) -> tuple[Int64s, Int64s]:
    """The distinct items of the windows, and by item where its rules begin among theirs."""
    antecedents, rule_starts = np.empty(len(examples.items), np.int64), np.empty(len(starts), np.int64)
    is_listed = np.zeros(len(starts), np.bool_)
    count = rule_count = 0
    for example in range(len(examples.bounds)):
        for item in examples.items[examples.bounds[example, 1] : examples.bounds[example, 2]]:
            if not is_listed[item]:
                is_listed[item], antecedents[count], rule_starts[item] = True, item, rule_count
                count += 1
                rule_count += starts[item + 1] - starts[item]
    return antecedents[:count], rule_starts


@kernel
def rule_inputs(evidence: Evidence, antecedents: Int64s) -> Float32s:
    """A row for each of their rules: its own statistics, its antecedent's, its consequent's, and a one."""
    starts, consequents, _, rule_logs, _, item_logs = evidence
    own, per_item = np.uint64(rule_logs.shape[1]), np.uint64(item_logs.shape[1])
    count, row = 0, np.uint64(0)
    for item in antecedents:
        count += starts[item + 1] - starts[item]
    inputs = np.empty((count, rule_logs.shape[1] + 2 * item_logs.shape[1] + 1), np.float32)
    for item in antecedents:
        for rule in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
            consequent = consequents[rule]
            for column in range(own):
                inputs[row, column] = np.float32(rule_logs[rule, column]) * np.float32(LOG_UNIT)
            for column in range(per_item):
                inputs[row, own + column] = item_logs[np.uint64(item), column]
                inputs[row, own + per_item + column] = item_logs[consequent, column]
            inputs[row, own + per_item + per_item] = 1
            row += np.uint64(1)
    return inputs


@kernel
def score_examples(
    evidence: Evidence, examples: Examples, rule_starts: Int64s, terms: Terms, gradients: Terms
) -> float:
    """Returns the loss, and adds to `gradients`. Items that no rule reaches are dealt with once for all examples."""
    priors, item_count = terms.priors, len(terms.priors)
    sums, slopes, reached = np.zeros(item_count), np.zeros(item_count), np.empty(item_count + 1, np.uint32)
    exempt = np.zeros(item_count)  # the pressure on all priors that an item was spared, as it was reached or seen
    loss = all_priors = all_pressure = 0.0
    for prior in priors:
        all_priors += np.float64(prior) ** POWER
    for example in range(len(examples.bounds)):
        begin, window_begin, cut, end = examples.bounds[example]
        window, hidden = examples.items[window_begin:cut], examples.items[cut:end]
        seen = cut - begin
        for place in range(seen):
            reached[place] = examples.items[begin + place]
            sums[reached[place]] = 1  # so that it is not listed again
        count = _add_rules(evidence, window, rule_starts, terms, sums, reached, seen)
        total, unreached = 0.0, all_priors
        for place in range(count):
            item = reached[place]
            total += (sums[item] + priors[item]) ** POWER * (place >= seen)
            unreached -= np.float64(priors[item]) ** POWER
        total += max(unreached, 0) + 1e-100

        pressure = 0.0  # the gradient for the total
        for item in hidden:
            if priors[item]:
                chance = (sums[item] + priors[item]) ** POWER / total
                pull = chance / (chance + FLOOR) / len(hidden)
                loss -= np.log(chance + FLOOR) / len(hidden)
                slopes[item] = -pull * POWER / (sums[item] + priors[item])
                gradients.priors[item] += slopes[item]
                pressure += pull / total
        all_pressure += pressure
        for place in range(count):
            item = reached[place]
            push = pressure * POWER * (sums[item] + priors[item]) ** (POWER - 1) * (place >= seen)
            slopes[item] += push
            gradients.priors[item] += push
            exempt[item] += pressure
        _pass_back(evidence, window, rule_starts, terms, slopes, gradients)
        for item in reached[:count]:
            sums[item] = slopes[item] = 0
        for item in hidden:
            slopes[item] = 0
    for code in range(item_count):
        gradients.priors[code] += (all_pressure - exempt[code]) * POWER * np.float64(priors[code]) ** (POWER - 1)
    return loss


@inline
def _rules_of(evidence: Evidence, item: int, rule_starts: Int64s) -> tuple[UInt32s, np.uint64]:
    return evidence.consequents[evidence.starts[item] : evidence.starts[item + 1]], np.uint64(rule_starts[item])


@lean
def _add_rules(
    evidence: Evidence, window: UInt32s, rule_starts: Int64s, terms: Terms, sums: Float64s, reached: UInt32s, count: int
) -> int:
    strengths = terms.strengths
    for place in range(len(window)):
        age = min(len(window) - 1 - place, len(terms.age_weights) - 1)
        first, second, third = terms.age_weights[age, 0], terms.age_weights[age, 1], terms.age_weights[age, 2]
        consequents, rule = _rules_of(evidence, window[place], rule_starts)
        for item in consequents:
            reached[np.uint64(count)] = item
            count += sums[item] == 0
            sums[item] += strengths[rule, 0] * first + strengths[rule, 1] * second + strengths[rule, 2] * third
            rule += np.uint64(1)
    return count


@lean
def _pass_back(
    evidence: Evidence, window: UInt32s, rule_starts: Int64s, terms: Terms, slopes: Float64s, gradients: Terms
) -> None:
    strengths = terms.strengths
    for place in range(len(window)):
        age = min(len(window) - 1 - place, len(terms.age_weights) - 1)
        first, second, third = terms.age_weights[age, 0], terms.age_weights[age, 1], terms.age_weights[age, 2]
        by_first = by_second = by_third = 0.0
        consequents, rule = _rules_of(evidence, window[place], rule_starts)
        for item in consequents:
            slope = slopes[item]
            gradients.strengths[rule, 0] += slope * first
            gradients.strengths[rule, 1] += slope * second
            gradients.strengths[rule, 2] += slope * third
            by_first += slope * strengths[rule, 0]
            by_second += slope * strengths[rule, 1]
            by_third += slope * strengths[rule, 2]
            rule += np.uint64(1)
        gradients.age_weights[age, 0] += by_first
        gradients.age_weights[age, 1] += by_second
        gradients.age_weights[age, 2] += by_third


@kernel
def thin(gradients: Float32s, thinning: float) -> tuple[Int64s, Float32s]:
    """Rows at even steps through the running total of their sizes, scaled up to stand for those passed over."""
    sizes, total = np.zeros(len(gradients)), 0.0
    for row in range(len(gradients)):
        for column in range(gradients.shape[1]):
            sizes[row] += abs(gradients[row, column])
        total += sizes[row]
    rows, kept = np.empty(len(gradients), np.int64), np.empty_like(gradients)
    count, step = 0, total * thinning / max(len(gradients), 1)
    owed = step / 2
    for row in range(len(gradients)):
        owed += min(sizes[row], step)
        if sizes[row] and owed >= step:
            owed -= step
            rows[count] = row
            for column in range(gradients.shape[1]):
                kept[count, column] = gradients[row, column] * max(1, step / sizes[row])
            count += 1
    return rows[:count], kept[:count]

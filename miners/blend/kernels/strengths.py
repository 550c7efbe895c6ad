"""The rules of a batch of examples: their inputs, their contributions, and the way back to their strengths."""

import numpy as np

from whyrec.miners.arrays import Float32s, Int32s, Int64s, UInt32s
from whyrec.miners.blend.pairs import LOG_UNIT, Evidence
from whyrec.miners.kernels.jit import kernel, lean


@kernel
def antecedents_of(starts: Int64s, items: Int32s) -> tuple[Int64s, Int64s, Int64s]:
    """The distinct items; and beside `items`, where its rules begin among theirs, and the running total of rules."""
    antecedents, firsts = np.zeros(len(items), np.int64), np.zeros(len(items), np.int64)
    by_item, ends = np.zeros(len(starts), np.int64), np.zeros(len(items) + 1, np.int64)
    count = rule_count = 0
    for place, item in enumerate(items):
        length = starts[item + 1] - starts[item]
        if not by_item[item]:
            by_item[item], antecedents[count] = rule_count + 1, item
            count, rule_count = count + 1, rule_count + length
        firsts[place], ends[place + 1] = by_item[item] - 1, ends[place] + length
    return antecedents[:count], firsts, ends


@kernel
def rule_inputs(evidence: Evidence, antecedents: Int64s) -> Float32s:
    """A row for each of their rules: its own statistics, its antecedent's, its consequent's, and a one."""
    starts, consequents = evidence.starts, evidence.consequents
    rule_logs, item_logs = evidence.rule_logs, evidence.item_logs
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


@lean
def contribute(
    starts: Int64s,
    items: Int32s,
    firsts: Int64s,
    strengths: Float32s,
    weights: Float32s,
    consequents: UInt32s,
    reached: UInt32s,
    values: Float32s,
) -> None:
    """Write the consequent and the contribution of each rule of each item. A rule has one strength, or three."""
    written, is_wide = np.uint64(0), strengths.shape[1] > 1
    for place, item in enumerate(items):
        row, own = np.uint64(firsts[place]), weights[place]
        first, second, third = own[0], own[len(own) // 2], own[len(own) - 1]
        for rule in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
            value = strengths[row, 0] * first
            if is_wide:
                value += strengths[row, 1] * second + strengths[row, 2] * third
            reached[written], values[written] = consequents[rule], value
            row, written = row + np.uint64(1), written + np.uint64(1)


@lean
def pass_back(
    starts: Int64s,
    items: Int32s,
    firsts: Int64s,
    strengths: Float32s,
    weights: Float32s,
    slopes: Float32s,
    by_strength: Float32s,
    by_weight: Float32s,
) -> None:
    """From the slopes of the values that `contribute` wrote."""
    read = 0
    for place, item in enumerate(items):
        count = starts[item + 1] - starts[item]
        for strength in range(np.uint64(strengths.shape[1])):
            weight, total = weights[place, strength], 0.0
            for rule in range(count):
                row, slope = np.uint64(firsts[place] + rule), slopes[np.uint64(read + rule)]
                by_strength[row, strength] += slope * weight
                total += slope * strengths[row, strength]
            by_weight[place, strength] = total
        read += count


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

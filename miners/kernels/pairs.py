"""Each item's best partners. Scoring and choosing are loops without branches, which compile to vector steps."""

from typing import NamedTuple

import numpy as np

from whyrec.miners.arrays import Bools, Float32s, Float64s, Int32s, Int64s, UInt32s, signed
from whyrec.miners.kernels.jit import inline, kernel, lean
from whyrec.miners.kernels.projections import count_items, places
from whyrec.miners.shapes import COSINE, SEQUENCE, SHARE, Inverted, Scoring

# Keys lie between these two. They are padded to whole vector steps, so that no loop has a slow tail.
_OUT, _IN = 0, 2**31 - 1
VECTOR_STEP = 32


class Consequents(NamedTuple):
    """Rules, without their antecedents."""

    items: UInt32s
    supports: UInt32s
    scores: Float32s


@kernel
def best_partners(
    index: Inverted, scoring: Scoring, first: int, last: int, stop: Bools, lengths: Int64s, rules: Consequents
) -> int:
    """Write the rules of the antecedents from `first` up to `last`, and how many each has. Returns their number."""
    size, written = len(scoring.supports), 0
    counts, closeness = np.zeros(size, np.uint32), np.zeros(size if scoring.measure == SEQUENCE else 0, np.float64)
    found = Consequents(
        np.empty(size + VECTOR_STEP, np.uint32), np.empty(size + VECTOR_STEP, np.uint32), np.empty(size, np.float32)
    )
    terms, keys = np.empty(size, np.float64), np.empty(size + VECTOR_STEP, np.int32)
    for item in range(first, last):
        if stop[0] or written > scoring.max_rules:
            break
        if not scoring.is_antecedent[item]:
            continue
        spans = index.spans[index.span_starts[item] : index.span_starts[item + 1]]
        if scoring.measure == SEQUENCE:
            count = _count_followers(index.items, spans, counts, closeness, found.items)
        else:
            count = count_items(index.items, spans, signed(0), counts, found.items)
            counts[item] = 0
        _score(scoring, item, count, counts, closeness, terms, found)
        lowest = choose(scoring, item, count, found, keys)
        lengths[item - first] = copy_chosen(found, count, keys, lowest, rules, written)
        written += lengths[item - first]
    return written


@lean
def _count_followers(items: UInt32s, spans: UInt32s, counts: UInt32s, closeness: Float64s, met: UInt32s) -> int:
    count = np.uint64(0)
    for span in range(len(spans)):
        gap = 0.0
        for place in places(items, spans, span):
            item = items[place]
            gap += 1
            met[count] = item
            count += np.uint64(counts[item] == 0)
            counts[item] += 1
            closeness[item] += 1 / gap
    return signed(count)


@lean
def _score(
    scoring: Scoring, own: int, count: int, counts: UInt32s, closeness: Float64s, terms: Float64s, found: Consequents
) -> None:
    """Move the counts to `found`, and score them."""
    items, supports, scores = found
    own_support, partners = scoring.supports[own], float(scoring.partners[own])
    if scoring.measure == SHARE:
        for place in range(count):
            supports[place], counts[items[place]] = counts[items[place]], 0
        for place in range(count):
            scores[place] = supports[place] / partners
    elif scoring.measure == COSINE:
        for place in range(count):
            item = items[place]
            supports[place], terms[place], counts[item] = counts[item], scoring.supports[item], 0
        for place in range(count):
            scores[place] = supports[place] / np.sqrt(own_support * terms[place])
    else:
        for place in range(count):
            item = items[place]
            supports[place], terms[place], counts[item], closeness[item] = counts[item], closeness[item], 0, 0
        for place in range(count):
            scores[place] = terms[place] / own_support


@lean
def choose(scoring: Scoring, own: int, count: int, found: Consequents, keys: Int32s) -> int:
    """Give keys such that the best `k` that pass the threshold, by score, support and id, reach the one returned."""
    items, supports, scores = found
    # Positive floats are in the order of their bits. The antecedent itself has a score of 0, and so is _OUT.
    for place in range(count):
        keys[place] = np.float32(scores[place]).view(np.int32)
    if scoring.threshold and scoring.measure == SHARE:
        own_support = scoring.supports[own]
        for place in range(count):
            keys[place] = keys[place] if supports[place] / own_support >= scoring.threshold else _OUT
    elif scoring.threshold:
        for place in range(count):
            keys[place] = keys[place] if scores[place] >= np.float32(scoring.threshold) else _OUT
    if count <= scoring.k:
        return _OUT + 1
    padded = (count + VECTOR_STEP - 1) // VECTOR_STEP * VECTOR_STEP
    for place in range(count, padded):
        keys[place] = _OUT
    lowest, is_tied = _cut(keys, padded, scoring.k)
    if is_tied:
        for place in range(padded):
            keys[place] = _tie_break(keys[place], lowest, np.int32(supports[place]))
        lowest, is_tied = _cut(keys, padded, scoring.k)
    if is_tied:
        for place in range(padded):
            keys[place] = _tie_break(keys[place], lowest, np.int32(_IN - 1 - np.int32(items[place])))
        lowest, is_tied = _cut(keys, padded, scoring.k)
    return lowest


@inline
def _tie_break(key: int, tied: int, next_key: np.int32) -> np.int32:
    return np.int32(_IN) if key > np.int32(tied) else next_key if key == np.int32(tied) else np.int32(_OUT)


@lean
def _cut(keys: Int32s, count: int, k: int) -> tuple[int, bool]:
    """A key that the highest `k` reach, and whether more do because they tie with it.

    A bisection whose bounds snap to the keys next to each pivot.
    """
    low, high = np.int32(_IN), np.int32(_OUT)
    eligible = np.int32(0)
    for place in range(count):
        key = keys[place]
        eligible = np.int32(eligible + (key != _OUT))
        low, high = min(low, key if key != _OUT else np.int32(_IN)), max(high, np.int32(_OUT) if key == _IN else key)
    if eligible <= k:
        return _OUT + 1, False
    while low < high:
        pivot = np.int32((signed(low) + high + 1) >> 1)
        reaching, above, below = np.int32(0), np.int32(_IN), np.int32(_OUT)
        for place in range(count):
            key = keys[place]
            reaching = np.int32(reaching + (key >= pivot))
            above = min(above, key if key >= pivot else np.int32(_IN))
            below = max(below, np.int32(_OUT) if key >= pivot else key)
        if reaching == k:
            return signed(pivot), False
        low, high = (above, high) if reaching > k else (low, below)
    return signed(low), True


@lean
def copy_chosen(found: Consequents, count: int, keys: Int32s, lowest: int, rules: Consequents, at: int) -> int:
    kept = np.uint64(0)
    for place in range(count):
        is_chosen = keys[place] >= lowest
        keys[kept] = place
        kept += np.uint64(is_chosen)
    for number in range(kept):
        rule, source = np.uint64(at) + number, np.uint32(keys[number])
        rules.items[rule], rules.supports[rule] = found.items[source], found.supports[source]
        rules.scores[rule] = found.scores[source]
    return signed(kept)


@lean
def normalize(lengths: Int64s, scores: Float32s) -> None:
    """Scale each run of scores to sum to 1."""
    begin = np.uint64(0)
    for length in lengths:
        end, total = begin + np.uint64(length), 0.0
        for rule in range(begin, end):
            total += scores[rule]
        for rule in range(begin, end):
            scores[rule] /= total
        begin = end


@lean
def name_antecedents(
    starts: Int64s, first: int, last: int, item_supports: UInt32s, antecedents: Int32s, supports: UInt32s
) -> None:
    for item in range(first, last):
        support = item_supports[item]
        for rule in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
            antecedents[rule], supports[rule] = item, support

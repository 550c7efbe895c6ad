"""Each item's best partners."""

from typing import NamedTuple

import numpy as np

from miners.arrays import Bools, Float32s, Float64s, Int64s, UInt32s, Whole
from miners.inverted import Inverted
from miners.kernels.counting import count_items
from miners.kernels.jit import inline, kernel, lean
from miners.pairs import COSINE, SEQUENCE, SHARE, Scoring

_BINS = 256
_LAST_CODE = 2**32 - 1


class Candidates(NamedTuple):
    """One antecedent's partners, side by side."""

    items: UInt32s
    supports: UInt32s
    scores: Float32s


@kernel
def best_partners(
    index: Inverted, scoring: Scoring, first: int, last: int, stop: Bools, lengths: Int64s, rules: Candidates
) -> int:
    """Write the rules of the antecedents from `first` up to `last`, and how many each has. Returns their number."""
    size = len(scoring.supports) + 1
    counts, closeness = np.zeros(size, np.uint32), np.zeros(size if scoring.measure == SEQUENCE else 0, np.float64)
    found = Candidates(np.empty(size, np.uint32), np.empty(size, np.uint32), np.empty(size, np.float32))
    keys, bins = np.empty(size, np.int64), np.empty(_BINS, np.int64)
    written = 0
    for item in range(first, last):
        if stop[0] or written > scoring.max_rules:
            break
        if scoring.supports[item] < scoring.min_antecedent_support:
            continue
        spans = index.spans[index.span_starts[item] : index.span_starts[item + 1]]
        if scoring.measure == SEQUENCE:
            count = _count_followers(index.items, spans, counts, closeness, found.items)
        else:
            count = count_items(index.items, spans, np.int64(0), counts, found.items)
        count = _score(scoring, item, count, counts, closeness, found)
        lengths[item - first] = _keep_best(found, count, scoring.k, keys, bins, rules, written)
        written += lengths[item - first]
    return written


@lean
def _count_followers(items: UInt32s, spans: UInt32s, counts: UInt32s, closeness: Float64s, touched: UInt32s) -> int:
    count = np.uint64(0)
    for span in range(len(spans)):
        gap = 0.0
        for place in range(np.uint64(spans[span, 0]), np.uint64(spans[span, 1])):
            item = items[place]
            gap += 1
            touched[count] = item
            count += np.uint64(counts[item] == 0)
            counts[item] += 1
            closeness[item] += 1 / gap
    return np.int64(count)


@lean
def _score(scoring: Scoring, own: int, count: int, counts: UInt32s, closeness: Float64s, found: Candidates) -> int:
    """Score the counted items, clear the counts, and drop what fails the threshold. Returns the number left."""
    items, supports, scores = found
    own_support, partners = scoring.supports[own], scoring.partners[own]
    others = np.uint64(0)
    for place in range(count):
        item = items[place]
        items[others], supports[others], counts[item] = item, counts[item], 0
        others += np.uint64(item != own)
    count = np.int64(others)
    if scoring.measure == SHARE:
        for place in range(count):
            scores[place] = supports[place] / partners
    elif scoring.measure == COSINE:
        for place in range(count):
            scores[place] = supports[place] / np.sqrt(own_support * scoring.supports[items[place]])
    else:
        for place in range(count):
            scores[place] = closeness[items[place]] / own_support
            closeness[items[place]] = 0
    if scoring.threshold == 0:
        return count
    kept = 0
    for place in range(count):
        items[kept], supports[kept], scores[kept] = items[place], supports[place], scores[place]
        if scoring.measure == SHARE:
            kept += supports[place] / own_support >= scoring.threshold
        else:
            kept += scores[place] >= np.float32(scoring.threshold)
    return kept


@lean
def _keep_best(found: Candidates, count: int, k: int, keys: Int64s, bins: Int64s, rules: Candidates, at: int) -> int:
    """Copy the best `k` by score, support and id to `rules`, in the order found."""
    lowest = lowest_tie = 0
    if count > k:
        for place in range(count):
            keys[place] = _score_key(found, place)
        lowest, ties_kept = _nth_highest(keys, count, k, bins)
        ties = 0
        for place in range(count):
            keys[np.uint64(ties)] = _tie_key(found, place)
            ties += _score_key(found, place) == lowest
        lowest_tie, _ = _nth_highest(keys, ties, ties_kept, bins)
    end = np.uint64(at)
    for place in range(count):
        rules.items[end], rules.supports[end] = found.items[place], found.supports[place]
        rules.scores[end] = found.scores[place]
        end += np.uint64(_score_key(found, place) + (_tie_key(found, place) >= lowest_tie) > lowest)
    return np.int64(end) - at


@inline
def _score_key(found: Candidates, place: int) -> Whole:
    """Positive floats are in the order of their bits."""
    return np.int64(np.float32(found.scores[place]).view(np.int32))


@inline
def _tie_key(found: Candidates, place: int) -> Whole:
    return np.int64(found.supports[place]) << 32 | _LAST_CODE - np.int64(found.items[place])


@lean
def _nth_highest(keys: Int64s, count: int, n: int, bins: Int64s) -> tuple[int, int]:
    """The key, and how many of the highest `n` equal it. Each round keeps one bin of a histogram. Spoils `keys`."""
    while True:
        low = high = keys[0]
        for place in range(count):
            low, high = min(low, keys[place]), max(high, keys[place])
        if low == high:
            return low, n
        shift, width = 0, min(_BINS, 2 * count)
        while (high - low) >> shift >= width:
            shift += 1
        for chosen in range(width):
            bins[chosen] = 0
        for place in range(count):
            bins[np.uint64((keys[place] - low) >> shift)] += 1
        chosen = (high - low) >> shift
        while bins[chosen] < n:
            n -= bins[chosen]
            chosen -= 1
        kept = 0
        for place in range(count):
            key = keys[place]
            keys[np.uint64(kept)] = key
            kept += (key - low) >> shift == chosen
        count = kept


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

"""Rules as users see them: ids, items and counts."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from whyrec.miners.arrays import Float32s, Float64s, Int32s, Int64s, UInt8s, UInt32s, UInt64s, ranges
from whyrec.miners.catalog import AGAIN, ANY, EARLIER, NO_ITEM, OF_PEOPLE, REORDER, TYPED
from whyrec.rfer.index import NO_AGE, Index
from whyrec.rfer.kernels.contribution import write_contributions
from whyrec.rfer.kernels.ids import write_ids

ValueSide = Literal["both", "antecedent", "consequent"]

_ID_DIGITS = 12
_RULES_PER_SCAN = 1_000_000


class RuleFacts(NamedTuple):
    """One entry per rule asked for."""

    ids: UInt64s  # see rule_id
    antecedents: Int32s  # [rules, max_size - 1], ascending codes, then NO_ITEM
    consequents: UInt32s
    supports: UInt32s
    antecedent_supports: UInt32s
    confidences: Float64s
    lifts: Float64s
    scores: Float32s  # the contribution when the antecedent is the latest in the history
    scopes: UInt8s


class Nature(NamedTuple):
    """What users see of a rule's scope."""

    kind: Literal["with", "again", "attribute", "popular"]
    event: str | None = None  # the type that the antecedent's event must have
    earlier: bool = False  # the antecedent lies in an earlier session, and the counts are of people


def natures(index: Index) -> list[Nature]:
    """By scope. The last two are an attribute rule's and a default rule's."""
    plain = [
        Nature("again" if scope in (AGAIN, REORDER) else "with", None, scope in OF_PEOPLE) for scope in range(TYPED + 1)
    ]
    return [
        *plain,
        *(Nature("with", name) for name in index.reading.type_names),
        Nature("attribute"),
        Nature("popular"),
    ]


def nature_codes(facts: RuleFacts) -> Int64s:
    """Each rule's place in `natures`."""
    return np.where(facts.antecedents[:, 0] == NO_ITEM, -1, facts.scopes.astype(np.int64))


def nature_columns(index: Index, facts: RuleFacts) -> list[pa.Array]:
    """The fields of each rule's nature."""
    known = natures(index)
    codes = nature_codes(facts) % len(known)
    types = pa.string(), pa.string(), pa.bool_()
    return [pa.array(column, type_).take(codes) for column, type_ in zip(zip(*known, strict=True), types, strict=True)]


def value_of(index: Index, antecedent: int, consequent: int) -> tuple[str, str, ValueSide]:
    """From an attribute rule's codes: its attribute, the value, and the side of the rule that it is on."""
    assert index.attributes is not None
    side: ValueSide = "both" if antecedent == consequent else "antecedent" if antecedent > consequent else "consequent"
    return *index.attributes.values[max(antecedent, consequent) - len(index.vocabulary)], side


def value_columns(index: Index, facts: RuleFacts) -> list[pa.Array]:
    """`value_of` for whole columns. A rule of another kind has nulls."""
    keys, places = np.unique(facts.ids, return_index=True, return_inverse=True)[1:]
    found = [
        value_of(index, *codes) if max(codes) >= len(index.vocabulary) else (None, None, None)
        for codes in zip(facts.antecedents[keys, 0].tolist(), facts.consequents[keys].tolist(), strict=True)
    ]
    return [pa.array([fields[column] for fields in found], pa.string()).take(places) for column in range(3)]


def rule_id(digest: int) -> str:
    """A rule's id as it is shown. It is the same in every version and model."""
    return f"{digest:0{_ID_DIGITS}x}"


def rule_ids(digests: UInt64s) -> pa.Array:
    """`rule_id` for a whole column."""
    text = digests.astype(">u8").view(np.uint8).reshape(-1, 8)[:, -_ID_DIGITS // 2 :].tobytes().hex().encode()
    offsets = np.arange(len(digests) + 1, dtype=np.int64) * _ID_DIGITS
    return pa.Array.from_buffers(pa.large_string(), len(digests), [None, pa.py_buffer(offsets), pa.py_buffer(text)])


def antecedent_lists(antecedents: Int32s, vocabulary: pa.Array) -> pa.Array:
    """`antecedent_ids` for a whole column."""
    used = antecedents != NO_ITEM
    offsets = np.zeros(len(antecedents) + 1, np.int32)
    offsets[1:] = np.cumsum(used, dtype=np.int32)[used.shape[1] - 1 :: used.shape[1]]
    return pa.ListArray.from_arrays(offsets, vocabulary.take(antecedents[used]))


def identify(index: Index, numbers: ArrayLike) -> tuple[Int64s, UInt64s]:
    """The antecedent row and the id of each of these rules."""
    rules = np.array(numbers, np.int64)
    rows, ids = np.empty(len(rules), np.int64), np.empty(len(rules), np.uint64)
    write_ids(
        index.rule_starts,
        index.antecedents,
        index.consequents,
        index.item_digests,
        index.scopes,
        index.scope_digests,
        rules,
        rows,
        ids,
    )
    return rows, ids


def contributions(index: Index, numbers: Int64s, ages: ArrayLike = 0) -> Float64s:
    """What each rule adds to a score when its antecedent is of that age."""
    rules, found = np.array(numbers, np.int64), np.empty(len(numbers))
    ages = np.where(rules < index.rule_starts[1], NO_AGE, ages).astype(np.int64)
    write_contributions(index.strengths, index.weights_by_age, rules, ages, found)
    return found


def describe(index: Index, numbers: ArrayLike) -> RuleFacts:
    """An attribute rule's antecedent and consequent are codes into `index.labels`."""
    rules = np.asarray(numbers, np.int64)
    if index.attributes is None or (is_own := rules < len(index)).all():
        return _describe(index, rules)
    assert index.of_attributes is not None
    own, others = _describe(index, rules[is_own]), _describe(index.of_attributes, rules[~is_own] - len(index))
    others.scopes[:] = len(natures(index)) - 2
    places = np.argsort(np.argsort(~is_own, kind="stable"))
    columns: Iterable[Any] = zip(own, others, strict=True)
    return RuleFacts._make(np.concatenate(parts)[places] for parts in columns)


def _describe(index: Index, rules: Int64s) -> RuleFacts:
    rows, ids = identify(index, rules)
    consequents, supports, antecedent_supports = (
        index.consequents[rules],
        index.supports[rules],
        index.antecedent_supports[rows],
    )
    scopes, holders, everyone = index.scopes[rows], index.item_supports[consequents], np.float64(index.session_count)
    if len(index.item_people):
        of_people = (scopes == REORDER) | (scopes == EARLIER)
        holders = np.where(of_people, index.item_people[consequents], holders)
        everyone = np.where(of_people, np.float64(index.reading.people), everyone)  # type: ignore[assignment]
    # An `again` rule may have counts of 0.
    confidences = np.divide(supports, np.maximum(antecedent_supports, 1), dtype=np.float64)
    lifts = supports * everyone / np.maximum(antecedent_supports * holders.astype(float), 1)
    scores = contributions(index, rules).astype(np.float32)
    return RuleFacts(
        ids, index.antecedents[rows], consequents, supports, antecedent_supports, confidences, lifts, scores, scopes
    )


def antecedent_ids(index: Index, codes: Iterable[int]) -> list[str]:
    return [index.labels[code] for code in codes if code != NO_ITEM]


def find_rules(index: Index, antecedent: Sequence[str], consequent: str) -> Int64s:
    """The numbers, ascending, of the rules with these items: at most one of each scope."""
    width, plain = index.antecedents.shape[1], index.antecedents[: index.scope_starts[ANY + 1]]
    if len(antecedent) > width or not all(item in index.codes for item in [*antecedent, consequent]):
        return _find_attribute_rule(index, antecedent, consequent)
    wanted = sorted(index.codes[item] for item in antecedent) + [NO_ITEM] * (width - len(antecedent))
    row = bisect_left(plain, wanted, key=np.ndarray.tolist)
    rows = np.flatnonzero((plain[row : row + 1] == wanted).all(axis=1)) + row
    if len(antecedent) == 1:
        rows = np.append(rows, _scoped_rows(index, wanted[0]))
    return _rules_with_consequent(index, rows, index.codes[consequent])


def _find_attribute_rule(index: Index, antecedent: Sequence[str], consequent: str) -> Int64s:
    """From the labels of its values."""
    rules = index.of_attributes
    if rules is None or len(antecedent) != 1 or not all(label in rules.codes for label in [*antecedent, consequent]):
        return np.empty(0, np.int64)
    rows = np.flatnonzero(rules.antecedents[:, 0] == rules.codes[antecedent[0]])
    return len(index) + _rules_with_consequent(rules, rows, rules.codes[consequent])


def _scoped_rows(index: Index, item: int) -> Int64s:
    """The antecedents that are this item under a scope other than ANY."""
    firsts = np.arange(item, len(index.first_item_starts) - 1, len(index.vocabulary))[1:]
    starts = index.first_item_starts[firsts]
    return ranges(starts, index.first_item_starts[firsts + 1] - starts)


def find_rule_by_id(index: Index, wanted: str) -> int | None:
    if re.fullmatch(f"[0-9a-f]{{{_ID_DIGITS}}}", wanted):
        for first in range(0, len(index), _RULES_PER_SCAN):
            _, ids = identify(index, np.arange(first, min(first + _RULES_PER_SCAN, len(index))))
            if len(found := np.flatnonzero(ids == int(wanted, 16))):
                return first + int(found[0])
        if index.of_attributes and (number := find_rule_by_id(index.of_attributes, wanted)) is not None:
            return len(index) + number
    return None


def rules_between(index: Index, one: str, other: str) -> Int64s:
    """The numbers, ascending, of the rules that lead from either item, alone or with others, to the other."""
    if one not in index.codes or other not in index.codes:
        return np.empty(0, np.int64)
    found = []
    for source, target in (index.codes[one], index.codes[other]), (index.codes[other], index.codes[one]):
        candidates = index.antecedents[: index.first_item_starts[source + 1]]
        rows = np.flatnonzero(candidates.ravel() == source) // candidates.shape[1]
        found.append(_rules_with_consequent(index, np.append(rows, _scoped_rows(index, source)), target))
    return np.unique(np.concatenate(found))


def rules_of(index: Index, rows: Int64s) -> Int64s:
    """The numbers of all rules of these antecedents."""
    starts = index.rule_starts[rows]
    return ranges(starts, index.rule_starts[rows + 1] - starts)


def _rules_with_consequent(index: Index, rows: Int64s, consequent: int) -> Int64s:
    numbers = rules_of(index, rows)
    return np.extract(index.consequents[numbers] == consequent, numbers)

"""The lists of many histories, as a stream of table rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.interactions import Interactions
from whyrec.miners.arrays import Int32s
from whyrec.miners.catalog import NO_ITEM
from whyrec.miners.shards import MapShards, running_total
from whyrec.model.candidates import Candidates, is_by_rule
from whyrec.model.filters import ItemFilter
from whyrec.model.history import History
from whyrec.model.live import NO_LIVE, LiveCounts
from whyrec.model.ranker import Ranker
from whyrec.model.reasons import Reasons
from whyrec.model.recommendations import answer_fields, sentence
from whyrec.model.requests import ListRequest
from whyrec.model.sentences import Phrases
from whyrec.model.slots import Term
from whyrec.model.users import UserLog
from whyrec.progress import Progress, silent
from whyrec.rfer import rules
from whyrec.rfer.index import NO_RULE, Index
from whyrec.rfer.retrieval import REASONS, Histories, Lists

_ROWS_PER_BATCH = 2**17
_REASON = pa.struct(
    {
        "rule": pa.large_string(),
        "kind": pa.string(),
        "event": pa.string(),
        "earlier": pa.bool_(),
        "antecedent": pa.list_(pa.large_string()),
        "support": pa.int64(),
        "confidence": pa.float32(),
        "contribution": pa.float32(),
    }
)
_SCHEMA = pa.schema(
    {
        "session": pa.large_string(),
        "rank": pa.int32(),
        "item": pa.large_string(),
        "score": pa.float32(),
        "because": pa.list_(_REASON),
    }
)
_VALUE = [pa.field(name, pa.string()) for name in ("attribute", "value", "side")]
_WORDS = [pa.field(name, pa.large_string()) for name in ("title", "source", "reason")]


class Batch(NamedTuple):
    """Histories with their names."""

    column: str  # what the names are of
    names: pa.Array
    histories: Iterable[History]
    encoded: Histories | None = None  # the same, ready for one call of retrieval

    @classmethod
    def of_lists(cls, index: Index, names: Sequence[str], lists: Sequence[Sequence[str]]) -> "Batch":
        return cls("session", pa.array(names, pa.large_string()), map(History, lists), Histories.of(index, lists))

    @classmethod
    def of_log(cls, index: Index, log: Interactions) -> "Batch":
        """Each session is a history, all of it in hand."""
        by_session = UserLog(replace(log, user=None))
        histories = (by_session.history(name.as_py())._replace(in_hand=None) for name in log.session.ids)
        return cls("session", log.session.ids, histories, Histories.of_log(index, log))

    @classmethod
    def of_users(cls, users: Sequence[str], histories: Iterable[History]) -> "Batch":
        return cls("user", pa.array(users, pa.large_string()), histories)


def list_rows(
    model: Ranker,
    request: ListRequest,
    batch: Batch,
    map_shards: MapShards,
    progress: Progress = silent,
    *,
    in_words: bool = True,
    live: LiveCounts = NO_LIVE,
) -> pa.RecordBatchReader:
    """A row for each place of each list. Memory does not grow with their number.

    `in_words` adds each item's title, source and reason, and a column for each of the request's `fields`.
    """
    is_live = live.rules is not None and request.live and request.fill
    optional = [pa.field("name", pa.large_string())] * bool(request.boosts) + [
        pa.field("seconds", pa.int64())
    ] * is_live
    reason = pa.struct([*_REASON, *_VALUE * bool(model.kin), *optional])
    plain = pa.schema([_SCHEMA.field(0).with_name(batch.column), *list(_SCHEMA)[1:-1], ("because", pa.list_(reason))])
    worded = pa.schema([*plain, *_WORDS]) if in_words else plain
    attributes = [_Attribute.of(model, name, worded) for name in dict.fromkeys(request.fields) if in_words]
    schema = pa.schema([*worded, *(attribute.field for attribute in attributes)])
    depth = request.offset + request.n
    step = max(1, _ROWS_PER_BATCH // depth)
    # Retrieval alone can make a list that is the top of one ranking of the index's own items.
    is_plain = not (request.is_arranged or request.offset or request.items or len(model.inventory.newer_items()))
    is_plain &= not is_live
    remaining, vocabulary = iter(batch.histories), pa.array(model.index.vocabulary, pa.large_string())

    def retrieved(encoded: Histories, names: pa.Array) -> list[pa.Array]:
        mask = ItemFilter(model.inventory, request).mask()
        retriever = model.retriever(request, mask, not request.fill, request.fill, False)
        lists = retriever(encoded, min(depth, len(vocabulary)), REASONS, map_shards)
        sources = model.antecedents(encoded, lists) if model.kin else None
        rows = _rows(model.index, vocabulary, names, lists, sources)
        return [*rows, *(_words(model, request, lists, sources) if in_words else ())]

    def arranged(names: pa.Array) -> list[pa.Array]:
        rows = []
        for name, history in zip(names.to_pylist(), islice(remaining, len(names)), strict=True):
            slots = Candidates(model, request, history.then(request.in_hand), None, live).slots(depth)
            answer = answer_fields(model, request, slots, for_json=False)
            places = enumerate(answer["recommendations"], request.offset + 1)
            rows += [{batch.column: name, "rank": rank, **recommendation} for rank, recommendation in places]
        return list(pa.RecordBatch.from_pylist(rows, worded).columns)

    def batches() -> Iterator[pa.RecordBatch]:
        size = step if is_plain and batch.encoded else max(1, step // 16)
        for first in range(0, len(batch.names), size):
            progress("recommending", first / len(batch.names))
            names = batch.names[first : first + size]
            if is_plain and batch.encoded:
                columns = retrieved(batch.encoded.part(first, first + size), names)
            else:
                columns = arranged(names)
            items = columns[worded.get_field_index("item")]
            yield pa.record_batch([*columns, *(attribute.column(items) for attribute in attributes)], schema=schema)

    return pa.RecordBatchReader.from_batches(schema, batches())


class _Attribute(NamedTuple):
    """One attribute of all items that have it."""

    field: pa.Field
    items: pa.Array
    values: pa.Array

    @classmethod
    def of(cls, model: Ranker, name: str, others: pa.Schema) -> "_Attribute":
        """Values of mixed types become text."""
        stock = model.stock
        found = {item: value for item in list(stock.details) if (value := stock.attribute(item, name)) is not None}
        try:
            values = pa.array(found.values(), None if found else pa.string())
        except (pa.ArrowException, OverflowError):
            values = pa.array([one if isinstance(one, str) else orjson.dumps(one).decode() for one in found.values()])
        label = f"attributes.{name}" if name in others.names else name
        return cls(pa.field(label, values.type), pa.array(list(found), pa.large_string()), values)

    def column(self, items: pa.Array) -> pa.Array:
        return self.values.take(pc.index_in(items, self.items))


def _words(model: Ranker, request: ListRequest, lists: Lists, antecedents: Int32s | None) -> list[pa.Array]:
    """Titles, sources and reasons. Each item is put in words once for each rule that leads it."""
    listed = lists.items != NO_ITEM
    numbers, popular_first = lists.reasons[listed], lists.reasons[listed][:, 0] < model.default_rule_count
    first = len(model.index)
    if antecedents is not None:
        # An attribute rule's words depend on the history's item alone, so that item takes the rule's place.
        numbers = np.where(numbers < first, numbers, first + antecedents[listed])
    by_rule = is_by_rule(lists.by_rule[listed], popular_first, lists.contributions[listed][:, 0], lists.scores[listed])
    leads = np.where(by_rule, np.where(popular_first, numbers[:, 1], numbers[:, 0]), NO_RULE)
    keys, places = np.unique(lists.items[listed].astype(np.int64) << 32 | leads + 1, return_inverse=True)
    items = [model.index.vocabulary[code] for code in (keys >> 32).tolist()]
    terms: list[Term] = [
        (rule, 0.0) if rule < first else (first, 0.0, model.index.vocabulary[rule - first])
        for rule in ((keys & 0xFFFFFFFF) - 1).tolist()
    ]
    kept, phrases = Reasons(model.index).including(terms), Phrases(request.wording or {})
    sources = ["rule" if term[0] != NO_RULE else "popular" for term in terms]
    sentences = [
        sentence(model, phrases, item, source, (kept[term[0]], term) if source == "rule" else None)
        for item, source, term in zip(items, sources, terms, strict=True)
    ]
    columns = map(model.title, items), sources, sentences
    return [pa.array(list(column), pa.large_string()).take(places) for column in columns]


def _rows(
    index: Index, vocabulary: pa.Array, sessions: pa.Array, lists: Lists, antecedents: Int32s | None
) -> list[pa.Array]:
    """`antecedents` are those of `Ranker.antecedents`, where the model has attribute rules."""
    listed, counted = lists.items != NO_ITEM, lists.reasons != NO_RULE
    owners, ranks = np.nonzero(listed)
    facts = rules.describe(index, lists.reasons[counted])
    values = [] if antecedents is None else rules.value_columns(index, facts)
    if antecedents is not None:
        np.copyto(facts.antecedents[:, 0], antecedents[counted], where=antecedents[counted] != NO_ITEM)
    reasons = pa.StructArray.from_arrays(
        [
            rules.rule_ids(facts.ids),
            *rules.nature_columns(index, facts),
            rules.antecedent_lists(facts.antecedents, vocabulary),
            facts.supports.astype(np.int64),
            facts.confidences.astype(np.float32),
            lists.contributions[counted],
            *values,
        ],
        fields=[*_REASON, *_VALUE[: len(values)]],
    )
    offsets = running_total(counted.sum(axis=2)[listed]).astype(np.int32)
    return [
        sessions.take(owners),
        ranks.astype(np.int32) + 1,
        vocabulary.take(lists.items[listed]),
        lists.scores[listed],
        pa.ListArray.from_arrays(offsets, reasons),
    ]

"""The lists of many histories, as a stream of table rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.interactions import Interactions
from whyrec.miners.arrays import Bools, Int32s
from whyrec.miners.catalog import NO_ITEM
from whyrec.miners.shards import MapShards
from whyrec.model.candidates import Candidates, slots_of_each
from whyrec.model.filters import ItemFilter
from whyrec.model.history import History
from whyrec.model.live import NO_LIVE, LiveCounts
from whyrec.model.ranker import Ranker
from whyrec.model.recommendations import answer_fields
from whyrec.model.requests import ListRequest
from whyrec.model.rounds import is_by_rule
from whyrec.model.sentences import Phrases
from whyrec.model.users import UserLog
from whyrec.progress import Progress, silent
from whyrec.rfer import rules
from whyrec.rfer.index import NO_RULE
from whyrec.rfer.retrieval import REASONS, Histories

_ROWS_PER_PART, _ARRANGED_ROWS_PER_PART = 2**16, 2**12
_PARTS_AT_ONCE = 4  # for each thread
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
_SOURCES = pa.array(["popular", "rule"], pa.large_string())
_WORDS = [pa.field(name, pa.large_string()) for name in ("title", "source", "reason")]


class NamedHistories(NamedTuple):
    """Histories with their names."""

    column: str  # what the names are of
    names: pa.Array
    histories: Iterable[History]
    encoded: Histories | None = None  # the same, ready for one call of retrieval

    @classmethod
    def of_lists(cls, model: Ranker, names: Sequence[str], lists: Sequence[Sequence[str]]) -> "NamedHistories":
        return cls(
            "session", pa.array(names, pa.large_string()), map(History, lists), Histories.of(model.inventory, lists)
        )

    @classmethod
    def of_log(cls, model: Ranker, log: Interactions) -> "NamedHistories":
        """Each session is a history, all of it in hand."""
        by_session = UserLog(replace(log, user=None))
        histories = (by_session.history(name.as_py())._replace(in_hand=None) for name in log.session.ids)
        return cls("session", log.session.ids, histories, Histories.of_log(model.index, log, model.inventory))

    @classmethod
    def of_users(cls, users: Sequence[str], histories: Iterable[History]) -> "NamedHistories":
        return cls("user", pa.array(users, pa.large_string()), histories)


def list_rows(
    model: Ranker,
    request: ListRequest,
    batch: NamedHistories,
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
    step = max(1, _ROWS_PER_PART // depth)
    count, threads = len(batch.names), map_shards.threads

    def retrieved(encoded: Histories) -> Iterator[list[pa.Array]]:
        """Each thread makes a whole part."""
        table = _PlainRows(model, request, in_words)

        def part(_: None, first: int) -> list[pa.Array]:
            return table.columns(batch.names[first : first + step], encoded.part(first, first + step))

        firsts = range(0, count, step)
        for at in range(0, len(firsts), _PARTS_AT_ONCE * threads):
            progress("recommending", firsts[at] / count)
            yield from map_shards.local(part, None, firsts[at : at + _PARTS_AT_ONCE * threads])

    def arranged() -> Iterator[list[pa.Array]]:
        histories, size = iter(batch.histories), max(1, _ARRANGED_ROWS_PER_PART // depth)
        for first in range(0, count, size):
            progress("recommending", first / count)
            asked = [
                Candidates(model, request, one.then(request.in_hand), None, live) for one in islice(histories, size)
            ]
            answers = answer_fields(model, [request] * len(asked), slots_of_each(asked))
            rows = [
                {batch.column: name, "rank": rank, **recommendation}
                for name, answer in zip(batch.names[first : first + size].to_pylist(), answers, strict=True)
                for rank, recommendation in enumerate(answer["recommendations"], request.offset + 1)
            ]
            yield list(pa.RecordBatch.from_pylist(rows, worded).columns)

    def batches() -> Iterator[pa.RecordBatch]:
        encoded = batch.encoded
        for columns in (
            retrieved(encoded) if encoded and not is_live and _is_plain(model, request, encoded) else arranged()
        ):
            items = columns[worded.get_field_index("item")]
            yield pa.record_batch([*columns, *(attribute.column(items) for attribute in attributes)], schema=schema)

    return pa.RecordBatchReader.from_batches(schema, batches())


def _is_plain(model: Ranker, request: ListRequest, histories: Histories) -> bool:
    """Whether retrieval alone makes the lists: each is the top of one ranking, and no newer item ends its fill."""
    if request.is_arranged or request.offset or request.items:
        return False
    if not request.fill:
        return True
    fill = int(np.count_nonzero(ItemFilter(model.inventory, request).mask()[model.index.fill]))
    return not len(model.inventory.newer_items()) or fill >= request.n + int(np.diff(histories.starts).max(initial=0))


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


class _PlainRows:
    """The rows of lists that retrieval alone makes, with no Python for any of them."""

    def __init__(self, model: Ranker, request: ListRequest, in_words: bool) -> None:
        mask = ItemFilter(model.inventory, request).mask()
        self._retriever = model.retriever(request, mask, not request.fill, request.fill, False)
        self._model, self._n, self._vocabulary = model, min(request.n, len(mask)), model.inventory.vocabulary.copy()
        self._phrases = Phrases(request.wording or {}) if in_words else None
        self._ids = pa.array(self._vocabulary, pa.large_string())

    def columns(self, names: pa.Array, histories: Histories) -> list[pa.Array]:
        model, index = self._model, self._model.index
        # Attribute rules' additions stay in memory, so those are made in shards.
        lists = self._retriever(histories, self._n, REASONS, MapShards(1) if model.kin else None)
        listed, counted = lists.items != NO_ITEM, lists.reasons != NO_RULE
        facts, values = rules.describe(index, lists.reasons[counted]), []
        if model.kin:
            values, met_by = rules.value_columns(index, facts), model.antecedents(histories, lists)[counted]
            np.copyto(facts.antecedents[:, 0], met_by, where=met_by != NO_ITEM)
        reasons = pa.StructArray.from_arrays(
            [
                rules.rule_ids(facts.ids),
                *rules.nature_columns(index, facts),
                rules.antecedent_lists(facts.antecedents, self._ids),
                facts.supports.astype(np.int64),
                facts.confidences.astype(np.float32),
                lists.contributions[counted],
                *values,
            ],
            fields=[*_REASON, *_VALUE[: len(values)]],
        )
        (owners, ranks), items = listed.nonzero(), lists.items[listed]
        offsets = np.append(np.int32(0), counted.cumsum(dtype=np.int32)[REASONS - 1 :: REASONS][listed.ravel()])
        because = pa.ListArray.from_arrays(offsets, reasons)
        columns = [names.take(owners), ranks.astype(np.int32) + 1, self._ids.take(items), lists.scores[listed], because]
        if self._phrases:
            by_rule = is_by_rule(lists, model.default_rule_count)[listed]
            firsts = offsets[:-1] + (lists.reasons[..., 0][listed] < model.default_rule_count)
            sentences = self._sentences(self._phrases, items, by_rule, facts, firsts[by_rule])
            columns += [self._titles.take(items), _SOURCES.take(by_rule.view(np.int8)), sentences]
        return columns

    @cached_property
    def _titles(self) -> pa.Array:
        return pa.array(map(self._model.stock.titles.get, self._vocabulary), pa.large_string())

    @cached_property
    def _names(self) -> pa.Array:
        return pc.coalesce(self._titles, self._ids)

    @cached_property
    def _is_popular(self) -> Bools:
        return np.array([item in self._model.popular_items for item in self._vocabulary])

    def _sentences(
        self, phrases: Phrases, items: Int32s, by_rule: Bools, facts: rules.RuleFacts, leads: Int32s
    ) -> pa.Array:
        """`leads` has, for each item that is there by rule, the place in the facts of the rule that it names."""
        kinds = [nature.kind for nature in rules.natures(self._model.index)]
        # The last nature is a default rule's.
        chosen, names = np.where(self._is_popular[items], len(kinds) - 1, len(kinds)), self._names.take(items)
        chosen[by_rule] = rules.nature_codes(facts)[leads]
        antecedents = np.full((len(items), facts.antecedents.shape[1]), NO_ITEM, np.int32)
        antecedents[by_rule] = facts.antecedents[leads]
        conditions = phrases.conditions(antecedents, self._names)
        groups = [(phrase, np.flatnonzero(chosen == code)) for code, phrase in enumerate([*kinds, "other"])]
        groups = [(phrase, rows) for phrase, rows in groups if len(rows)] or groups[:1]
        if len(groups) == 1:
            return phrases.sentences(groups[0][0], names, conditions)
        parts = [phrases.sentences(phrase, names.take(rows), conditions.take(rows)) for phrase, rows in groups]
        return pa.concat_arrays(parts).take(pc.inverse_permutation(np.concatenate([rows for _, rows in groups])))

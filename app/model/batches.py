"""The lists of many histories, as a stream of table rows."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from whyrec.miners.catalog import NO_ITEM
from whyrec.miners.shards import MapShards, running_total
from whyrec.progress import Progress, silent
from whyrec.rfer import rules
from whyrec.rfer.index import NO_RULE, Index
from whyrec.rfer.retrieval import REASONS, Histories, Lists, Retriever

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


def list_rows(
    retriever: Retriever,
    sessions: pa.Array,
    histories: Histories,
    n: int,
    map_shards: MapShards,
    progress: Progress = silent,
) -> pa.RecordBatchReader:
    """A row for each place of each list. `sessions` names the histories. Memory does not grow with their number."""
    index = retriever.index
    vocabulary = pa.array(index.vocabulary, pa.large_string())
    n = min(n, len(vocabulary))
    step = max(1, _ROWS_PER_BATCH // n)

    def batches() -> Iterator[pa.RecordBatch]:
        for first in range(0, len(sessions), step):
            progress("recommending", first / len(sessions))
            some = histories.part(first, first + step)
            yield _rows(index, vocabulary, sessions[first : first + step], retriever(some, n, REASONS, map_shards))

    return pa.RecordBatchReader.from_batches(_SCHEMA, batches())


def _rows(index: Index, vocabulary: pa.Array, sessions: pa.Array, lists: Lists) -> pa.RecordBatch:
    listed, counted = lists.items != NO_ITEM, lists.reasons != NO_RULE
    owners, ranks = np.nonzero(listed)
    facts = rules.describe(index, lists.reasons[counted])
    reasons = pa.StructArray.from_arrays(
        [
            rules.rule_ids(facts.ids),
            *rules.nature_columns(index, facts),
            rules.antecedent_lists(facts.antecedents, vocabulary),
            facts.supports.astype(np.int64),
            facts.confidences.astype(np.float32),
            lists.contributions[counted],
        ],
        fields=list(_REASON),
    )
    offsets = running_total(counted.sum(axis=2)[listed]).astype(np.int32)
    columns = [
        sessions.take(owners),
        ranks.astype(np.int32) + 1,
        vocabulary.take(lists.items[listed]),
        lists.scores[listed],
        pa.ListArray.from_arrays(offsets, reasons),
    ]
    return pa.record_batch(columns, schema=_SCHEMA)

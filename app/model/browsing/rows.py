"""Rules as they leave the program: a few as records, or all that match as a stream of columns."""

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike
from pydantic import BaseModel, Field

from whyrec.miners.arrays import Int64s
from whyrec.model.browsing.names import NamedIndex
from whyrec.model.browsing.query import RuleFilter, RuleQuery
from whyrec.model.browsing.scan import RULES_PER_BLOCK, scan
from whyrec.rfer import rules
from whyrec.rfer.index import Index

_EXPORT = pa.schema(
    {
        "rule": pa.large_string(),
        "antecedent": pa.list_(pa.string()),
        "consequent": pa.string(),
        "support": pa.int64(),
        "confidence": pa.float64(),
        "lift": pa.float64(),
        "score": pa.float32(),
        "kind": pa.string(),
        "event": pa.string(),
        "earlier": pa.bool_(),
    }
)
_TITLED = pa.schema([*_EXPORT, ("antecedent_titles", pa.list_(pa.string())), ("consequent_title", pa.string())])


class Rule(BaseModel):
    rule: str = Field(description="The rule's id, the same in every version.")
    antecedent: list[str]
    consequent: str
    support: int = Field(description="The sessions that hold the antecedent and the consequent.")
    antecedent_support: int
    confidence: float
    lift: float
    score: float = Field(description="What the rule contributes when its antecedent is the latest in a history.")
    kind: str = Field(description="`with`, `again`, `attribute` or `popular`.")
    event: str | None = Field(None, description="The event type that the condition asks for.")
    earlier: bool = Field(False, description="The condition lies in an earlier session, and the counts are of people.")

    @property
    def qualifier(self) -> str:
        """What follows the antecedent's items where a rule is printed."""
        return f" ({self.event})" if self.event else " (earlier)" if self.earlier else ""

    @property
    def items(self) -> list[str]:
        return [*self.antecedent, self.consequent]


def records(index: Index, numbers: ArrayLike) -> list[Rule]:
    facts, natures = rules.describe(index, numbers), rules.natures(index)
    return [
        Rule(
            rule=rules.rule_id(digest),
            antecedent=rules.antecedent_ids(index, antecedent),
            consequent=index.labels[consequent],
            support=support,
            antecedent_support=antecedent_support,
            confidence=confidence,
            lift=lift,
            score=score,
            **natures[nature]._asdict(),
        )
        for digest, antecedent, consequent, support, antecedent_support, confidence, lift, score, nature in zip(
            *(column.tolist() for column in (*facts[:-1], rules.nature_codes(facts))), strict=True
        )
    ]


def export(named: NamedIndex, query: RuleFilter) -> pa.RecordBatchReader:
    """Every matching rule, in the catalog's order: by antecedent, and the best first within each."""
    vocabulary = pa.array(named.index.labels, pa.string())
    batches = (_batch(named.index, vocabulary, numbers) for numbers, _ in scan(named, query))
    return pa.RecordBatchReader.from_batches(_EXPORT, batches)


def export_as_shown(named: NamedIndex, query: RuleQuery) -> pa.RecordBatchReader:
    """Every matching rule in the order of the query's pages, with titles. Sorting takes 32 bytes for each rule."""
    index, sign = named.index, 1.0 if query.ascending else -1.0
    found = [(numbers.copy(), sign * keys) for numbers, keys in scan(named, query, query.sort)]
    numbers, keys = map(np.concatenate, zip((np.empty(0, np.int64), np.empty(0)), *found, strict=True))
    del found
    order = np.argsort(keys, kind="stable")
    vocabulary, titles = (pa.array(names, pa.string()) for names in (index.labels, map(named.name, index.labels)))
    blocks = (numbers[order[start : start + RULES_PER_BLOCK]] for start in range(0, len(order), RULES_PER_BLOCK))
    return pa.RecordBatchReader.from_batches(_TITLED, (_batch(index, vocabulary, block, titles) for block in blocks))


def _batch(index: Index, vocabulary: pa.Array, numbers: Int64s, titles: pa.Array | None = None) -> pa.RecordBatch:
    facts = rules.describe(index, numbers)
    columns = [
        rules.rule_ids(facts.ids),
        rules.antecedent_lists(facts.antecedents, vocabulary),
        vocabulary.take(facts.consequents),
        facts.supports.astype(np.int64),
        facts.confidences,
        facts.lifts,
        facts.scores,
        *rules.nature_columns(index, facts),
    ]
    if titles is None:
        return pa.record_batch(columns, schema=_EXPORT)
    columns += [rules.antecedent_lists(facts.antecedents, titles), titles.take(facts.consequents)]
    return pa.record_batch(columns, schema=_TITLED)

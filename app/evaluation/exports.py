"""A split's parts, and every recommendation, as tables."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.evaluation.lists import FoldLists
from whyrec.evaluation.settings import NextOrderSettings
from whyrec.evaluation.split import Fold, Split
from whyrec.miners.arrays import Int32s, Int64s
from whyrec.rfer import rules
from whyrec.rfer.index import NO_RULE

_TEXT = pa.large_string()
LIST_SCHEMA = pa.schema(
    {
        "method": _TEXT,
        "fold": pa.int32(),
        "session": _TEXT,
        "rank": pa.int32(),
        "item": _TEXT,
        "score": pa.float32(),
        "relevant": pa.bool_(),
        "rule": _TEXT,
        "antecedent": pa.list_(_TEXT),
        "support": pa.int64(),
        "confidence": pa.float32(),
    }
)


def split_tables(split: Split) -> Iterator[tuple[str, pa.Table]]:
    """Each part with its path in a folder, less the extension."""
    for number, fold in enumerate(split.folds, 1):
        folder = f"fold-{number}/" if len(split.folds) > 1 else ""
        yield f"{folder}train", _rows(fold, np.flatnonzero(fold.is_training), with_users=True)
        yield f"{folder}histories", _histories(fold)
        relevant = pa.array(fold.hidden.found_in(fold.relevant))
        yield f"{folder}hidden", _rows(fold, fold.hidden_rows.values).append_column("relevant", relevant)


def _histories(fold: Fold) -> pa.Table:
    """Earlier orders go under the session that is tested, as a list for them must."""
    table = _rows(fold, fold.history_rows.values)
    if not isinstance(fold.settings, NextOrderSettings):
        return table
    tested = fold.log.session.ids.take(fold.users[fold.history_rows.owners])
    return table.append_column("earlier", table["session"]).set_column(0, "session", tested)


def _rows(fold: Fold, rows: Int32s | Int64s, with_users: bool = False) -> pa.Table:
    log = fold.log
    columns = {
        "session": log.session.ids.take(log.session.codes[rows]),
        "item": log.item.ids.take(log.item.codes[rows]),
    }
    if with_users and log.user is not None:
        columns["user"] = log.user.decode().take(rows)
    if log.event is not None:
        columns["event"] = log.event.decode().take(rows)
    if log.time is not None:
        columns["time"] = pa.array(log.time[rows], pa.timestamp("us", "UTC"))
    if log.rating is not None:
        columns["rating"] = pa.array(log.rating[rows], from_pandas=True)
    return pa.table(columns)


def list_rows(method: str, fold_number: int, fold: Fold, answer: FoldLists) -> pa.Table:
    """Each recommendation with its relevance and the rule that contributes most."""
    lists, log = answer.lists, fold.log
    count, ids = len(lists.values), log.item.ids.take(pa.array(lists.values, mask=lists.values >= len(log.item.ids)))
    columns = {
        "method": pa.repeat(method, count),
        "fold": pa.repeat(fold_number, count),
        "session": log.session.ids.take(fold.users[lists.owners]),
        "rank": lists.places + 1,
        "item": ids if answer.ids is None else answer.ids.dictionary_decode(),
        "score": answer.scores,
        "relevant": lists.found_in(fold.relevant),
    }
    if answer.rules and answer.rules.causes is not None:
        by_rule = answer.rules.causes != NO_RULE
        facts = rules.describe(answer.rules.index, answer.rules.causes[by_rule])
        of_rules = {
            "rule": rules.rule_ids(facts.ids),
            "antecedent": rules.antecedent_lists(facts.antecedents, pa.array(answer.rules.index.labels, _TEXT)),
            "support": facts.supports,
            "confidence": facts.confidences.astype(np.float32),
        }
        places = pa.array(np.cumsum(by_rule) - 1, mask=~by_rule)
        columns |= {name: pc.take(column, places) for name, column in of_rules.items()}
    filled = {name: pa.nulls(count) if columns.get(name) is None else columns[name] for name in LIST_SCHEMA.names}
    return pa.table(filled).cast(LIST_SCHEMA)

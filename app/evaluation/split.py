"""What a protocol makes of a log: folds, each with its training rows and its test users."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from hashlib import sha256

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.evaluation.run import FilterEffect, SplitSummary
from whyrec.evaluation.settings import PaperSettings, ProtocolSettings, RatingsSettings, RepeatSettings
from whyrec.interactions import MISSING, Interactions
from whyrec.items import ItemDetails
from whyrec.metrics.bias import Popularity
from whyrec.metrics.ragged import Ragged
from whyrec.miners.arrays import Bools, Float32s, Int32s


@dataclass(frozen=True, eq=False)
class Fold:
    """Users and items go by their codes in `log`. A user is a session; under `next-order`, the hidden one."""

    log: Interactions
    settings: ProtocolSettings
    is_training: Bools  # beside the log's rows
    training_rows: Ragged  # each user's row numbers, one for each item
    users: Int32s  # those who are tested, ascending
    history_rows: Ragged  # beside users, oldest first; with repeats, if the protocol has them
    hidden_rows: Ragged  # beside users
    cut: int | None = None
    details: Sequence[ItemDetails] = ()  # of the items on offer, which may be more than the log has

    @property
    def item_count(self) -> int:
        """The spare last code stands for any item that the log lacks, which a list may hold all the same."""
        return len(self.log.item.ids) + 1

    def training(self) -> Interactions:
        return self.log.take(self.is_training)

    @cached_property
    def histories(self) -> Ragged:
        return self.history_rows.lookup(self.log.item.codes)

    @cached_property
    def hidden(self) -> Ragged:
        return self.hidden_rows.lookup(self.log.item.codes)

    @cached_property
    def popularity(self) -> Popularity:
        return Popularity(self.training_rows.lookup(self.log.item.codes), self.item_count)

    @property
    def has_repeats(self) -> bool:
        return isinstance(self.settings, RepeatSettings)

    @property
    def allow_seen(self) -> bool | None:
        return self.settings.allow_seen if isinstance(self.settings, RepeatSettings) else False

    @cached_property
    def is_repeat(self) -> Bools:
        """Beside the hidden items, whether the history holds them."""
        return self.hidden.found_in(self.histories)

    @cached_property
    def is_new(self) -> Bools:
        """Beside the hidden items, whether training never saw them."""
        return np.asarray(self.popularity.supports[self.hidden.values] == 0)

    def ratings(self, rows: Ragged) -> Float32s:
        assert self.log.rating is not None
        return self.log.rating[rows.values]

    @cached_property
    def relevant(self) -> Ragged:
        if not isinstance(self.settings, RatingsSettings):
            return self.hidden
        hidden, ratings = self.hidden, self.ratings(self.hidden_rows)
        if self.settings.relevant_rating is not None:
            return hidden.where(ratings >= np.float32(self.settings.relevant_rating))
        return hidden.where(ratings >= (hidden.sums(ratings) / hidden.lengths).astype(np.float32)[hidden.owners])

    @property
    def ranks_hidden_items_only(self) -> bool:
        return isinstance(self.settings, RatingsSettings) and self.settings.candidates == "test"


@dataclass(frozen=True)
class Split:
    folds: list[Fold]
    filter: FilterEffect | None = None

    @property
    def log(self) -> Interactions:
        return self.folds[0].log

    @property
    def settings(self) -> ProtocolSettings:
        return self.folds[0].settings

    def with_details(self, details: Sequence[ItemDetails]) -> "Split":
        """A protocol that drops rare items from the log takes them off offer too."""
        if details and isinstance(self.settings, PaperSettings | RatingsSettings):
            kept = set(self.log.item.ids.to_pylist())
            details = [each for each in details if each.item in kept]
        return replace(self, folds=[replace(fold, details=details) for fold in self.folds])

    def summary(self) -> SplitSummary:
        digest = sha256(self.log.digest().encode())
        for fold in self.folds:
            for part in (np.packbits(fold.is_training), *fold.history_rows, *fold.hidden_rows):
                digest.update(part.tobytes())
        hidden = sum(len(fold.hidden.values) for fold in self.folds)
        unseen = sum(int(fold.is_new.sum()) for fold in self.folds)
        repeats = sum(int(fold.is_repeat.sum()) for fold in self.folds)
        epoch = datetime.fromtimestamp(0, UTC)
        return SplitSummary(
            digest=digest.hexdigest(),
            interactions=len(self.log),
            users=len(self.log.session.ids),
            items=len(self.log.item.ids),
            folds=len(self.folds),
            training_interactions=sum(len(fold.training_rows.values) for fold in self.folds),
            test_users=sum(len(fold.users) for fold in self.folds),
            hidden_items=hidden,
            unseen_share=unseen / hidden,
            repeat_share=repeats / hidden if self.folds[0].has_repeats else None,
            cuts=[epoch + timedelta(microseconds=fold.cut) for fold in self.folds if fold.cut is not None],
        )


def codes_in(ids: pa.Array, values: pa.Array | pa.ChunkedArray | list[str], absent: int = MISSING) -> Int32s:
    """Each value's place in `ids`."""
    texts = pa.array(values, pa.large_string()) if isinstance(values, list) else values.cast(pa.large_string())
    return np.array(pc.index_in(texts, ids).fill_null(absent).to_numpy(), np.int32)

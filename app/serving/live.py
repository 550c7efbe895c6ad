"""Each served model's live counts, renewed in the background, and those that an `as_of` names.

Counts depend on the events up to a mark alone. Every replica cuts the events at the same even seconds of their arrival,
so each has the counts that the others give out. Where it has not, it works them out from the database.
"""

import hmac
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from whyrec.durations import MICROSECONDS
from whyrec.errors import InputError, Unavailable
from whyrec.model.live import NO_LIVE, LiveCounts, live_rules, rising_items
from whyrec.serving.ballots import Ballot
from whyrec.serving.model import ServedModel
from whyrec.store import recent
from whyrec.store.database import Store
from whyrec.store.snapshots import DatasetState, Snapshot

AS_OF = timedelta(minutes=11)  # ten minutes, and one for clocks that differ
_TICK = 2 * MICROSECONDS
_COMMITTING = MICROSECONDS // 4  # by then, nearly every event that arrived before a tick is stored
_MOST_KEPT = 400
_TRENDING_ARRIVALS = 86_400 * MICROSECONDS
_FEW_VOTES = 5_000  # counting them takes a few milliseconds
_WAIT_SECONDS, _GLANCE_SECONDS = 1.0, 0.1

_Question = tuple[str, str | None]  # a dataset and a goal


class AsOf(NamedTuple):
    version: int
    mark: int


@dataclass
class _Counted:
    """One model's counts."""

    basis: object
    now: LiveCounts = NO_LIVE
    source: object = None  # the votes that `now` is of
    oldest_arrival: int = 2**62  # of the votes that `now` lets trend
    earlier: dict[int, tuple[float, LiveCounts]] = field(default_factory=dict)  # by mark, with when they were put by

    def put_by(self, counts: LiveCounts) -> None:
        moment = time.monotonic()
        kept = [(mark, entry) for mark, entry in self.earlier.items() if entry[0] > moment - AS_OF.seconds]
        self.earlier = dict(kept[-_MOST_KEPT:]) | {counts.mark: (moment, counts)}
        for _, (_, older) in kept:
            if older.rules:
                older.rules.shrink()


def _basis(dataset: DatasetState) -> object:
    """When it changes, votes may have gone."""
    return dataset.name, dataset.created_revision, dataset.last_erasure, dataset.hidden


class LiveCounter:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._ballots: dict[_Question, Ballot] = {}
        self._counted: WeakKeyDictionary[ServedModel, _Counted] = WeakKeyDictionary()
        self._outdated: set[str] = set()
        self._tick = self._settled = 0
        self._first = 1
        self._counting, self._recounting = threading.Lock(), threading.Lock()
        self.token = lru_cache(256)(self._token)

    def _token(self, model: str, version: int, mark: int) -> str:
        """An `as_of`. It is signed, as counts at a mark of one's own choice would give single events away.

        The mark is masked, as it tells how many events the installation has had.
        """
        signature = self._keyed(f"{model} {version} {mark}")[:6].hex()
        return f"{version}-{self._masked(mark, signature)}-{signature}"

    def _keyed(self, text: str) -> bytes:
        return hmac.digest(self._store.redis.installation.encode(), text.encode(), "sha256")

    def _masked(self, mark: int, signature: str) -> int:
        """Masking twice gives the mark back."""
        return mark ^ int.from_bytes(self._keyed(signature)[:7])

    def read_token(self, model: str, token: str) -> AsOf:
        version, masked, signature = token.split("-")
        as_of = AsOf(int(version), self._masked(int(masked), signature))
        if not hmac.compare_digest(token, self._token(model, *as_of)):
            raise InputError(f"as_of: no answer of the model {model!r} gave this value.")
        return as_of

    def outdate(self, dataset: str) -> None:
        """This process has just stored events."""
        self._outdated.add(dataset)

    def follow(self, snapshot: Snapshot, models: Collection[ServedModel]) -> None:
        """The background's turn. Between ticks it only takes up new models and erasures."""
        tick = (time.time_ns() // 1000 - _COMMITTING) // _TICK * _TICK
        states = {model: snapshot.datasets[model.dataset] for model in models if model.dataset in snapshot.datasets}
        if tick == self._tick and all(self._current(model, state) for model, state in states.items()):
            return
        with self._store.holding(self._counting):
            asked = {_question(model): state for model, state in states.items()}
            self._ballots = {question: self._ballots[question] for question in asked.keys() & self._ballots}
            self._settle()
            for question, state in asked.items():
                # An event from a clock that is far ahead must not hold up those behind it.
                self._read(question, state, self._settled, late=range(tick, tick + 3 * _TICK))
            for model, state in states.items():
                self._count(model, state)
            self._tick = tick

    def at_hand(self, model: ServedModel, snapshot: Snapshot, mark: int | None, trending: int) -> LiveCounts | None:
        """`counts`, if that needs no waiting."""
        if (dataset := snapshot.datasets.get(model.dataset)) is None:
            return NO_LIVE
        counted = self._counted.get(model)
        if counted is None or counted.basis != _basis(dataset):
            return None
        if mark is None:
            return None if trending and self._is_quickly_renewed(model) else counted.now
        return counted.now if mark == counted.now.mark else counted.earlier.get(mark, (0, None))[1]

    def counts(
        self, model: ServedModel, snapshot: Snapshot, mark: int | None = None, trending: int = 0, ever: bool = False
    ) -> LiveCounts:
        """Those at a mark, or else the latest.

        The latest stand in while the database is away, and for an old mark that does not hold for `ever`.
        """
        if (found := self.at_hand(model, snapshot, mark, trending)) is not None:
            return found
        dataset = snapshot.datasets[model.dataset]
        current = self._current(model, dataset)
        if current is None or mark is None or mark > current.now.mark:
            with suppress(Unavailable), self._briefly(self._counting):
                self._catch_up(model, dataset, mark if current else None)
        counted = self._counted.get(model)
        if counted is None or counted.basis != _basis(dataset):  # Later requests need not wait as well.
            counted = self._counted[model] = _Counted(_basis(dataset))
        if mark is not None and mark < counted.now.mark:
            with suppress(Unavailable), self._briefly(self._recounting, 10 * _WAIT_SECONDS):
                return self.at_hand(model, snapshot, mark, 0) or self._recount(model, dataset, counted, mark, ever)
        return counted.now

    @contextmanager
    def _briefly(self, lock: threading.Lock, seconds: float = _WAIT_SECONDS) -> Iterator[None]:
        """The holder may be waiting for a silent database, so whoever waits for the lock tries the database too."""
        deadline = time.monotonic() + seconds
        while not lock.acquire(timeout=0 if self._store.away else _GLANCE_SECONDS):
            if time.monotonic() > deadline:
                raise Unavailable("Live events are being counted.")
            with self._store.briefly():
                recent.last_number(self._store)
        try:
            with self._store.briefly():
                yield
        finally:
            lock.release()

    def _catch_up(self, model: ServedModel, dataset: DatasetState, mark: int | None) -> None:
        """To a mark that another replica has reached, or else to the present."""
        if mark is None:
            self._outdated.discard(dataset.name)
            self._settle()
        self._read(_question(model), dataset, self._settled if mark is None else mark)
        self._count(model, dataset)

    def _current(self, model: ServedModel, dataset: DatasetState) -> _Counted | None:
        counted = self._counted.get(model)
        return counted if counted and counted.basis == _basis(dataset) and counted.source is not None else None

    def _is_quickly_renewed(self, model: ServedModel) -> bool:
        """Whoever tries `trending` on a quiet installation sees their events at once."""
        ballot = self._ballots.get(_question(model))
        is_small = ballot is not None and len(ballot.held.numbers) < _FEW_VOTES
        return is_small and model.dataset in self._outdated and not self._store.away

    def _settle(self) -> None:
        self._first, self._settled = recent.settled(self._store, self._settled)

    def _read(self, question: _Question, dataset: DatasetState, last: int, late: range = range(0)) -> None:
        ballot = self._ballots.get(question)
        if ballot is None or _basis(ballot.dataset) != _basis(dataset):
            ballot = Ballot.rebuilt(self._store, dataset, question[1], self._first, last)
        self._ballots[question] = ballot.advanced(self._store, last, late).since(self._first)

    def _count(self, model: ServedModel, dataset: DatasetState) -> None:
        ballot, counted = self._ballots[_question(model)], self._current(model, dataset)
        since = time.time_ns() // 1000 - _TRENDING_ARRIVALS
        if (
            counted
            and counted.source is ballot.held
            and counted.now.mark == ballot.mark
            and counted.oldest_arrival > since
        ):
            return
        counts = _counts_of(model, ballot, since)
        if counted:
            counted.put_by(counted.now)
        counted = counted or _Counted(_basis(dataset))
        arrivals = ballot.held.arrivals
        counted.now, counted.source = counts, ballot.held
        counted.oldest_arrival = int(arrivals[arrivals > since].min(initial=2**62))
        self._counted[model] = counted

    def _recount(
        self, model: ServedModel, dataset: DatasetState, counted: _Counted, mark: int, ever: bool
    ) -> LiveCounts:
        moment = time.time_ns() // 1000
        outdated_at = recent.next_arrival(self._store, dataset.name, mark) or moment
        if not ever and outdated_at < moment - AS_OF.seconds * MICROSECONDS:
            return counted.now
        ballot = Ballot.rebuilt(self._store, dataset, model.index.reading.goal, self._first, mark)
        counts = _counts_of(model, ballot, outdated_at - _TRENDING_ARRIVALS)._replace(mark=mark)
        if not ever:
            counted.put_by(counts)
        return counts


def _question(model: ServedModel) -> _Question:
    return model.dataset, model.index.reading.goal


def _counts_of(model: ServedModel, ballot: Ballot, trending_since: int) -> LiveCounts:
    columns, fewest = ballot.counted, model.stored.settings["min_antecedent_support"]
    if not len(columns.numbers):
        return LiveCounts(mark=ballot.mark)
    trained = int(np.searchsorted(columns.numbers, model.stored.data_revision.last_event, "right"))
    rules = live_rules(model.index, model.inventory, columns.votes, columns.ids.tolist(), fewest, trained)
    lately = columns.take(columns.arrivals > trending_since)
    return LiveCounts(
        rules, rising_items(model.index, model.inventory, lately.votes, lately.ids.tolist(), fewest), ballot.mark
    )

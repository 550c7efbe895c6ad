"""Receipts: all that is needed to explain an answer later, written in batches off the request path."""

import threading
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import orjson

from app.errors import Gone
from app.serving.listing import Listing
from app.serving.model import ServedModel
from app.serving.requests import ListOptions, RecommendRequest
from app.store import receipts
from app.store.blocks import Block
from app.store.database import Store

_FORMAT = 1
_MOST_WAITING = 200_000
_PER_BATCH = 5_000
_OPTIONS = frozenset(ListOptions.model_fields) - {"model", "version"}


class Contents(NamedTuple):
    options: ListOptions
    history: list[str]
    ranking: list[int]  # item codes, from the first place on; NO_ITEM past the end of a short list
    trending: list[str]
    cut: int
    dataset: str
    stock_revision: int
    moment: float  # for which availability was worked out
    blocks: list[Block]  # those that touch the history


def read_contents(body: bytes) -> Contents:
    version, *fields = orjson.loads(body)
    if version != _FORMAT:
        raise Gone("This receipt was written by another release.")
    options, *middle, blocks = fields
    return Contents._make([ListOptions(**options), *middle, [Block(**block) for block in blocks]])


class ReceiptWriter:
    def __init__(self, store: Store) -> None:
        self._store = store
        # Through a long outage the oldest are dropped, so that memory stays bounded.
        self._waiting: deque[receipts.Receipt] = deque(maxlen=_MOST_WAITING)
        self._batch: list[receipts.Receipt] = []
        self._writing = threading.Lock()

    def issue(self, model: ServedModel, request: RecommendRequest, history: Sequence[str], listing: Listing) -> str:
        """Returns the receipt's id."""
        options = {name: getattr(request, name) for name in request.model_fields_set & _OPTIONS}
        blocks = [block.model_dump() for block in model.blocks_touching(history)] if model.blocks else ()
        listed = listing.ranking.items[0].tolist(), listing.trending, listing.cut
        stock = model.dataset, model.stock.revision, model.now
        body = orjson.dumps((_FORMAT, options, history, *listed, *stock, blocks))
        receipt = receipts.Receipt(receipts.new_id(), model.name, model.version, request.user, body)
        self._waiting.append(receipt)
        return receipt.id

    def flush(self) -> None:
        """Write those issued so far. A batch that fails is kept for the next call."""
        with self._writing:
            left = len(self._waiting)
            while self._batch or left:
                if not self._batch:
                    self._batch = [self._waiting.popleft() for _ in range(min(left, _PER_BATCH))]
                    left -= len(self._batch)
                receipts.add(self._store, self._batch)
                self._batch = []

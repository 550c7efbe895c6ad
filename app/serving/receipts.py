"""Receipts: all that is needed to explain an answer later, written in batches off the request path."""

import threading
from collections import deque
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import orjson
from pydantic_core import to_json

from whyrec.errors import Gone
from whyrec.serving.listing import Listing
from whyrec.serving.model import ServedModel
from whyrec.serving.requests import ListOptions, RecommendRequest
from whyrec.store import receipts
from whyrec.store.blocks import Block
from whyrec.store.database import Store

_FORMAT = 1
_MOST_WAITING = 100_000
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
        self._issued: deque[tuple[str, ServedModel, RecommendRequest, Sequence[str], Listing]] = deque(
            maxlen=_MOST_WAITING
        )
        self._rows: deque[receipts.Receipt] = deque(maxlen=_MOST_WAITING)
        self._writing = threading.Lock()

    def issue(self, model: ServedModel, request: RecommendRequest, history: Sequence[str], listing: Listing) -> str:
        """Returns the receipt's id."""
        receipt_id = receipts.new_id()
        self._issued.append((receipt_id, model, request, history, listing))
        return receipt_id

    def flush(self) -> None:
        """Write those issued so far. What fails is kept for the next call."""
        with self._writing:
            self._rows.extend(_row(*self._issued.popleft()) for _ in range(len(self._issued)))
            while batch := list(islice(self._rows, _PER_BATCH)):
                receipts.add(self._store, batch)
                for _ in batch:
                    self._rows.popleft()


def _row(
    receipt_id: str, model: ServedModel, request: RecommendRequest, history: Sequence[str], listing: Listing
) -> receipts.Receipt:
    options = {name: getattr(request, name) for name in request.model_fields_set & _OPTIONS}
    blocks = [block.model_dump() for block in model.blocks_touching(history)] if model.blocks else ()
    listed = listing.ranking.items[0].tolist(), listing.trending, listing.cut
    stock = model.dataset, model.stock.revision, model.now
    # Many may wait, and each result of orjson holds on to a page of memory.
    body = to_json((_FORMAT, options, history, *listed, *stock, blocks))
    return receipts.Receipt(receipt_id, model.name, model.version, request.user, body)

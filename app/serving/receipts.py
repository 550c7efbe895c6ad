"""Receipts: all that is needed to explain an answer later, written in batches off the request path."""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import orjson
from pydantic_core import to_json

from whyrec.errors import Gone, NotFound
from whyrec.items import ItemDetails
from whyrec.miners.blend.attributes.expansion import WINDOW
from whyrec.miners.catalog import NO_ITEM
from whyrec.model.answers import Filter, Verdict
from whyrec.model.blocks import Blocks, RuleBlock
from whyrec.model.candidates import Candidates
from whyrec.model.explanation import Inquiry
from whyrec.model.filters import Hindsight, ItemFilter, among_bought
from whyrec.model.history import History
from whyrec.model.live import LiveCounts, LiveReason
from whyrec.model.requests import MAX_OFFSET, ListRequest
from whyrec.model.slots import Slot
from whyrec.rfer.attributes.kin import Kin
from whyrec.serving.model import ServedModel
from whyrec.serving.requests import RecommendRequest
from whyrec.store import items, receipt_ids, receipts
from whyrec.store.database import Store

_FORMAT = 2
_MOST_WAITING = 100_000
_PER_BATCH = 5_000
_WRITTEN_WITHIN_SECONDS = 2.0
_RETRY_SECONDS = 0.05
_MOST_ROUNDS = 10
# The history holds the items and the user's past, and the others do not bear on an explanation.
_OPTIONS = frozenset(ListRequest.model_fields) - {"items", "user", "fields", "wording"}


class Contents(NamedTuple):
    request: ListRequest
    history: History
    slots: list[Slot]  # from rank 1 to the end of the page; of its terms, each keeps the largest
    dataset: str
    stock_revision: int
    moment: float  # for which availability was worked out
    blocks: list[RuleBlock]  # those that touch the history
    mark: int  # of the live counts
    values: dict[str, list[int]]  # the attribute values that its items had, by the version's codes

    @property
    def listed(self) -> list[str]:
        """The items of the page that was given."""
        return [slot.item for slot in self.slots[self.request.offset :]]


def read_contents(body: bytes, model: ServedModel) -> Contents:
    """`model` is the receipt's version."""
    version, options, *fields = orjson.loads(body)
    if version == 1:
        return _read_format_1(model, options, *fields)
    if version != _FORMAT:
        raise Gone("This receipt was written by a later release.")
    history, slots, *stock, blocks, mark, values = fields
    listed = [Slot(*slot[:-1], live=slot[-1] and LiveReason(**slot[-1])) for slot in slots]  # type: ignore[misc]
    blocked = [RuleBlock(*block) for block in blocks]
    return Contents._make([ListRequest(**options), History(*history), listed, *stock, blocked, mark, values])


def _read_format_1(
    model: ServedModel, options: dict[str, Any], history: list[str], codes: list[int], trending: list[str], *rest: Any
) -> Contents:
    """It holds item codes and no scores, so the listed items are scored again."""
    cut, *stock, blocks = rest
    # Its `fill` had no say over default rules.
    fill = options.get("fill", True) or model.strategy.default_rules != "off"
    request = ListRequest(**{"allow_seen": False} | options | {"fill": fill})
    blocked = [RuleBlock(*(block[name] for name in RuleBlock._fields)) for block in blocks]
    ranked = [model.index.vocabulary[code] for code in codes if code >= 0]
    among = request.model_copy(update={"only": ranked, "trending": 0})
    item_filter = ItemFilter(model.inventory, among, Hindsight(0.0, dict.fromkeys(ranked)))
    scored = Candidates(model.under(blocked), among, History(history), item_filter).slots(len(ranked) or 1)
    slots = [*scored[:cut], *(Slot(item, 0.0, "trending") for item in trending), *scored[cut:]]
    return Contents._make([request, History(history), slots[: request.offset + request.n], *stock, blocked, 0, {}])


class _Issued(NamedTuple):
    id: str
    model: ServedModel
    request: RecommendRequest
    history: History
    slots: Sequence[Slot]
    stock_revision: int
    moment: float
    blocks: Blocks
    mark: int

    def row(self) -> receipts.Receipt:
        request, model, history = self.request, self.model, self.history.plain()
        options = {name: getattr(request, name) for name in request.model_fields_set & _OPTIONS}
        slots = [
            (one.item, one.score, one.source, one.terms[:1], one.boosts, one.by_anchor, one.live) for one in self.slots
        ]
        stock, blocks = (model.dataset, self.stock_revision, self.moment), self.blocks.touching(history.items)
        # Many may wait, and each result of orjson holds on to a page of memory.
        body = to_json((_FORMAT, options, history, slots, *stock, blocks, self.mark, self._values(history)))
        listed = orjson.dumps([slot.item for slot in self.slots[request.offset :]]).decode()
        return receipts.Receipt(
            self.id, model.name, model.version, request.user, body, request.session, listed, request.placement
        )

    def _values(self, history: History) -> dict[str, list[int]]:
        """Of the items that attribute rules led from and to."""
        if (kin := self.model.kin) is None:
            return {}
        names = [*islice(dict.fromkeys(reversed(history.items)), WINDOW), *(slot.item for slot in self.slots)]
        codes = self.model.inventory.codes
        return dict(zip(names, kin.values_of(codes.get(item, NO_ITEM) for item in names), strict=True))


class ReceiptBook:
    def __init__(self, store: Store) -> None:
        self._store = store
        # Through a long outage the oldest are dropped, so that memory stays bounded.
        self._issued: deque[_Issued] = deque(maxlen=_MOST_WAITING)
        self._rows: deque[receipts.Receipt] = deque(maxlen=_MOST_WAITING)
        self._sealing, self._writing = threading.Lock(), threading.Lock()

    def issue(
        self,
        model: ServedModel,
        request: RecommendRequest,
        history: History,
        slots: Sequence[Slot],
        stock_revision: int,
        mark: int,
    ) -> str:
        """Returns the receipt's id. `stock_revision` is from before the list was made."""
        receipt_id = receipt_ids.new_id()
        self._issued.append(
            _Issued(receipt_id, model, request, history, slots, stock_revision, model.inventory.now, model.blocks, mark)
        )
        return receipt_id

    def seal(self) -> None:
        """Make rows of those issued so far. Call it before items change, as a row holds their attribute values."""
        with self._sealing:
            self._rows.extend([self._issued.popleft().row() for _ in range(len(self._issued))])

    def flush(self) -> None:
        """Write those issued so far. What fails is kept for the next call."""
        with self._store.holding(self._writing):
            self.seal()
            while batch := list(islice(self._rows, _PER_BATCH)):
                receipts.add(self._store, batch)
                for _ in batch:
                    self._rows.popleft()

    def get(self, receipt_id: str) -> receipts.Receipt:
        """A receipt of the last moments may still be on its way from another process."""
        self.flush()
        while True:
            try:
                return receipts.get(self._store, receipt_id)
            except NotFound:
                if abs(time.time() - receipt_ids.made_at(receipt_id)) > _WRITTEN_WITHIN_SECONDS:
                    raise
                time.sleep(_RETRY_SECONDS)

    def explain(self, contents: Contents, today: ServedModel, item: str, counts: Callable[[], LiveCounts]) -> Verdict:
        """`today` is the receipt's version, with today's details and blocks. `counts` gives those at its mark."""
        contents = contents._replace(request=among_bought(contents.request, contents.history))
        model = today.under(contents.blocks)
        if any(slot.item == item for slot in contents.slots):
            model.kin = model.kin and _kin_at_the_time(model.kin, model.inventory.codes, contents, item)
            return Inquiry(model, contents.request, contents.history, item).verdict(contents.slots)
        if today.dataset == contents.dataset:
            changed = [row.item for row in items.changed(self._store, contents.dataset, contents.stock_revision)]
        else:
            changed = today.inventory.vocabulary
        rising = [slot.item for slot in contents.slots if slot.source == "trending"]
        live = LiveCounts(counts().rules if contents.mark else None, rising)
        hindsight = _hindsight(model, contents, changed, live)
        return Inquiry(model, contents.request, contents.history, item, live, hindsight).verdict(contents.slots)


def _kin_at_the_time(kin: Kin, codes: Mapping[str, int], contents: Contents, item: str) -> Kin:
    """For a listed item, so that its attribute rules add what they did, though it has sold out or changed brand."""
    bearing = [one for one in (item, *contents.history.items) if one in contents.values and one in codes]
    return kin.as_it_was({codes[one]: (ItemDetails(one), contents.values[one]) for one in bearing})


def _hindsight(model: ServedModel, contents: Contents, changed: Sequence[str], live: LiveCounts) -> Hindsight:
    """Item details keep no past. For those that have changed since, the list itself shows what held at the time.

    An item that would come within the list, and is not in it, was left out: by the filter that stops it today if one
    does, and else as unavailable. All others are taken to have been eligible.
    """
    request, listed = contents.request, {slot.item for slot in contents.slots}
    stopped: dict[str, Filter | None] = dict.fromkeys(changed)
    hindsight, length = Hindsight(contents.moment, stopped), request.offset + request.n
    ranked = {slot.item for slot in contents.slots if slot.source not in ("pinned", "trending")}
    for _ in range(_MOST_ROUNDS if changed else 0):
        candidates = Candidates(model, request, contents.history, ItemFilter(model.inventory, request, hindsight), live)
        found = [slot.item for slot in candidates.slots(length + min(len(changed), MAX_OFFSET))]
        if len(listed) == length:
            found = found[: max([length, *(rank for rank, item in enumerate(found) if item in ranked)])]
        passed_over = [item for item in found if item in stopped and item not in listed]
        if not passed_over:
            break
        for item, stops in zip(passed_over, ItemFilter(model.inventory, request).stops(passed_over), strict=True):
            stopped[item] = next((stop for stop in stops if stop in ("categories", "where")), "available")
    return hindsight

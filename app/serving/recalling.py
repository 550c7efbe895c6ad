"""A model as it was when it gave the answer on a receipt."""

import time
from dataclasses import replace
from math import inf

from whyrec.errors import NotFound
from whyrec.miners.catalog import NO_ITEM
from whyrec.rfer.retrieval import Histories
from whyrec.serving.model import ServedModel
from whyrec.serving.receipts import Contents, read_contents
from whyrec.serving.replica import Replica
from whyrec.serving.stock import Stock
from whyrec.store import items, receipts

_WRITTEN_WITHIN_SECONDS = 2.0
_RETRY_SECONDS = 0.05


def recall(replica: Replica, receipt_id: str) -> tuple[ServedModel, Contents]:
    """Item details keep no past. For those that have changed since, the list itself shows what held at the time."""
    receipt = _written(replica, receipt_id)
    contents = read_contents(receipt.body)
    replica.refresh()
    today = replica.model(receipt.model, receipt.version)
    changed = [row.item for row in items.changed(replica.store, contents.dataset, contents.stock_revision)]
    stock = today.stock
    if today.dataset != contents.dataset:
        stock, changed = Stock(titles=stock.titles), today.index.vocabulary

    def model_with(stock: Stock) -> ServedModel:
        return ServedModel(today.loaded, contents.dataset, stock, contents.blocks, contents.moment, today)

    if changed:
        stock = replace(stock, ends={**stock.ends, **dict.fromkeys(changed, inf)})
    if changed and (wanted := contents.options.categories):
        stock = replace(stock, categories={**stock.categories, **dict.fromkeys(changed, wanted)})
    model = model_with(stock)
    passed_over = _passed_over(model, contents) if changed else []
    if not passed_over:
        return model, contents

    # An item that was passed over, and is in none of the categories today, is taken to have been left out by them.
    elsewhere = {item for item in passed_over if today.item_filter(contents.options)(item) == "categories"}
    ends = {**stock.ends, **{item: -inf for item in passed_over if item not in elsewhere}}
    categories = {**stock.categories, **dict.fromkeys(elsewhere, ())} if elsewhere else stock.categories
    return model_with(replace(stock, ends=ends, categories=categories)), contents


def _passed_over(model: ServedModel, contents: Contents) -> list[str]:
    """The items that this model would rank within the receipt's list, and that are not in it."""
    index, listed = model.index, set(contents.ranking)
    retrieve = model.retriever(contents.options, contents.trending)
    ranking = retrieve(Histories.of(index, [contents.history]), len(index.vocabulary)).items[0].tolist()
    last = contents.ranking[-1]
    within = ranking[: ranking.index(last)] if last in ranking else ranking
    return [index.vocabulary[code] for code in within if code not in listed and code != NO_ITEM]


def _written(replica: Replica, receipt_id: str) -> receipts.Receipt:
    """A receipt of the last moments may still be on its way from another process."""
    replica.receipts.flush()
    while True:
        try:
            return receipts.get(replica.store, receipt_id)
        except NotFound:
            if abs(time.time() - receipts.made_at(receipt_id)) > _WRITTEN_WITHIN_SECONDS:
                raise
            time.sleep(_RETRY_SECONDS)

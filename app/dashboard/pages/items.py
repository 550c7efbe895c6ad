"""Items: finding one, and changing its title, categories, attributes and availability."""

from collections.abc import Iterator
from datetime import UTC
from itertools import islice
from typing import Annotated, Any

from fastapi import Query, Response
from pydantic import BaseModel, Field

from whyrec.api.confinement import confined
from whyrec.api.items import ItemChange
from whyrec.dashboard.access import Visit, VisitDep, page_router
from whyrec.dashboard.edits import Edit, lines_in, rows_in, text_in, text_of, value_of
from whyrec.dashboard.forms import FormDep, Submitted, state_of
from whyrec.dashboard.pages.choices import chosen, menu
from whyrec.dashboard.rendering import link
from whyrec.errors import InputError
from whyrec.items import ItemDetails
from whyrec.model.requests import Id
from whyrec.serving.model import ServedModel
from whyrec.store import items
from whyrec.store.names import Name
from whyrec.store.records import now
from whyrec.validation import validated

router = page_router("read")
writing = page_router("write")

_ROWS = 25
_ATTRIBUTE = "attribute "


class ItemSearch(BaseModel):
    model: Name | None = None
    words: str = Field("", max_length=200)
    unavailable: bool = False
    offset: int = Field(0, ge=0, lt=2**31)


@router.get("/dashboard/items")
@confined(model="model")
def list_items(visit: VisitDep) -> Response:
    search = state_of(ItemSearch, visit.request.query_params)
    model = chosen(visit, search.model)
    if model is None:
        return visit.page("untrained.html", section="items", title="Items")
    known, end = model.stock.details, search.offset + _ROWS
    matching = _matching(
        model, search.words.strip(), len(model.inventory.vocabulary) if search.unavailable else end + 1
    )
    if search.unavailable:
        matching = (item for item in matching if item in known and not _is_available(known[item]))
    found = list(islice(matching, end + 1))
    return visit.page(
        "items.html",
        search=search,
        model=model,
        models=[name for name in menu(visit) if ":" not in name],
        rows=[known.get(item) or ItemDetails(item) for item in found[search.offset : end]],
        is_available=_is_available,
        step=_ROWS,
        has_more=len(found) > end,
    )


@router.get("/dashboard/item")
@confined(model="model")
def show_item(visit: VisitDep, model: Name, item: Annotated[Id, Query()], saved: bool = False) -> Response:
    served = visit.replica.model(model)
    details = _stored(visit, served.dataset, item)
    return visit.page(
        "item.html",
        model=served,
        details=details,
        is_available=_is_available(details),
        seen=_shown(details),
        attributes=[(name, text_of(value)) for name, value in (details.attributes or {}).items()],
        saved=saved,
    )


@writing.post("/dashboard/item/save")
@confined(model="model")
def save_item(visit: VisitDep, model: Name, item: Annotated[Id, Query()], form: FormDep) -> Response:
    dataset = visit.replica.model(model).dataset
    edit = Edit(form, _typed(form), _shown(_stored(visit, dataset, item)))
    if question := edit.question(visit):
        return question
    if changes := edit.changes:
        items.merge(visit.store, dataset, [_details(item, changes)])
        visit.replica.refresh()
    return visit.go_to(link("/dashboard/item", model=model, item=item, saved="true"))


def _matching(model: ServedModel, words: str, limit: int) -> Iterator[str]:
    """The best matches, or else the most popular items. Then come those that are known only by their ids."""
    popular = (model.index.vocabulary[code] for code in model.index.fill[:limit])
    best = dict.fromkeys(model.named.search(words, limit) if words else popular)
    yield from best
    for item in (*model.inventory.vocabulary, *model.inventory.excluded):
        if item not in best and words.casefold() in item.casefold():
            yield item


def _stored(visit: Visit, dataset: str, item: str) -> ItemDetails:
    return next(iter(items.listed(visit.store, dataset, [item], 1)), ItemDetails(item))


def _is_available(details: ItemDetails) -> bool:
    return details.available is not False and not (details.available_until and details.available_until <= now())


def _shown(details: ItemDetails) -> dict[str, Any]:
    """As `_typed` would read a form that nobody has touched."""
    until = details.available_until
    return {
        "title": " ".join((details.title or "").split()) or None,
        "categories": [" ".join(category.split()) for category in details.categories or ()] or None,
        "available": details.available is not False,
        "available_until": until and f"{until.astimezone(UTC):%Y-%m-%dT%H:%M}",
    } | {_ATTRIBUTE + name: text_of(value) for name, value in (details.attributes or {}).items()}


def _typed(form: Submitted) -> dict[str, Any]:
    typed = {
        "title": text_in(form, "title") or None,
        "categories": lines_in(form, "categories") or None,
        "available": "available" in form,
        "available_until": text_in(form, "available_until") or None,
    }
    for name, value in rows_in(form, "attribute", "name", "value"):
        if value and not name:
            raise InputError(f"The attribute with the value {value!r} needs a name.")
        if value and typed.setdefault(_ATTRIBUTE + name, value) != value:
            raise InputError(f'The attribute {name!r} is there twice. Write several values as ["one", "another"].')
    return typed


def _details(item: str, changes: dict[str, Any]) -> ItemDetails:
    asked: dict[str, Any] = {"item": item}
    for name, value in changes.items():
        if name.startswith(_ATTRIBUTE):
            asked.setdefault("attributes", {})[name.removeprefix(_ATTRIBUTE)] = value and value_of(value)
        else:
            asked[name] = value
    return validated(ItemChange, asked).details()

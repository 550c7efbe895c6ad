"""The demo's shop page, which shows placements through the storefront's script."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastapi import FastAPI

    from whyrec.store.database import Store

PATH = "/shop"
_PLACEMENTS = {"home": 5, "product": 5}  # each is the ready one of its name, with this length


def prepare(store: "Store") -> str:
    """Save the page's placements. Returns its storefront key."""
    from whyrec.serving.placements import PlacementBody, save
    from whyrec.store import keys

    for name, n in _PLACEMENTS.items():
        save(store, name, PlacementBody.model_validate({"template": name, "n": n, "fields": ["price", "categories"]}))
    return keys.create(store, "shop page", [keys.STOREFRONT], placements=list(_PLACEMENTS)).key


def install(key: str, app: "FastAPI") -> None:
    from fastapi.responses import HTMLResponse
    from jinja2 import Environment

    from whyrec.cli.shop import AISLES, item_table

    source = (Path(__file__).parent / "templates" / "shop.html").read_text(encoding="utf-8")
    template = Environment(autoescape=True).from_string(source)
    items = {row["item"]: row for row in item_table().to_pylist()}

    @app.get(PATH, include_in_schema=False)
    async def shop(item: str = "", aisle: str = "") -> HTMLResponse:
        product = items.get(item)
        if aisle not in AISLES:
            aisle = product["categories"].split("|")[0] if product else next(iter(AISLES))
        shelf = [row for row in items.values() if aisle in row["categories"] and not row["colour"]]
        return HTMLResponse(template.render(key=key, product=product, aisles=AISLES, aisle=aisle, shelf=shelf))

"""How a command gets the store."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from app.store.database import Store


def opened_store() -> "Store":
    from app.config import Config
    from app.store.database import Store

    return Store.open(Config())

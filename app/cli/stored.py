"""How a command gets the store."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from whyrec.store.database import Store


def opened_store() -> "Store":
    from whyrec.config import Config
    from whyrec.store.database import Store

    return Store.open(Config())

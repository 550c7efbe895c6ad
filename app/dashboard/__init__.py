"""Pages over the same functions as the API.

Both functions import what they need when they run, as writing a report needs neither the web framework nor the store.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastapi import FastAPI

    from whyrec.store.database import Store


def install(app: "FastAPI") -> None:
    """Serve the pages at / and under /dashboard."""
    from whyrec.dashboard.access import Assets
    from whyrec.dashboard.pages import ROUTERS
    from whyrec.dashboard.rendering import STATIC

    app.mount("/dashboard/static", Assets(directory=STATIC, follow_symlink=True))
    for router in ROUTERS:
        app.include_router(router)


def sign_in_link(store: "Store", url: str, then: str = "/") -> str:
    """A link to the server at `url` that signs in once, with the admin scope, and goes on to the page `then`."""
    from whyrec.dashboard.rendering import link
    from whyrec.store import keys

    return url + link("/dashboard/enter", ticket=keys.create_ticket(store), then=None if then == "/" else then)

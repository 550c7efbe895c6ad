"""Signing in with a key or a one-time link, and out again."""

import re
from typing import Annotated

from fastapi import Form, Response
from starlette.exceptions import HTTPException

from whyrec.dashboard.access import Visit, VisitDep, page_router
from whyrec.dashboard.rendering import link
from whyrec.errors import NotFound
from whyrec.store import keys

router = page_router(None)

_OWN_PAGE = re.compile(r"/(dashboard/[\w./-]*)?(\?[!-~]*)?", re.ASCII)


@router.get("/dashboard/sign-in")
def ask_for_key(visit: VisitDep, then: str = "/", spent: bool = False) -> Response:
    return visit.page("sign_in.html", then=then, spent=spent)


@router.post("/dashboard/sign-in")
def sign_in(visit: VisitDep, key: Annotated[str, Form()], then: Annotated[str, Form()] = "/") -> Response:
    grant = visit.replica.grant_of(key.strip())
    if grant is None:
        raise HTTPException(403, "The key is unknown, or has been revoked.")
    if grant.scopes.isdisjoint({"recommend", "read"}):
        raise HTTPException(403, "This key opens no page. Use one with the scope 'recommend', 'read' or 'admin'.")
    return _signed_in(visit, key.strip(), "/dashboard" if then == "/" and "read" in grant.scopes else then)


@router.get("/dashboard/enter")
def enter(visit: VisitDep, ticket: str = "", then: str = "/") -> Response:
    if key := keys.redeem_ticket(visit.store, ticket):
        visit.replica.refresh()
        return _signed_in(visit, key, then)
    return visit.go_to(_own_page(then) if visit.scopes else link("/dashboard/sign-in", spent="true", then=then))


@router.post("/dashboard/sign-out")
def sign_out(visit: VisitDep) -> Response:
    response = visit.go_to("/dashboard/sign-in")
    response.delete_cookie(visit.cookie_name, path=visit.prefix or "/")
    return response


@router.get("/dashboard/{rest:path}")
def elsewhere(visit: VisitDep, rest: str = "") -> Response:
    if rest:
        raise NotFound("There is no page at this address.")
    return visit.go_to("/dashboard")


def _signed_in(visit: Visit, key: str, then: str) -> Response:
    response = visit.go_to(_own_page(then))
    # Lax, so that a colleague's link to a page opens it. No GET changes anything on the cookie's authority.
    is_secure = visit.origin.startswith("https")
    response.set_cookie(
        visit.cookie_name, key, path=visit.prefix or "/", httponly=True, samesite="lax", secure=is_secure
    )
    return response


def _own_page(address: str) -> str:
    return address if _OWN_PAGE.fullmatch(address) else "/"

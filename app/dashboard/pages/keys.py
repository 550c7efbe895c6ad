"""Keys: making one, whose secret is shown once, and revoking it."""

from fastapi import Response

from whyrec.api.confinement import confined
from whyrec.api.keys import KeyRequest, create_key, revoke_key
from whyrec.dashboard.access import VisitDep, page_router
from whyrec.dashboard.edits import lines_in, text_in
from whyrec.dashboard.forms import FormDep
from whyrec.dashboard.pages.placements import reached
from whyrec.errors import Conflict, InputError
from whyrec.serving.requests import Token
from whyrec.store import keys
from whyrec.validation import validated

router = page_router("admin")

_HERE = "/dashboard/keys"


@router.get(_HERE)
@confined()
def list_keys(visit: VisitDep) -> Response:
    return visit.page(
        "keys.html",
        keys=sorted(keys.listed(visit.store, visit.grant.datasets), key=lambda key: bool(key.revoked_at)),
        own=keys.id_of(visit.store, visit.key),
        datasets=[dataset.name for dataset in visit.datasets()],
        placements=[placement.name for placement in reached(visit)],
    )


@router.post(_HERE)
@confined()
def create(visit: VisitDep, form: FormDep) -> Response:
    """A name that is in use is refused, so that sending the form again makes no second key."""
    asked: dict[str, object] = {
        "name": text_in(form, "name"),
        "scopes": form.getlist("scopes"),
        "datasets": form.getlist("datasets") or None,
    }
    if form.get("kind") == keys.STOREFRONT:
        placements, origins = form.getlist("placements") or None, lines_in(form, "origins")
        asked |= {"scopes": [keys.STOREFRONT], "placements": placements, "origins": origins}
        if not origins:
            raise InputError("Name a site whose pages may use the key, such as https://shop.example.")
    if not asked["scopes"]:
        raise InputError("Tick at least one scope.")
    request = validated(KeyRequest, asked)
    if any(key.name == request.name and not key.revoked_at for key in keys.listed(visit.store, visit.grant.datasets)):
        raise Conflict(f"There is a key {request.name!r} already. Choose another name, or revoke that one first.")
    return visit.page("new_key.html", key=create_key(request, visit.replica, visit.grant))


@router.post(_HERE + "/{id}/revoke")
@confined()
def revoke(visit: VisitDep, id: Token) -> Response:
    revoke_key(id, visit.replica, visit.grant)
    return visit.go_to(_HERE)

"""Experiments: starting one from a placement's unsaved changes, reading it, and ending it with one of its arms."""

from typing import Annotated

from fastapi import Query, Response

from whyrec.api.confinement import confined
from whyrec.dashboard.access import VisitDep, page_router
from whyrec.dashboard.edits import Edit, text_in
from whyrec.dashboard.forms import FormDep, Submitted
from whyrec.dashboard.pages.placements import HERE, store_placement
from whyrec.dashboard.placement_form import LABELS, canonical, options_in
from whyrec.dashboard.rendering import link
from whyrec.errors import Conflict, InputError
from whyrec.serving.placements import PlacementOptions
from whyrec.serving.requests import VersionNumber
from whyrec.store import placements
from whyrec.store.names import Name
from whyrec.store.placements import Options, arm_options, on_top
from whyrec.workflows import experiments

router = page_router("read")
admin = page_router("admin")


@router.get(HERE + "/{name}/results")
@confined(placement="name")
def show_results(visit: VisitDep, name: Name, number: Annotated[VersionNumber | None, Query()] = None) -> Response:
    placement = placements.get(visit.store, name)
    visit.replica.flush()
    held = {one.number: one for one in placements.experiments_of(visit.store, name)}
    has_any = any(all(map(visit.grant.reaches_model, one.models)) for one in held.values())
    results = experiments.results(visit.store, name, number, visit.grant) if has_any else None
    changes = {arm["name"]: arm_options(arm) for arm in held[results.experiment].arms} if results else {}
    return visit.page("experiment.html", placement=placement, results=results, changes=changes, labels=LABELS)


@admin.post(HERE + "/{name}/start")
@confined(placement="name")
def start(visit: VisitDep, name: Name, form: FormDep) -> Response:
    placement = placements.get(visit.store, name)
    edit = Edit(form, options_in(form), canonical(placement.options))
    if placement.experiment:
        raise Conflict("An experiment is running here already. End it first. Your changes are still in the form.")
    if edit.seen != edit.stored:
        raise Conflict("Someone has saved this placement since you opened it. Reload it to see what you would test.")
    arms: list[Options] = []
    if changes := edit.changes:
        if "model" in changes:
            changes["version"] = edit.typed.get("version")
        defaults = PlacementOptions().model_dump(mode="json")
        own = {option: defaults[option] if value is None else value for option, value in changes.items()}
        arms.append({"name": "variant", "share": _share(form, "share", least=1), **own})
    if holdout := _share(form, "holdout", least=0):
        arms.append({"name": "holdout", "share": holdout, "holdout": True})
    if not arms:
        raise InputError("There is nothing to compare. Change an option, or show nothing to some people.")
    if sum(arm["share"] for arm in arms) > 0.99:
        raise InputError("Leave at least 1% of people for the placement as it is saved.")
    wanted = {"arms": [{"name": "control"}, *arms], "goal": text_in(form, "goal") or None}
    store_placement(visit, name, placement.options | wanted)
    return visit.go_to(f"{HERE}/{name}/results")


@admin.post(HERE + "/{name}/end")
@confined(placement="name")
def end(visit: VisitDep, name: Name, number: int, arm: Name) -> Response:
    """Everyone then gets this arm."""
    placement = placements.get(visit.store, name)
    kept = next((one for one in placement.arms if one["name"] == arm and not one.get("holdout")), None)
    if placement.experiment is None or placement.experiment.number != number or kept is None:
        raise Conflict(f"Experiment {number} has ended already, so nothing was changed. Reload the page.")
    store_placement(visit, name, canonical(on_top(placement.options, arm_options(kept))))
    return visit.go_to(link(f"{HERE}/{name}/results", number=number))


def _share(form: Submitted, name: str, least: int) -> float:
    percent = text_in(form, name).removesuffix("%").strip() or "0"
    if not (percent.isdecimal() and len(percent) <= 2 and int(percent) >= least):
        raise InputError(f"A share of people is a whole percentage from {least} to 99.")
    return int(percent) / 100

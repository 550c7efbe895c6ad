"""Rules: the table, its two charts, export and blocks."""

from typing import Annotated, Literal

from fastapi import Form, Query, Response

from whyrec.api.confinement import confined
from whyrec.api.rules import Format, rules_file
from whyrec.dashboard import charts
from whyrec.dashboard.access import Visit, VisitDep, page_router
from whyrec.dashboard.forms import state_of
from whyrec.dashboard.pages.choosing import Choice, chosen, menu
from whyrec.dashboard.rendering import link
from whyrec.errors import NotFound
from whyrec.model.browsing.neighbourhood import neighbourhood
from whyrec.model.browsing.pages import page, sample
from whyrec.model.browsing.query import Conditions, RuleQuery
from whyrec.serving.model import ServedModel
from whyrec.serving.requests import Id
from whyrec.store import blocks
from whyrec.store.names import Name

router = page_router("read")
admin = page_router("admin")

_ROWS = 25
_DOTS = 1_000
_NEIGHBOURS = 7


class View(RuleQuery):
    model: Choice | None = None
    conditions: Conditions = "some"


@router.get("/dashboard/rules")
@confined()
def browse(visit: VisitDep, edge: int | None = None, backwards: bool = False) -> Response:
    view = state_of(View, visit.request.query_params)
    model = chosen(visit, view.model)
    if model is None:
        return visit.page("untrained.html", section="rules", title="Rules")
    found = page(model.named, view, _ROWS, edge, backwards)
    return visit.page(
        "rules.html",
        view=view,
        model=model,
        menu=menu(visit),
        page=found,
        blocked=[model.blocks.on(number) for number in found.numbers],
        centre=view.item or next((rule.consequent for rule in found.rules), None),
    )


@router.get("/dashboard/rules/charts")
@confined()
def draw(visit: VisitDep, centre: str, total: Annotated[int, Query(ge=1, le=2**31)]) -> Response:
    """Fetched after the table, which then never waits for these passes."""
    view, model = _viewed(visit)
    named = model.named
    around = neighbourhood(named, centre, view, _NEIGHBOURS)
    return visit.page(
        "rule_charts.html",
        centre=named.name(centre),
        graph=charts.graph(
            around, named.name, lambda item: link(f"{visit.prefix}/dashboard/rules", view, item=item, search=None)
        ),
        cloud=charts.cloud(sample(named, view, total, _DOTS), named.name),
        total=total,
    )


@router.get("/dashboard/rules/export")
@confined()
def export(visit: VisitDep, format: Format = "csv") -> Response:
    view, model = _viewed(visit)
    return rules_file(model, view, format)


@admin.get("/dashboard/rules/block")
@confined()
def ask_to_block(
    visit: VisitDep, model: Choice, consequent: Id, antecedent: Annotated[list[Id] | None, Query()] = None
) -> Response:
    return visit.page("block.html", model=chosen(visit, model), antecedent=antecedent or [], consequent=consequent)


@admin.post("/dashboard/models/{name}/blocks")
@confined(model="name")
def block(
    visit: VisitDep,
    name: Name,
    consequent: Id,
    kind: Annotated[Literal["rule", "pair"], Form()] = "rule",
    antecedent: Annotated[list[Id] | None, Query()] = None,
    note: Annotated[str, Form()] = "",
) -> Response:
    blocks.add(visit.store, name, kind, antecedent or [], consequent, note)
    return visit.show_change()


@admin.post("/dashboard/models/{name}/blocks/{id}/remove")
@confined(model="name")
def unblock(visit: VisitDep, name: Name, id: str) -> Response:
    blocks.remove(visit.store, name, id)
    return visit.show_change()


def _viewed(visit: Visit) -> tuple[View, ServedModel]:
    view = state_of(View, visit.request.query_params)
    if model := chosen(visit, view.model):
        return view, model
    raise NotFound("No model has been trained yet.")

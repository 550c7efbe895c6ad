"""Erasure: what is held about a user or a session, the person's word, and the job's progress.

The id travels only in the bodies of requests, so that neither a browser's history nor a log keeps it.
"""

from typing import Annotated, NamedTuple

from fastapi import Form, Query, Response
from pydantic import AwareDatetime, BaseModel

from whyrec.api.confinement import confined
from whyrec.api.erasures import ErasureRequest, erase_user
from whyrec.dashboard.access import Visit, VisitDep, page_router
from whyrec.dashboard.edits import text_in
from whyrec.dashboard.forms import FormDep, state_of
from whyrec.errors import InputError
from whyrec.model.requests import Id
from whyrec.serving.users import Visitor
from whyrec.store import erasures, items, jobs, workers
from whyrec.store.erasures import Erasure, Subject
from whyrec.store.records import now

router = page_router("admin")

_HERE = "/dashboard/erasures"
_ROWS = 25
_LATEST = 3


class ErasureForm(BaseModel):
    subject: Subject = "user"
    id: Id


class Holding(NamedTuple):
    dataset: str
    interactions: int
    latest: list[str]


@router.get(_HERE)
@confined()
def list_erasures(visit: VisitDep, offset: Annotated[int, Query(ge=0, lt=2**31)] = 0) -> Response:
    found = jobs.recent(visit.store, kind="erase", limit=_ROWS + 1, offset=offset, grant=visit.grant)
    return visit.page(
        "erasures.html",
        jobs=found[:_ROWS],
        offset=offset,
        step=_ROWS,
        has_more=len(found) > _ROWS,
        has_worker=bool(workers.alive(visit.store)),
    )


@router.post(_HERE + "/look-up")
@confined()
def look_up(visit: VisitDep, form: FormDep) -> Response:
    if not text_in(form, "id"):
        raise InputError("Give the id of a user or of a session.")
    person = state_of(ErasureForm, form)
    person.id = person.id.strip()
    visit.replica.refresh()
    reached = filter(visit.grant.reaches_dataset, visit.replica.snapshot.datasets)
    held = [holding for name in reached if (holding := _holding(visit, name, person))]
    earlier = _earlier(visit, person)
    return visit.page("erasure_question.html", person=person, held=held, earlier=earlier, shown_at=now())


@router.post(_HERE)
@confined()
def erase(visit: VisitDep, form: FormDep, shown_at: Annotated[AwareDatetime, Form()]) -> Response:
    """An erasure that began after the question was shown is the answer to it."""
    person = state_of(ErasureForm, form)
    earlier = _earlier(visit, person)
    if earlier is None or earlier.created_at < shown_at:
        erase_user(ErasureRequest.model_validate({person.subject: person.id}), visit.replica, visit.grant)
    return visit.go_to(_HERE)


def _earlier(visit: Visit, person: ErasureForm) -> Erasure | None:
    """The last erasure that did what this key's would."""
    dataset = visit.grant.default_dataset if visit.grant.is_bound else None
    return erasures.latest(visit.store, person.id, person.subject, dataset)


def _holding(visit: Visit, dataset: str, person: ErasureForm) -> Holding | None:
    visitor = Visitor(person.id) if person.subject == "user" else Visitor(None, person.id)
    history = list(visit.replica.pasts(dataset, [visitor])[0].history.items)
    latest = list(dict.fromkeys(reversed(history)))[:_LATEST]
    titles = items.titles(visit.store, dataset, latest)
    return Holding(dataset, len(history), [titles.get(item, item) for item in latest]) if history else None

"""Schedules: trainings at fixed times."""

import re
from typing import Any

from fastapi import Response

from whyrec.api.confinement import confined
from whyrec.dashboard.access import Visit, VisitDep, page_router
from whyrec.dashboard.edits import Edit, stamp, text_in
from whyrec.dashboard.forms import FormDep, Submitted
from whyrec.errors import Conflict, InputError, NotFound
from whyrec.jobs import ownership, queue
from whyrec.store import jobs, schedules, workers
from whyrec.store.names import Name, check_name
from whyrec.store.schedules import Schedule
from whyrec.validation import validated
from whyrec.workflows.evaluations import EvaluateRequest
from whyrec.workflows.trainings import TrainRequest

router = page_router("admin")

_HERE = "/dashboard/schedules"
_WEEKDAYS = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
_DAYS = {"*": "Every day"} | {str(number): f"Every {day}" for number, day in enumerate(_WEEKDAYS)}
_AT_A_TIME = re.compile(r"([0-5]?[0-9]) ([01]?[0-9]|2[0-3]) \* \* ([0-6*])")


@router.get(_HERE)
@confined()
def list_schedules(visit: VisitDep, edit: Name | None = None) -> Response:
    listed = {schedule.name: schedule for schedule in schedules.listed(visit.store, visit.grant)}
    edited = listed.get(edit or "")
    return visit.page(
        "schedules.html",
        schedules=[(one, _last_job(visit, one), _stamp(one)) for one in listed.values()],
        edited=edited,
        seen=_shown(edited),
        days=_DAYS,
        timetable=_timetable,
        models=[model.name for model in visit.models()],
        has_worker=bool(workers.alive(visit.store)),
    )


@router.post(_HERE)
@confined()
def save(visit: VisitDep, form: FormDep) -> Response:
    """The rest of a schedule's request, such as a method's settings, stays as it is."""
    name = check_name(text_in(form, "name"))
    stored = _find(visit, name)
    edit = Edit(form, {"when": _cron(form), "model": text_in(form, "model") or None}, _shown(stored))
    if stored is None and "existing" in form:
        raise Conflict(f"The schedule {name!r} has been deleted since you opened this page.")
    if stored and "existing" not in form and edit.changes:
        raise Conflict(f"There is a schedule {name!r} already. Edit that one, or choose another name.")
    if question := edit.question(visit):
        return question
    if edit.changes:
        kind, request = (stored.kind, dict(stored.request)) if stored else ("train", {})
        if "model" in edit.changes:
            request.pop("dataset", None)  # it was named for the other model
            request["model"] = edit.changes["model"]
        job = validated(TrainRequest, request) if kind == "train" else validated(EvaluateRequest, request)
        queue.set_schedule(
            visit.store, name, edit.result["when"], kind, ownership.within(visit.store, visit.grant, job)
        )
    return visit.go_to(_HERE)


@router.post(_HERE + "/{name}/delete")
@confined()
def delete(visit: VisitDep, name: Name, seen: str = "") -> Response:
    if stored := _find(visit, name):
        if _stamp(stored) != seen:
            raise Conflict(f"The schedule {name!r} has changed since you opened this page. Reload it to see how.")
        schedules.remove(visit.store, name)
    return visit.go_to(_HERE)


def _find(visit: Visit, name: str) -> Schedule | None:
    schedules.check_reach(visit.store, name, visit.grant)
    return next((schedule for schedule in schedules.listed(visit.store, visit.grant) if schedule.name == name), None)


def _last_job(visit: Visit, schedule: Schedule) -> jobs.Job | None:
    try:
        return jobs.get(visit.store, schedule.last_job) if schedule.last_job else None
    except NotFound:
        return None


def _stamp(schedule: Schedule) -> str:
    return stamp([schedule.cron, schedule.kind, schedule.request])


def _shown(schedule: Schedule | None) -> dict[str, Any]:
    if schedule is None:
        return {}
    model = TrainRequest.model_construct(**schedule.request).model if schedule.kind == "train" else None
    return {"when": schedule.cron, "model": model}


def _timetable(cron: str) -> tuple[str, str] | None:
    """The day and the time, for a schedule that has just one of each."""
    match = _AT_A_TIME.fullmatch(cron)
    return (match[3], f"{match[2]:0>2}:{match[1]:0>2}") if match else None


def _cron(form: Submitted) -> str:
    day, time = text_in(form, "day"), re.fullmatch(r"([0-9]{2}):([0-9]{2})", text_in(form, "time"))
    if day not in _DAYS:
        return text_in(form, "cron")[:200]
    if time is None:
        raise InputError("Give a time of day, such as 03:30.")
    return f"{int(time[2])} {int(time[1])} * * {day}"

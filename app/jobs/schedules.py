"""Jobs that recur on a cron timetable, in UTC."""

from datetime import datetime

from croniter import CroniterError, croniter

from whyrec.errors import InputError
from whyrec.store import schedules
from whyrec.store.database import Store
from whyrec.store.records import now


def next_run(cron: str, after: datetime) -> datetime:
    try:
        if len(cron.split()) == 5 or cron.startswith("@"):
            moment: datetime = croniter(cron, after, max_years_between_matches=8).get_next(datetime)
            return moment
    except CroniterError:
        pass
    raise InputError(f"{cron!r} names no time. Write minute, hour, day, month and weekday, such as '30 3 * * *'.")


def fire_due(store: Store) -> None:
    """Runs that were missed while no worker was up become one run."""
    moment = now()
    for schedule in schedules.listed(store):
        if schedule.next_run_at <= moment:
            schedules.fire(store, schedule, next_run(schedule.cron, moment))

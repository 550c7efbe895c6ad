"""What needs a person's attention: each concern in a sentence, with the page that deals with it."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import NamedTuple

from whyrec import charges
from whyrec.dashboard.access import Visit
from whyrec.dashboard.rendering import link
from whyrec.serving.model import ServedModel
from whyrec.store import jobs, versions, workers
from whyrec.store.models import StoredModel
from whyrec.store.records import now
from whyrec.store.traffic import Traffic
from whyrec.workflows.experiments import Results

OLD = timedelta(days=30)
_NAMED = 5
_ENOUGH_LISTS = 100
_MOST_UNKNOWN = 0.25


class Concern(NamedTuple):
    text: str
    action: str | None = None
    address: str | None = None
    scope: str = "admin"  # of that page
    is_urgent: bool = False


def of_server(visit: Visit) -> Iterator[Concern]:
    for chore in visit.request.app.state.follower.chores:
        if chore.failure:
            yield Concern(f"Background work is failing: {chore.name.lower()}. The log has the cause.", is_urgent=True)
    if visit.store.redis.configured and visit.store.redis.away:
        yield Concern("Redis does not answer. Lists are still right, but may be slower.")
    if jobs.recent(visit.store, limit=1, status="queued", grant=visit.grant) and not workers.alive(visit.store):
        yield Concern("Jobs are waiting, and no worker is running.", "See the jobs", "/dashboard/jobs")


def of_model(visit: Visit, model: StoredModel, served: ServedModel | None) -> Iterator[Concern]:
    name, to_versions = model.name, ("See the versions", "/dashboard/models", "read")
    newest = next(iter(versions.listed(visit.store, name, 1, datasets=visit.grant.datasets)), None)
    job = jobs.last_training(visit.store, name)
    if job and job.status == "failed" and not (newest and newest.created_at > job.created_at):
        yield Concern(f"The last training of {name} failed.", "See why", f"/dashboard/jobs/{job.id}", is_urgent=True)
    if newest and newest.held_back and not newest.active:
        yield Concern(f"Version {newest.number} of {name} was held back, as its training looked wrong.", *to_versions)
    if model.auto_retrain == "paused":
        text = f"A rollback or an activation has paused the automatic retraining of {name}."
        yield Concern(text, *to_versions)
    if served is None:
        yield Concern(f"No version of {name} is serving.", *to_versions, is_urgent=True)
        return
    if (age := now() - served.stored.created_at) > OLD:
        text = f"The version that serves {name} was trained {age.days} days ago."
        yield Concern(text, "Train again", link("/dashboard/train", model=name))
    if found := _charges(served):
        names = ", ".join(map(served.name_of, found[:_NAMED])) + f" and {len(found) - _NAMED} more" * (
            len(found) > _NAMED
        )
        text = f"The model {name} can recommend what looks like postage, fees or discounts: {names}."
        yield Concern(text, "Leave them out", link("/dashboard/train", model=name, exclude_items="\n".join(found)))


def _charges(model: ServedModel) -> list[str]:
    index, details = model.index, model.stock.details
    common = (index.vocabulary[code] for code in index.fill[: charges.CANDIDATES])
    offered = (item for item in common if item not in details or details[item].available is not False)
    return [item for item in offered if charges.is_charge(model.name_of(item))]


def of_experiments(running: Iterable[Results]) -> Iterator[Concern]:
    for results in running:
        name = results.placement
        to_results = "See the results", f"/dashboard/placements/{name}/results", "read"
        if results.uneven_split:
            text = f"The experiment on {name} splits people unevenly, so its figures cannot be trusted."
            yield Concern(text, *to_results, is_urgent=True)
        elif results.settled:
            yield Concern(f"The experiment on {name} is settled: the arm {results.ahead} is ahead.", *to_results)


def of_traffic(used: Iterable[Traffic]) -> Iterator[Concern]:
    for one in used:
        if one.lists >= _ENOUGH_LISTS and one.unknown_share > _MOST_UNKNOWN:
            yield Concern(
                f"The model {one.model} does not know {one.unknown_share:.0%} of the items that "
                f"{one.placement or 'plain requests'} asked about. They are newer than it, or their ids differ.",
                "Search its items",
                link("/dashboard/items", model=one.model),
                "read",
            )

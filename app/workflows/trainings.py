"""Training a model's next version, on a stored dataset or on a file."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

from pydantic import Field

from whyrec.errors import InputError
from whyrec.ingest.options import FileOptions
from whyrec.ingest.report import Report
from whyrec.interactions import Interactions
from whyrec.items import ItemDetails
from whyrec.methods.registry import METHODS, MethodSettings, Preset, Recipe
from whyrec.miners.settings import Settings
from whyrec.progress import Progress, silent
from whyrec.store import catalogs, datasets, erasures, interactions, items, jobs, models, versions
from whyrec.store.database import Store, current_revision
from whyrec.store.datasets import Revision
from whyrec.store.errors import Superseded, starts_over
from whyrec.store.names import DEFAULT, Name
from whyrec.store.versions import Draft, Favourite, Version
from whyrec.workflows.imports import read_files


class TrainRequest(Settings):
    model: Name = DEFAULT
    dataset: Name | None = Field(None, description="By default, the model's own.")
    method: str | None = Field(
        None, description=f"One of {', '.join(METHODS)}. Without it, the active version's method and settings are kept."
    )
    preset: Preset | None = Field(None, description="`recall` gives fuller lists, and `f1` fewer, surer rules.")
    settings: dict[str, Any] = Field({}, description="Changes to the preset.")
    exclude_items: list[str] = Field([], max_length=10_000, description="Items to leave out, from now on.")
    include_items: list[str] = Field([], max_length=10_000, description="Excluded items to take in again.")
    activate: bool = Field(True, description="Whether the new version is to serve.")


class Trained(Version):
    version: int = Field(description="The same as `number`.")
    file: Report | None = Field(None, description="What was read, when training on a file.")

    @classmethod
    def of(cls, version: Version, file: Report | None = None) -> "Trained":
        return cls(**dict(version), version=version.number, file=file)


class Plan(NamedTuple):
    """A request, completed with what its model remembers."""

    model: str
    dataset: str  # when training on a file, the one that the model leaves
    recipe: Recipe
    excluded: list[str]
    active: Version | None

    def settings(self) -> MethodSettings:
        return self.recipe.model_copy(
            update={"settings": self.recipe.settings | {"exclude_items": self.excluded}}
        ).resolve()


def _plan(store: Store, request: TrainRequest, *, from_file: bool = False) -> Plan:
    model = models.find(store, request.model)
    active = versions.get(store, model.name) if model and model.active_version else None
    asked = {"method": request.method, "preset": request.preset}
    recipe = dict(active.recipe) if active and not from_file and request.method is None else {}
    recipe |= {name: value for name, value in asked.items() if value is not None}
    settings = recipe.get("settings", {}) | request.settings
    excluded = Recipe(**recipe | {"settings": settings}).resolve().exclude_items
    if settings.pop("exclude_items", None) is None and model:
        excluded = tuple(model.excluded_items)
    return Plan(
        request.model,
        request.dataset or (model.dataset if model else request.model if from_file else DEFAULT),
        Recipe(**recipe | {"settings": settings}),
        sorted({*excluded, *request.exclude_items}.difference(request.include_items)),
        active,
    )


def check_training(store: Store, request: TrainRequest) -> None:
    """Refuse what can be refused before the data is read."""
    plan = _plan(store, request)
    with store.read() as connection:
        datasets.require(connection, plan.dataset)


@starts_over
def run_training(
    store: Store,
    request: TrainRequest,
    progress: Progress = silent,
    job_id: str | None = None,
    scheduled: bool = False,
) -> Trained:
    """Under one job id, one version appears. Nobody watches a `scheduled` run, so it distrusts data that has shrunk."""
    with store.read() as connection:
        if done := versions.of_job(connection, job_id):
            return Trained.of(done)
    plan = _plan(store, request)
    progress("reading the dataset", 0.0)
    started = perf_counter()
    log, revision = interactions.load(store, plan.dataset)
    with _mined(store, plan, log, revision, perf_counter() - started, progress) as (draft, catalog):
        held_back = shrinkage(draft, plan.active) if scheduled else None
        draft = draft.model_copy(update={"held_back": held_back})
        with store.change() as connection:
            if not (version := versions.of_job(connection, job_id)):
                datasets.require(connection, plan.dataset)
                if erasures.touched_after(connection, plan.dataset, revision.number):
                    raise Superseded("A user was erased from the dataset during the training. Try again.")
                jobs.seal(connection, job_id)
                activate = request.activate and not held_back
                version = versions.publish(connection, draft, catalog, activate=activate, job_id=job_id)
    versions.drop_unused(store)
    return Trained.of(version)


def train_file(
    store: Store,
    request: TrainRequest,
    path: Path,
    options: FileOptions,
    details_path: Path | None = None,
    progress: Progress = silent,
) -> Trained:
    """The file becomes a new dataset, and the model's. If the training fails, nothing is stored."""
    if request.dataset is not None:
        raise InputError("Give a file or --dataset, not both. To store a file under a name, use whyrec import.")
    plan = _plan(store, request, from_file=True)
    started = perf_counter()
    read = read_files(path, options, details_path, progress)
    details = read.items
    with store.read() as connection:
        items.check_none_stranded(connection, plan.model, plan.dataset, details)
        revision = Revision(number=current_revision(connection), imports=[], last_event=0)
        log = interactions.without_users(read.interactions, erasures.hidden_users(connection))
    with _mined(store, plan, log, revision, perf_counter() - started, progress) as (draft, catalog):
        draft = _titled(draft, {row.item: row.title for row in details if row.title})
        version = _publish_with_data(store, draft, catalog, log, details, request.activate, progress)
    versions.drop_unused(store)
    return Trained.of(version, read.report)


@starts_over
def _publish_with_data(
    store: Store,
    draft: Draft,
    catalog: str,
    log: Interactions,
    details: list[ItemDetails],
    activate: bool,
    progress: Progress,
) -> Version:
    started = perf_counter()
    with interactions.staged(store, log, progress) as rows, store.change() as connection:
        items.check_none_stranded(connection, draft.model, draft.dataset, details)
        dataset = datasets.unused_name(connection, draft.model)
        number = interactions.publish(connection, dataset, rows, "new")
        if dataset != draft.dataset:
            items.inherit(connection, dataset, draft.dataset)
        items.write(store, connection, dataset, details)
        stored = {
            "dataset": dataset,
            "data_revision": draft.data_revision.model_copy(update={"imports": [number]}),
            "seconds": draft.seconds | {"store": draft.seconds["store"] + perf_counter() - started},
        }
        return versions.publish(connection, draft.model_copy(update=stored), catalog, activate=activate, job_id=None)


@contextmanager
def _mined(
    store: Store, plan: Plan, log: Interactions, revision: Revision, read_seconds: float, progress: Progress
) -> Iterator[tuple[Draft, str]]:
    """Mine, and stage the catalog for the block to publish."""
    from whyrec.methods.training import most_recommended, train

    progress("mining", 0.0)
    trained = train(plan.recipe.method, plan.settings(), log, store.config.map_shards("mining", progress))
    started = perf_counter()
    with ThreadPoolExecutor() as pool:
        # Both run while the database waits for the disk.
        digest, favourites = pool.submit(log.digest), pool.submit(most_recommended, trained)
        with catalogs.staged(store, trained.index, progress) as catalog:
            seconds = {"read": read_seconds, **trained.seconds, "store": perf_counter() - started}
            draft = Draft(
                model=plan.model,
                method=plan.recipe.method,
                recipe=plan.recipe.model_dump(mode="json"),
                settings=trained.settings.model_dump(mode="json"),
                dataset=plan.dataset,
                data_revision=revision,
                data_hash=digest.result(),
                interactions=len(trained.sessions.items),
                sessions=len(trained.sessions),
                items=len(trained.sessions.vocabulary),
                rules=len(trained.index),
                seconds=seconds,
                notes=_notes(plan, trained.settings, log),
                most_recommended=[Favourite(item=item, title=None, share=share) for item, share in favourites.result()],
            )
            yield _titled(draft, items.titles(store, plan.dataset, [item for item, _ in favourites.result()])), catalog


def _notes(plan: Plan, used: MethodSettings, log: Interactions) -> list[str]:
    notes = [
        f"{name} became {getattr(used, name)} instead of {asked}, to fit the data."
        for name, asked in plan.settings()
        if getattr(used, name) != asked
    ]
    if plan.excluded:
        absent = sorted(set(plan.excluded).difference(log.item.ids.to_pylist()))
        notes.append(f"Excluded from this model: {', '.join(plan.excluded)}.")
        notes += [f"The data has no item {', '.join(absent)}."] * bool(absent)
    return notes


def _titled(draft: Draft, titles: dict[str, str]) -> Draft:
    favourites = [
        entry.model_copy(update={"title": titles.get(entry.item, entry.title)}) for entry in draft.most_recommended
    ]
    return draft.model_copy(update={"most_recommended": favourites})


def shrinkage(draft: Draft, active: Version | None, erased: int = 0) -> str | None:
    """Why a version that nobody is watching should not serve. Rows that were `erased` are no cause for doubt."""
    if active is None or 2 * (draft.interactions + erased) >= active.interactions:
        return None
    return (
        f"It was mined from {draft.interactions:,} interactions, under half the {active.interactions:,} of the active "
        f"version {active.number}. If that is right, activate it yourself."
    )

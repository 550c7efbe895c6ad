"""Training a model's next version, on a stored dataset or on a file."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import Field

from whyrec.errors import Gone, InputError
from whyrec.ingest.options import FileOptions
from whyrec.ingest.report import Report
from whyrec.interactions import Interactions
from whyrec.items import ItemDetails, merged
from whyrec.methods.registry import METHODS, MethodSettings, Preset, Recipe
from whyrec.miners.settings import Settings
from whyrec.progress import Progress, silent
from whyrec.store import catalogs, datasets, erasures, imports, interactions, items, jobs, models, versions
from whyrec.store.database import Connection, Store, current_revision
from whyrec.store.datasets import Revision
from whyrec.store.errors import Damaged, Superseded, starts_over
from whyrec.store.names import DEFAULT, Name
from whyrec.store.records import now
from whyrec.store.versions import Draft, Favourite, Origin, Version
from whyrec.workflows.imports import read_files, report_of

if TYPE_CHECKING:
    from whyrec.miners.sessions import Sessions

_RENEWALS = ("automatic", "erasure")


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
    force: bool = Field(False, description="Activate it even if it looks far worse than the active version.")


class TrainedVersion(Version):
    version: int = Field(description="The same as `number`.")
    file: Report | None = Field(None, description="What was read, when training on a file.")

    @classmethod
    def of(cls, version: Version, file: Report | None = None) -> "TrainedVersion":
        return cls(**dict(version), version=version.number, file=file)


class _Training(NamedTuple):
    """A request, completed with what its model remembers."""

    model: str
    dataset: str  # when training on a file, the one that the model leaves
    recipe: Recipe
    excluded: list[str]
    active: Version | None
    activate: bool
    force: bool
    origin: Origin
    requested_at: datetime

    def settings(self) -> MethodSettings:
        return self.recipe.model_copy(
            update={"settings": self.recipe.settings | {"exclude_items": self.excluded}}
        ).resolve()


def _plan(
    store: Store,
    request: TrainRequest,
    origin: Origin = "request",
    requested_at: datetime | None = None,
    *,
    from_file: bool = False,
) -> _Training:
    model = models.find(store, request.model)
    active = versions.get(store, model.name) if model and model.active_version else None
    asked = {"method": request.method, "preset": request.preset}
    recipe = dict(active.recipe) if active and not from_file and request.method is None else {}
    recipe |= {name: value for name, value in asked.items() if value is not None}
    settings = recipe.get("settings", {}) | request.settings
    excluded = Recipe(**recipe | {"settings": settings}).resolve().exclude_items
    if settings.pop("exclude_items", None) is None and model:
        excluded = tuple(model.excluded_items)
    return _Training(
        request.model,
        request.dataset or (model.dataset if model else request.model if from_file else DEFAULT),
        Recipe(**recipe | {"settings": settings}),
        sorted({*excluded, *request.exclude_items}.difference(request.include_items)),
        active,
        request.activate,
        request.force or origin == "erasure",
        origin,
        # A renewal only repeats the active version's request, so it must not overtake one that was made since.
        active.requested_at if active and origin in _RENEWALS else requested_at or now(),
    )


def check_training(store: Store, request: TrainRequest) -> None:
    """Refuse what can be refused before the data is read."""
    plan = _plan(store, request)
    with store.read() as connection:
        datasets.require(connection, plan.dataset)


def run_training(
    store: Store,
    request: TrainRequest,
    progress: Progress = silent,
    job_id: str | None = None,
    origin: Origin = "request",
    requested_at: datetime | None = None,
) -> TrainedVersion:
    """Under one job id, one version appears. If it was to serve and does not, `held_back` says why."""
    with store.read() as connection:
        version = versions.of_job(connection, job_id)
    if not version:
        version = _train_on_dataset(store, _plan(store, request, origin, requested_at), progress, job_id)
        versions.drop_unused(store)
    return TrainedVersion.of(version)


@starts_over
def _train_on_dataset(store: Store, plan: _Training, progress: Progress, job_id: str | None) -> Version:
    progress("reading the dataset", 0.0)
    started = perf_counter()
    log, revision = interactions.load(store, plan.dataset)
    with (
        _mined(store, plan, log, revision, perf_counter() - started, progress) as (draft, catalog),
        store.change() as connection,
    ):
        if done := versions.of_job(connection, job_id):
            return done
        datasets.require(connection, plan.dataset)
        if erasures.touched_after(connection, plan.dataset, revision.number):
            raise Superseded("A user was erased from the dataset during the training. Try again.")
        jobs.seal(connection, job_id)
        return _publish(store, connection, plan, draft, catalog, job_id)


def _publish(
    store: Store, connection: Connection, plan: _Training, draft: Draft, catalog: str, job_id: str | None = None
) -> Version:
    """Call it inside `store.change()`, where no other version can be activated in between."""
    if plan.activate and (active := versions.active(connection, plan.model)):
        is_renewal_of_another = plan.origin in _RENEWALS and not (plan.active and plan.active.number == active.number)
        if is_renewal_of_another or active.requested_at > plan.requested_at:
            reason = f"Version {active.number} is active, and was asked for after this training."
            draft = draft.model_copy(update={"held_back": reason})
        elif plan.origin == "automatic" and (state := models.require(connection, plan.model).auto_retrain) != "on":
            draft = draft.model_copy(update={"held_back": f"Automatic retraining was {state} when it ended."})
    activate = plan.activate and not draft.held_back
    return versions.publish(store, connection, draft, catalog, activate=activate, job_id=job_id)


def train_file(
    store: Store,
    request: TrainRequest,
    path: Path,
    options: FileOptions,
    details_path: Path | None = None,
    progress: Progress = silent,
) -> TrainedVersion:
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
    admitted = imports.admit(store, plan.dataset, "replace", read, path.name)
    log = admitted.standing
    with _mined(store, plan, log, revision, perf_counter() - started, progress, details) as (draft, catalog):
        version = _publish_with_data(store, plan, draft, catalog, admitted, details, progress)
    versions.drop_unused(store)
    return TrainedVersion.of(version, report_of(read, admitted))


@starts_over
def _publish_with_data(
    store: Store,
    plan: _Training,
    draft: Draft,
    catalog: str,
    admitted: imports.Admitted,
    details: list[ItemDetails],
    progress: Progress,
) -> Version:
    started = perf_counter()
    with imports.staged(store, admitted, progress) as rows, store.change() as connection:
        imports.check_current(connection, admitted)
        items.check_none_stranded(connection, draft.model, draft.dataset, details)
        dataset = datasets.unused_name(connection, draft.model)
        number = interactions.publish(connection, dataset, rows, "new")
        if dataset != draft.dataset:
            items.inherit(connection, dataset, draft.dataset)
            erasures.inherit(connection, dataset, draft.dataset)
        items.write(store, connection, dataset, details)
        stored = {
            "dataset": dataset,
            "data_revision": draft.data_revision.model_copy(update={"imports": [number]}),
            "seconds": draft.seconds | {"store": draft.seconds["store"] + perf_counter() - started},
        }
        return _publish(store, connection, plan, draft.model_copy(update=stored), catalog)


@contextmanager
def _mined(
    store: Store,
    plan: _Training,
    log: Interactions,
    revision: Revision,
    read_seconds: float,
    progress: Progress,
    details: Sequence[ItemDetails] = (),
) -> Iterator[tuple[Draft, str]]:
    """Mine, and stage the catalog for the block to publish. `details` go on top of the dataset's."""
    from whyrec import charges
    from whyrec.methods.training import most_recommended, train, uses_attributes
    from whyrec.workflows.checks import profile_of

    progress("mining", 0.0)
    settings = plan.settings()
    known = merged([*items.changed(store, plan.dataset), *details]) if uses_attributes(settings) else []
    trained = train(plan.recipe.method, settings, log, store.config.map_shards("mining", progress), known)
    started = perf_counter()
    with ThreadPoolExecutor() as pool:
        # These run while the database waits for the disk.
        digest, favourites = pool.submit(log.digest), pool.submit(most_recommended, trained)
        profile = pool.submit(profile_of, trained.sessions)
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
                rules=trained.index.rule_count,
                seconds=seconds,
                notes=_notes(plan, trained.settings, log),
                most_recommended=[Favourite(item=item, title=None, share=share) for item, share in favourites.result()],
                origin=plan.origin,
                requested_at=plan.requested_at,
                profile=profile.result(),
            )
            draft = _checked(store, plan, draft, trained.sessions)
            common = [item for item in charges.commonest(log.item) if item not in plan.excluded]
            titles = items.titles(store, plan.dataset, [*common, *(item for item, _ in favourites.result())])
            titles |= {row.item: row.title for row in details if row.title}
            notes = draft.notes + charges.notes_on_charges(common, titles, plan.model)
            yield _titled(draft, titles).model_copy(update={"notes": notes}), catalog


def _checked(store: Store, plan: _Training, draft: Draft, sessions: "Sessions") -> Draft:
    """Doubts hold back a draft that is to serve. On one that is forced, or only stored, they are notes."""
    from whyrec.workflows.checks import doubts, shrinkage

    with store.read() as connection:
        active = versions.active(connection, plan.model)
    if active is None or active.data_hash == draft.data_hash:
        return draft
    try:
        index = catalogs.load(store, active)
    except (Damaged, Gone):
        return draft  # Any version is better than one that cannot serve.
    if _has_recipe(active, plan.recipe):
        found = list(doubts(draft, sessions, active, index))
    else:
        # Other settings may be meant to give another model. But nobody watches a schedule.
        found = list(shrinkage(draft, active)) if plan.origin == "schedule" else []
    if found and plan.activate and not plan.force:
        return draft.model_copy(update={"held_back": " ".join(found)})
    return draft.model_copy(update={"notes": draft.notes + found})


def _has_recipe(version: Version, recipe: Recipe) -> bool:
    """Naming a setting's default is no change."""
    with suppress(InputError):  # an earlier release's settings may no longer be valid
        return version.method == recipe.method and Recipe(**version.recipe).resolve() == recipe.resolve()
    return False


def _notes(plan: _Training, used: MethodSettings, log: Interactions) -> list[str]:
    notes = [
        f"{name} became {getattr(used, name)} instead of {asked}, to fit the data."
        for name, asked in plan.settings()
        # A log without an order has no latest items, which is news only to whoever asked for them.
        if getattr(used, name) != asked and (name != "history" or name in plan.recipe.settings)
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

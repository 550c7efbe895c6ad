"""Evaluating a dataset or a file, and keeping the runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from pathlib import Path

import pyarrow as pa
from pydantic import Field

from whyrec.errors import InputError
from whyrec.evaluation import exports
from whyrec.evaluation.bench import Bench
from whyrec.evaluation.contenders import CONTENDERS
from whyrec.evaluation.diff import RunResult
from whyrec.evaluation.given_lists import given_lists
from whyrec.evaluation.plan import Plan, Study
from whyrec.evaluation.run import Evaluation, Run
from whyrec.evaluation.source import Data
from whyrec.evaluation.split import Split
from whyrec.ingest.details import read_details
from whyrec.ingest.export import write_table
from whyrec.ingest.lists import read_lists
from whyrec.ingest.options import FileOptions
from whyrec.methods.registry import Recipe
from whyrec.progress import Progress, silent
from whyrec.store import datasets, evaluations, interactions, items, models, versions
from whyrec.store.database import Store
from whyrec.store.names import DEFAULT, Name, check_name
from whyrec.workflows.imports import read_files

MAX_LIST_FILES = 20


class EvaluateRequest(Study):
    dataset: Name | None = Field(None, description="By default, the one that the model trains on.")
    model: Name | None = Field(None, description="With no method named, this model's method and settings are tested.")


@dataclass(frozen=True)
class Files:
    """What the command line can add to a request."""

    log: Path | None = None  # instead of a dataset
    options: FileOptions = field(default_factory=FileOptions)
    details: Path | None = None
    lists: Mapping[str, Path] = field(default_factory=dict)
    split_folder: Path | None = None
    exported_lists: Path | None = None


def check_evaluation(store: Store, request: EvaluateRequest) -> None:
    """Refuse at once what can be refused without reading the data."""
    _planner(store, request)()
    datasets.get(store, _dataset(store, request))


def run_evaluation(
    store: Store,
    request: EvaluateRequest,
    progress: Progress = silent,
    job_id: str | None = None,
    files: Files | None = None,
) -> Evaluation:
    files = files or Files()
    plan = partial(_planner(store, request), with_defaults=not files.lists)
    plan()  # refuses a bad request before the data is read
    tables = load_lists(files.lists)
    data = load_data(store, None if files.log else _dataset(store, request), files, progress)
    rows: list[pa.Table] = []
    bench = Bench(
        data, plan(data.log), store.config.map_shards(), progress, rows.extend if files.exported_lists else None
    )
    given = [given_lists(name, table, bench.split) for name, table in tables.items()]
    if files.split_folder:
        _export_split(bench.split, files.split_folder)
    outcome = bench.evaluate(given)
    if job_id:
        outcome = outcome._replace(results=[_of_job(result, job_id) for result in outcome.results])
    evaluations.add(store, outcome.results, job_id)
    for result in outcome.results:
        path = log_file(store, result.run)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_text("".join(f"{sentence}\n" for sentence in result.run.explanations), "utf-8")
    if files.exported_lists:
        write_table(pa.concat_tables(rows), files.exported_lists)
    return outcome.evaluation()


def log_file(store: Store, run: Run) -> Path:
    return store.config.home / "logs" / "evaluations" / f"{run.id}.log"


def load_data(store: Store, dataset: str | None, files: Files, progress: Progress) -> Data:
    """The file, or else the dataset."""
    progress("reading", 0.0)
    options = files.options.model_dump(mode="json", exclude_defaults=True)
    if files.log:
        log = read_files(files.log, files.options, files.details, progress)
        return Data.of(log.interactions, "file", files.log.name, log.items, options)
    assert dataset is not None
    if options:
        raise InputError(f"--{next(iter(options)).replace('_', '-')} is for a file, and {dataset!r} is a dataset.")
    details = read_details(files.details).items if files.details else []
    rows = interactions.load(store, dataset).interactions
    return Data.of(rows, "dataset", dataset, [*items.changed(store, dataset), *details])


def load_lists(files: Mapping[str, Path]) -> dict[str, pa.Table]:
    if len(files) > MAX_LIST_FILES:
        raise InputError(f"At most {MAX_LIST_FILES} files of lists can be scored at once.")
    for name in files:
        if check_name(name) in CONTENDERS:
            raise InputError(f"{name} is a method of whyrec. Give your lists another name.")
    return {name: read_lists(path) for name, path in files.items()}


def _dataset(store: Store, request: EvaluateRequest) -> str:
    return request.dataset or models.dataset_of(store, request.model or DEFAULT)


def _planner(store: Store, request: EvaluateRequest) -> Callable[..., Plan]:
    """`Study.plan`, for the request with what its model adds."""
    # Before its first training the default model is a name alone, which clients may send all the same.
    if request.model is None or (request.model == DEFAULT and not models.find(store, DEFAULT)):
        return request.plan
    model = models.get(store, request.model)
    if request.method:
        return request.plan
    recipe = Recipe.model_validate(versions.get(store, model.name).recipe)
    trained = dict(recipe.settings)
    if model.excluded_items:
        trained["exclude_items"] = sorted({*model.excluded_items, *trained.get("exclude_items", ())})
    own = {f"{recipe.method}.{key}": value for key, value in trained.items() if key not in request.settings}
    preset = request.preset if "preset" in request.model_fields_set else recipe.preset
    changes = {"preset": preset, "settings": own | request.settings}
    return partial(request.model_copy(update=changes).plan, subject=recipe.method)


def _of_job(result: RunResult, job_id: str) -> RunResult:
    """Each attempt of a job gives a run the same id."""
    id = sha256(f"{job_id} {result.run.method}".encode()).hexdigest()[: len(result.run.id)]
    return result._replace(run=result.run.model_copy(update={"id": id}))


def _export_split(split: Split, folder: Path) -> None:
    for name, table in exports.split_tables(split):
        try:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write the split to {folder}: {str(error.strerror).lower()}.") from None
        write_table(table, folder / f"{name}.csv")

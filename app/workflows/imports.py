"""Importing a file into a dataset."""

from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING

from pydantic import Field

from whyrec.ingest.options import FileOptions
from whyrec.ingest.report import Report
from whyrec.miners.settings import Settings
from whyrec.progress import Progress, silent
from whyrec.store import datasets, interactions, items, jobs
from whyrec.store.database import Store
from whyrec.store.datasets import Mode
from whyrec.store.errors import starts_over
from whyrec.store.names import DEFAULT, Name

if TYPE_CHECKING:
    from whyrec.ingest.reader import Log

__all__ = ["ImportRequest", "Imported", "Mode", "check_import", "read_files", "run_import"]


class ImportRequest(Settings):
    dataset: Name = DEFAULT
    mode: Mode = Field(
        "new", description="A dataset that holds imports needs `append` or `replace`. Live events and details stay."
    )
    options: FileOptions = FileOptions()


class Imported(Report):
    dataset: str
    item_details: int = Field(description="The items that came with a title, categories or availability.")
    models: list[str] = Field(description="The models that will use it from their next training.")
    seconds: dict[str, float]


def check_import(store: Store, request: ImportRequest) -> None:
    """Refuse what can be refused before the file is read."""
    with store.read() as connection:
        datasets.check_mode(connection, request.dataset, request.mode)


def read_files(path: Path, options: FileOptions, details_path: Path | None, progress: Progress) -> "Log":
    """A log, with the details of a second file after its own."""
    from whyrec.ingest.reader import read_log

    return read_log(path, options, progress, details=details_path)


def run_import(
    store: Store,
    request: ImportRequest,
    path: Path,
    details_path: Path | None = None,
    progress: Progress = silent,
    job_id: str | None = None,
) -> Imported:
    """All of it is stored or none. Under one job id, it is stored once."""
    with store.read() as connection:
        done = interactions.is_published(connection, job_id)
    if not done:
        check_import(store, request)
    started = perf_counter()
    log = read_files(path, request.options, details_path, progress)
    read = perf_counter()
    if not done:
        _store(store, request, log, progress, job_id)
    with store.read() as connection:
        models = datasets.trained_on(connection, request.dataset)
        notes = _what_mixing_loses([(part.order, part.timed) for part in datasets.parts(connection, request.dataset)])
    return Imported(
        **{**dict(log.report), "notes": log.report.notes + notes},
        dataset=request.dataset,
        item_details=len({details.item for details in log.items}),
        models=models,
        seconds={"read": read - started, "store": perf_counter() - read},
    )


@starts_over
def _store(store: Store, request: ImportRequest, log: "Log", progress: Progress, job_id: str | None) -> None:
    with interactions.staged(store, log.interactions, progress) as rows, store.change() as connection:
        if not interactions.is_published(connection, job_id):
            jobs.seal(connection, job_id)
            interactions.publish(connection, request.dataset, rows, request.mode, job_id)
            items.write(store, connection, request.dataset, log.items)


def _what_mixing_loses(parts: list[tuple[str, bool]]) -> list[str]:
    notes = []
    if len({order for order, _ in parts}) > 1:
        notes.append(
            f"The dataset's imports differ in order, so together they have order {datasets.common_order(parts)}."
        )
    if len({timed for _, timed in parts}) > 1:
        notes.append("Only some of the dataset's imports have times, so training uses none.")
    return notes

"""Importing a file into a dataset."""

from collections.abc import Iterator
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING

from pydantic import Field

from whyrec.ingest.options import FileOptions
from whyrec.ingest.report import Report, counted
from whyrec.miners.settings import Settings
from whyrec.progress import Progress, silent
from whyrec.store import datasets, imports, interactions, items, jobs
from whyrec.store.database import Store
from whyrec.store.datasets import Mode
from whyrec.store.errors import starts_over
from whyrec.store.names import DEFAULT, Name

if TYPE_CHECKING:
    from whyrec.ingest.reader import ReadLog
    from whyrec.ingest.sources import Source

__all__ = ["ImportRequest", "Imported", "Mode", "check_import", "preview_import", "read_files", "run_import"]


class ImportRequest(Settings):
    dataset: Name = DEFAULT
    mode: Mode = Field(
        "new", description="A dataset that holds imports needs `append` or `replace`. Live events and details stay."
    )
    options: FileOptions = FileOptions()


class Preview(Report):
    dataset: str
    known: int = Field(description="Rows that an earlier import or a live event had brought. They count once.")
    erased: int = Field(description="Rows that were dropped, as they are from before the erasure of their user.")


class Imported(Preview):
    id: int = Field(description="The import's number, by which it can be removed.")
    item_details: int = Field(description="The items that came with a title, categories, attributes or availability.")
    models: list[str] = Field(description="The models that will use it from their next training.")
    seconds: dict[str, float]


def check_import(store: Store, request: ImportRequest) -> None:
    """Refuse what can be refused before the file is read."""
    with store.read() as connection:
        datasets.check_mode(connection, request.dataset, request.mode)


def read_files(path: Path, options: FileOptions, details_path: Path | None, progress: Progress) -> "ReadLog":
    """A log, with the details of a second file after its own."""
    from whyrec.ingest.reader import read_log

    return read_log(path, options, progress, details=details_path)


def preview_import(
    store: Store, request: ImportRequest, file: "Source", details: "Source | None" = None, progress: Progress = silent
) -> Preview:
    """How the file reads, and how much of it the dataset holds already. Nothing is stored."""
    log = _read(store, request, file, details, progress, sample=True)
    mode: Mode = "replace" if request.mode == "replace" else "append"
    return _preview(log, starts_over(imports.admit)(store, request.dataset, mode, log, None))


def run_import(
    store: Store,
    request: ImportRequest,
    file: "Source",
    details: "Source | None" = None,
    progress: Progress = silent,
    job_id: str | None = None,
    name: str | None = None,
) -> Imported:
    """All of it is stored or none. Under one job id, it is stored once. A file that is not a path can have a `name`."""
    name = file.name if isinstance(file, Path) else name
    with store.read() as connection:
        number = imports.number_of_job(connection, job_id)
    if number is None:
        check_import(store, request)
    started = perf_counter()
    log = _read(store, request, file, details, progress)
    read = perf_counter()
    if number is None:
        number, preview = _store(store, request, log, name, progress, job_id)
    else:
        preview = _preview(log, imports.admit(store, request.dataset, request.mode, log, name, number))
    with store.read() as connection:
        models = datasets.trained_on(connection, request.dataset)
    return Imported(
        **dict(preview),
        id=number,
        item_details=len({details.item for details in log.items}),
        models=models,
        seconds={"read": read - started, "store": perf_counter() - read},
    )


def _read(
    store: Store,
    request: ImportRequest,
    file: "Source",
    details: "Source | None",
    progress: Progress,
    sample: bool = False,
) -> "ReadLog":
    from whyrec.ingest.reader import read_log

    with store.read() as connection:
        held = datasets.parts(connection, request.dataset) if request.mode == "append" else []
    remembered = FileOptions(**held[-1].options) if held and held[-1].options else None
    return read_log(file, request.options, progress, details=details, remembered=remembered, sample=sample)


@starts_over
def _store(
    store: Store, request: ImportRequest, log: "ReadLog", file: str | None, progress: Progress, job_id: str | None
) -> tuple[int, Preview]:
    admitted = imports.admit(store, request.dataset, request.mode, log, file)
    with imports.staged(store, admitted, progress) as rows, store.change() as connection:
        if (number := imports.number_of_job(connection, job_id)) is None:
            imports.check_current(connection, admitted)
            jobs.seal(connection, job_id)
            number = interactions.publish(connection, request.dataset, rows, request.mode, job_id)
            items.write(store, connection, request.dataset, log.items)
    return number, _preview(log, admitted)


def _preview(log: "ReadLog", admitted: imports.Admitted) -> Preview:
    known = len(admitted.known or ()) + admitted.live
    report = dict(report_of(log, admitted))
    return Preview(**report, dataset=admitted.dataset, known=known, erased=admitted.erased)


def report_of(log: "ReadLog", admitted: imports.Admitted) -> Report:
    """The reader's report, with notes on what the dataset makes of the file."""
    return log.report.model_copy(update={"notes": [*log.report.notes, *_notes(admitted)]})


def _notes(admitted: imports.Admitted) -> Iterator[str]:
    if admitted.known:
        yield f"Already known from earlier imports, and counted once: {counted(len(admitted.known), 'row')}."
    if admitted.live:
        yield f"Already known from live events, and counted once: {counted(admitted.live, 'row')}."
    if admitted.erased:
        yield f"Dropped {counted(admitted.erased, 'row')} of erased users or sessions."
    rows, (before, after) = admitted.new, admitted.orderings
    if after.order != rows.order:
        yield f"The dataset keeps the order {after.order}, which most of its rows have."
    elif before and before.order != after.order:
        yield f"The dataset's order changes from {before.order} to {after.order}, which most of its rows now have."
    if after.timed and rows.time is None:
        yield "The file has no times, so its rows take the newest time of the imports before it."
    elif not after.timed and (rows.time is not None or (before and before.timed)):
        yield "Most of the dataset's rows have no times, so training uses none."

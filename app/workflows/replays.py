"""Repeating recorded runs, on a file or a dataset."""

from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from whyrec.errors import InputError, TooLarge
from whyrec.evaluation.diff import Result
from whyrec.evaluation.replay import Replay, replay
from whyrec.evaluation.run import Manifest, Run
from whyrec.ingest.options import FileOptions
from whyrec.progress import Progress, silent
from whyrec.store import erasures, evaluations
from whyrec.store.database import Store
from whyrec.validation import problems, validated
from whyrec.workflows.evaluations import Files, load_data, load_lists

MAX_MANIFEST_BYTES = 64 * 2**20


def recorded(store: Store, reference: str) -> list[Result]:
    """The runs of a manifest file, or else the stored run with this id."""
    path = Path(reference)
    if not path.is_file():
        if reference.isalnum():
            return [evaluations.result(store, reference)]
        raise InputError(f"There is no manifest {reference}.")
    if path.stat().st_size > MAX_MANIFEST_BYTES:
        raise TooLarge(f"{path} is not a manifest: one holds at most {MAX_MANIFEST_BYTES:,} bytes.")
    try:
        return [Result(run, {}) for run in Manifest.model_validate_json(path.read_bytes()).runs]
    except ValidationError as error:
        raise InputError(f"{path} is not a manifest that this version of whyrec reads. {problems(error)}") from None


def run_replay(
    store: Store, runs: list[Run], dataset: str | None, files: Files, progress: Progress = silent
) -> list[Replay]:
    """A file is read with the recorded options, but for those that `files` sets. Nothing is stored."""
    source = runs[0].data
    if files.log:
        options = source.file_options | files.options.model_dump(exclude_unset=True)
        files = replace(files, options=validated(FileOptions, options, "file option"))
    elif dataset is None and source.kind == "file":
        raise InputError(f"The run read the file {source.name}. Name it: whyrec replay MANIFEST FILE")
    else:
        dataset = dataset or source.name
    data, lists = load_data(store, dataset, files, progress), load_lists(files.lists)

    def erased(run: Run) -> int:
        return erasures.since(store, dataset, run.created_at) if dataset else 0

    return [replay(run, data, lists, erased(run), store.config.map_shards(), progress) for run in runs]

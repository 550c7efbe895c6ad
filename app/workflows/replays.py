"""Repeating recorded runs, on a file or a dataset."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from whyrec.errors import InputError, TooLarge
from whyrec.evaluation.diff import RunResult
from whyrec.evaluation.replay import Replay, replay, unrepeated
from whyrec.evaluation.run import Manifest, Run, Source
from whyrec.evaluation.source import Data
from whyrec.ingest.options import FileOptions
from whyrec.progress import Progress, silent
from whyrec.store import erasures, evaluations
from whyrec.store.database import Store
from whyrec.validation import problems, validated
from whyrec.workflows.evaluations import Files, load_data, load_lists

MAX_MANIFEST_BYTES = 64 * 2**20


def recorded(store: Store, reference: str) -> list[RunResult]:
    """The runs of a manifest file, or else the stored run with this id."""
    path = Path(reference)
    if not path.is_file():
        if reference.isalnum():
            return [evaluations.result(store, reference)]
        raise InputError(f"There is no manifest {reference}.")
    if path.stat().st_size > MAX_MANIFEST_BYTES:
        raise TooLarge(f"{path} is not a manifest: one holds at most {MAX_MANIFEST_BYTES:,} bytes.")
    try:
        return [RunResult(run, {}) for run in Manifest.model_validate_json(path.read_bytes()).runs]
    except ValidationError as error:
        raise InputError(f"{path} is not a manifest that this version of whyrec reads. {problems(error)}") from None


def run_replay(
    store: Store, runs: list[Run], given: Sequence[Path | str], files: Files, progress: Progress = silent
) -> list[Replay]:
    """Each run is repeated on its own data, for which the `given` files or dataset stand in. Nothing is stored."""
    lists, sources = load_lists(files.lists), [run.data for run in runs]
    is_plain = len(given) <= 1 and len({(source.kind, source.name) for source in sources}) == 1
    replays, loaded, data = [], None, None
    for run in runs:
        try:
            if run.data != loaded:
                if is_plain:
                    data = _load(store, run.data, given[0] if given else None, files, progress)
                else:
                    data = _find(store, run.data, given, files, progress)
                loaded = run.data
        except InputError as error:
            if is_plain:
                raise
            replays.append(unrepeated(run, str(error)))
            continue
        assert data is not None
        erased = erasures.since(store, data.source.name, run.created_at) if data.source.kind == "dataset" else 0
        replays.append(replay(run, data, lists, erased, store.config.map_shards(), progress))
    return replays


def _find(store: Store, source: Source, given: Sequence[Path | str], files: Files, progress: Progress) -> Data:
    """Among several, a run's data is that with its rows, or else with its name."""
    namesake = None
    for origin in given:
        with suppress(InputError):
            if (data := _load(store, source, origin, files, progress)).source.digest == source.digest:
                return data
        if (origin.name if isinstance(origin, Path) else origin) == source.name:
            namesake = origin
    return _load(store, source, namesake, files if namesake else replace(files, options=FileOptions()), progress)


def _load(store: Store, source: Source, origin: Path | str | None, files: Files, progress: Progress) -> Data:
    """A file is read with the recorded options, but for those that `files` sets."""
    if isinstance(origin, Path):
        options = validated(
            FileOptions, source.file_options | files.options.model_dump(exclude_unset=True), "file option"
        )
        return load_data(store, None, replace(files, log=origin, options=options), progress)
    if origin is None and source.kind == "file":
        raise InputError(f"The run read the file {source.name}. Name it: whyrec replay MANIFEST FILE")
    return load_data(store, origin or source.name, files, progress)

"""`whyrec.fit`, `load` and `evaluate`, in the caller's own process, with no home folder, database or server."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from whyrec.errors import InputError
from whyrec.ingest.options import FileOptions, in_keywords, split_keywords
from whyrec.ingest.reader import ReadLog, read_log
from whyrec.ingest.sources import Source
from whyrec.items import merged
from whyrec.methods.registry import DEFAULT_METHOD, Preset, Recipe
from whyrec.methods.training import train
from whyrec.miners.shards import MapShards
from whyrec.model import files
from whyrec.model.blocks import Blocks
from whyrec.model.inventory import Stock
from whyrec.model.model import Model
from whyrec.model.users import UserLog
from whyrec.validation import validated

if TYPE_CHECKING:
    from whyrec.evaluation.leaderboard import Leaderboard
    from whyrec.evaluation.run import ProtocolName


def fit(
    data: Source,
    items: Source | None = None,
    method: str = DEFAULT_METHOD,
    *,
    preset: Preset = "recall",
    threads: int | None = None,
    **settings: Any,
) -> Model:
    """Train a model on a log: a path, or a pandas, polars or Arrow table. `items` holds their titles and attributes.

    Keywords are the method's settings, such as `min_support`, and the options for reading, such as `item_column`.
    """
    map_shards = _on_threads(threads)
    reading, settings = split_keywords(settings)
    recipe = validated(Recipe, {"method": method, "preset": preset, "settings": settings})
    resolved = recipe.resolve()
    log = read(data, items, reading)
    details = merged(log.items)
    trained = train(method, resolved, log.interactions, map_shards, details)
    training = files.Training(
        method=method,
        recipe={
            "method": method,
            "preset": preset,
            "settings": resolved.model_dump(mode="json", include=set(settings)),
        },
        settings=trained.settings.model_dump(mode="json"),
        data_hash=log.interactions.digest(),
        interactions=len(trained.sessions.items),
    )
    model = Model(trained.index, trained.settings, Stock(details), training, UserLog(log.interactions))
    model.report = log.report
    return model


def load(path: str | PathLike[str]) -> Model:
    """A model that `Model.save` or `whyrec models export` wrote."""
    saved, index, log = files.read(Path(path))
    users = None if log is None else UserLog(log)
    model = Model(index, saved.strategy, Stock(saved.items), saved.training, users, saved.name, saved.version)
    model.blocks = Blocks(index, saved.blocks)
    return model


def evaluate(
    data: Source,
    methods: str | Sequence[str] | Mapping[str, Mapping[str, Any]] = (),
    items: Source | None = None,
    *,
    protocol: "ProtocolName | None" = None,
    preset: Preset = "recall",
    grid: Mapping[str, Sequence[Any]] | None = None,
    metric: str | None = None,
    curve: bool = False,
    threads: int | None = None,
    **settings: Any,
) -> "Leaderboard":
    """Compare methods on a hidden part of the log, under the protocol that fits it. Nothing is stored.

    `methods` may map each name to its own settings. Keywords are settings of the protocol, such as `n`, or of every
    method that has them, and the options for reading.
    """
    from whyrec.evaluation.bench import Bench
    from whyrec.evaluation.leaderboard import Leaderboard
    from whyrec.evaluation.plan import Study
    from whyrec.evaluation.source import Data

    map_shards = _on_threads(threads)
    reading, settings = split_keywords(settings)
    if isinstance(methods, Mapping):
        settings |= {f"{name}.{key}": value for name, own in methods.items() for key, value in own.items()}
    asked = {"protocol": protocol, "preset": preset, "grid": grid or {}, "metric": metric, "curve": curve}
    names = [methods] if isinstance(methods, str) else list(methods)
    experiment = validated(Study, asked | {"method": names, "settings": settings})
    experiment.plan()  # refuses a bad request before the data is read
    log = read(data, items, reading)
    name = Path(data).name if isinstance(data, str | PathLike) else "in memory"
    options = reading.model_dump(mode="json", exclude_defaults=True)
    source = Data.of(log.interactions, "file", name, log.items, options)
    with in_keywords():
        return Leaderboard(**dict(Bench(source, experiment.plan(source.log), map_shards).evaluate().evaluation()))


def _on_threads(threads: int | None) -> MapShards:
    if threads is not None and threads < 1:
        raise InputError("threads: Input should be at least 1.")
    return MapShards(threads) if threads else MapShards()


def read(data: Source, items: Source | None, options: FileOptions) -> ReadLog:
    with in_keywords():
        return read_log(data, options, details=items)

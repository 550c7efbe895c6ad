"""`whyrec.fit` and `whyrec.load`: a model in the caller's own process, with no home folder, database or server."""

from os import PathLike
from pathlib import Path
from typing import Any

from whyrec.errors import InputError
from whyrec.ingest.options import FileOptions, in_keywords, split_keywords
from whyrec.ingest.reader import Log, read_log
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
    if threads is not None and threads < 1:
        raise InputError("threads: Input should be at least 1.")
    reading, settings = split_keywords(settings)
    recipe = validated(Recipe, {"method": method, "preset": preset, "settings": settings})
    resolved = recipe.resolve()
    log = read(data, items, reading)
    trained = train(method, resolved, log.interactions, MapShards(threads) if threads else MapShards())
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
    model = Model(trained.index, trained.settings, Stock(merged(log.items)), training, UserLog(log.interactions))
    model.report = log.report
    return model


def load(path: str | PathLike[str]) -> Model:
    """A model that `Model.save` or `whyrec models export` wrote."""
    saved, index, log = files.read(Path(path))
    users = None if log is None else UserLog(log)
    model = Model(index, saved.strategy, Stock(saved.items), saved.training, users, saved.name, saved.version)
    model.blocks = Blocks(index, saved.blocks)
    return model


def read(data: Source, items: Source | None, options: FileOptions) -> Log:
    with in_keywords():
        return read_log(data, options, details=items)

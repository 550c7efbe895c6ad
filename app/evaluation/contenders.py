"""Everything that can be evaluated: rule methods, baselines and rating predictors."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from whyrec.errors import InputError
from whyrec.evaluation.baselines import NoSettings, TrendingSettings, fixed_ranking, own_most_bought, popularity_catalog
from whyrec.evaluation.clock import working_seconds
from whyrec.evaluation.lists import FoldLists, from_index, from_predictor, in_steps
from whyrec.evaluation.ratings.matrix import Ratings
from whyrec.evaluation.ratings.predictors import PREDICTORS
from whyrec.evaluation.settings import RatingsSettings
from whyrec.evaluation.split import Fold
from whyrec.evaluation.steps import NO_ROWS
from whyrec.methods import training
from whyrec.methods.registry import METHODS, MethodSettings, Preset, Recipe
from whyrec.miners.arrays import Int64s
from whyrec.miners.settings import Settings
from whyrec.miners.shards import MapShards
from whyrec.rfer.index import build_index
from whyrec.rfer.strategy import Strategy
from whyrec.validation import validated

OWN = "own-most-bought"
_BASELINES: dict[str, tuple[str, type[Settings]]] = {
    "popular": ("The items in most sessions, whatever the history.", NoSettings),
    "trending": ("The items in most sessions of the last window, whatever the history.", TrendingSettings),
    OWN: ("The history's own most frequent items, and then the popular ones.", NoSettings),
}
CONTENDERS: dict[str, type[Settings]] = (
    {name: method.settings for name, method in METHODS.items()}
    | {name: settings for name, (_, settings) in _BASELINES.items()}
    | {name: predictor.settings for name, predictor in PREDICTORS.items()}
)


@dataclass(frozen=True)
class Contender(ABC):
    name: str
    summary: str
    settings: Settings
    tie_rule: ClassVar[str]

    @abstractmethod
    def answer(self, fold: Fold, map_shards: MapShards, with_ranking: bool = False) -> FoldLists: ...

    def answers(self, folds: list[Fold], map_shards: MapShards, with_ranking: bool = False) -> Iterator[FoldLists]:
        """One at a time, as each may hold a large index."""
        return (self.answer(fold, map_shards, with_ranking) for fold in folds)


@dataclass(frozen=True)
class RuleMethod(Contender):
    settings: MethodSettings
    tie_rule = (
        "go to the rule with more support, then to the shorter antecedent, then to the item's id; "
        "summed scores tie on the id alone"
    )

    def answer(self, fold: Fold, map_shards: MapShards, with_ranking: bool = False) -> FoldLists:
        start = working_seconds()
        trained = training.train(self.name, self.settings, fold.training(), map_shards, fold.details)
        seconds = working_seconds() - start
        answer = _trained_in(seconds, from_index(fold, trained.index, trained.settings, map_shards, with_ranking))
        adjusted = {name: value for name, value in trained.settings if value != getattr(self.settings, name)}
        return replace(answer, adjusted_settings=adjusted)


class Baseline(Contender):
    tie_rule = "go to the item in more training sessions, then to its id"

    def answer(self, fold: Fold, map_shards: MapShards, with_ranking: bool = False) -> FoldLists:
        start = working_seconds()
        window, strategy = getattr(self.settings, "window", None), Strategy(default_rules="complete")
        index = build_index(popularity_catalog(fold, window), map_shards)
        seconds = working_seconds() - start

        def answer_step(part: Fold, rows: Int64s) -> FoldLists:
            latest = build_index(popularity_catalog(fold, window, rows), map_shards) if len(rows) else index
            # It has no rule by which a repeat could earn its place, so repeats are let in unless they are ruled out.
            return from_index(part, latest, strategy, map_shards, False, allow_seen=fold.allow_seen is not False)

        answer = in_steps(fold, answer_step) if window else answer_step(fold, NO_ROWS)
        ranking = fixed_ranking(fold, index.consequents.astype(np.int32)) if with_ranking else None
        return _trained_in(seconds, replace(answer, ranking=ranking, rules=None))


class OwnMostBought(Contender):
    tie_rule = "go to the item that came last"

    def answer(self, fold: Fold, map_shards: MapShards, with_ranking: bool = False) -> FoldLists:
        if fold.allow_seen is False:
            raise InputError(f"{OWN} lists repeats, so it needs the protocol next-order or next-item, with seen items.")
        start = working_seconds()
        return _trained_in(0.0, FoldLists(own_most_bought(fold), seconds={"recommend": working_seconds() - start}))


class RatingPredictor(Contender):
    tie_rule = "go to the item's id"

    def answer(self, fold: Fold, map_shards: MapShards, with_ranking: bool = False) -> FoldLists:
        if not isinstance(fold.settings, RatingsSettings):
            raise InputError(f"{self.name} predicts ratings, so it needs the protocol ratings.")
        start = working_seconds()
        ratings = Ratings(*fold.popularity.sessions, fold.ratings(fold.training_rows))
        predict = PREDICTORS[self.name].fit(ratings, fold.item_count, self.settings, fold.settings.seed)
        return _trained_in(working_seconds() - start, from_predictor(fold, predict))

    def answers(self, folds: list[Fold], map_shards: MapShards, with_ranking: bool = False) -> Iterator[FoldLists]:
        """A predictor uses one thread, so the folds run side by side."""
        return iter(map_shards.local(lambda _, fold: self.answer(fold, map_shards), None, folds))


def _trained_in(seconds: float, answer: FoldLists) -> FoldLists:
    return replace(answer, seconds={"train": seconds, **answer.seconds})


def contender(name: str, preset: Preset, values: Mapping[str, Any]) -> Contender:
    """Only rule methods have presets."""
    if name in METHODS:
        settings = Recipe(method=name, preset=preset, settings=dict(values)).resolve()
        return RuleMethod(name, METHODS[name].summary, settings)
    if name in PREDICTORS:
        return RatingPredictor(name, PREDICTORS[name].summary, validated(CONTENDERS[name], values))
    return (OwnMostBought if name == OWN else Baseline)(name, _BASELINES[name][0], validated(CONTENDERS[name], values))

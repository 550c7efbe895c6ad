"""Choosing settings from a grid, and the precision-recall curve over min_confidence."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from whyrec.errors import InputError
from whyrec.evaluation.contenders import Contender, RatingPredictor, RuleMethod
from whyrec.evaluation.lists import FoldLists, from_index
from whyrec.evaluation.plan import Entry
from whyrec.evaluation.run import CurvePoint, Trial, Tuning
from whyrec.evaluation.scorecard import COSTLY, Scorecard
from whyrec.evaluation.settings import THRESHOLDS, TimeSettings
from whyrec.evaluation.split import Fold, Split
from whyrec.methods import training
from whyrec.methods.registry import METHODS
from whyrec.metrics.definitions import LOWER_IS_BETTER
from whyrec.metrics.ragged import Ragged
from whyrec.miners.shards import MapShards
from whyrec.rfer.index import build_index


class _Test(NamedTuple):
    """What each trial needs. It pickles, so that a cluster can run the trials."""

    folds: list[Fold]
    categories: Ragged | None = None
    thorough: bool = False
    threads: int = 1


def tune(
    entry: Entry, validation: Split, metric: str | None, categories: Ragged | None, map_shards: MapShards
) -> tuple[Contender, Tuning]:
    """The best point of the grid. Of equal ones, the first."""
    metric = metric or ("mae" if isinstance(entry.contender, RatingPredictor) else "ndcg")
    points, contenders = zip(*entry.trials, strict=True)
    # Points that differ in min_confidence alone share their mining.
    groups: dict[str, list[int]] = {}
    for number in sorted(range(len(points)), key=lambda number: points[number].get("min_confidence", 0)):
        groups.setdefault(contenders[number].settings.model_dump_json(exclude={"min_confidence"}), []).append(number)
    test = _Test(validation.folds, categories, metric in COSTLY, max(map_shards.threads // len(groups), 1))
    shards = [[contenders[number] for number in group] for group in groups.values()]
    # The limit is the whole process's: a trial that set it alone would lift it from the others on finishing.
    with threadpool_limits(1, "blas"):
        outcomes = map_shards(_try_group, test, shards)
    found = {
        number: trial
        for group, outcome in zip(groups.values(), outcomes, strict=True)
        for number, trial in zip(group, outcome, strict=True)
    }
    trials = [found[number].model_copy(update={"settings": point}) for number, point in enumerate(points)]
    sign = 1 if metric in LOWER_IS_BETTER else -1
    judged = [(sign * value, n) for n, trial in enumerate(trials) if (value := trial.metrics.get(metric)) is not None]
    if not judged:
        raise InputError(f"No point of the grid gave a figure for {metric}. {trials[0].refused or ''}".strip())
    best = min(judged)[1]
    return contenders[best], Tuning(metric=metric, best=points[best], trials=trials)


def can_restrict(method: RuleMethod) -> bool:
    """Whether a higher min_confidence needs no new mining. A miner restricts no default rules but its own."""
    kind = METHODS[method.name]
    return bool(kind.restrict) and method.settings.default_rules in ("off", kind.settings().default_rules)


def curve(method: RuleMethod, split: Split, map_shards: MapShards) -> list[CurvePoint]:
    thresholds = sorted({method.settings.min_confidence, *THRESHOLDS})
    methods: list[Contender] = [
        replace(method, settings=method.settings.model_copy(update={"min_confidence": value})) for value in thresholds
    ]
    (trials,) = map_shards.local(_try_group, _Test(split.folds, threads=map_shards.threads), [methods])
    return [
        CurvePoint.model_validate(
            {name: trial.metrics.get(name) for name in CurvePoint.model_fields} | {"min_confidence": threshold}
        )
        for threshold, trial in zip(thresholds, trials, strict=True)
        if trial.metrics.get("recall") is not None
    ]


def _try_group(test: _Test, contenders: list[Contender]) -> list[Trial]:
    map_shards = MapShards(test.threads)
    cards = [Scorecard(map_shards, test.categories, test.thorough) for _ in contenders]
    try:
        for fold in test.folds:
            for card, answer in zip(cards, _answers(contenders, fold, map_shards, test.thorough), strict=True):
                card.add(fold, answer)
    except InputError as error:
        return [Trial(settings={}, refused=str(error)) for _ in cards]
    return [Trial(settings={}, metrics=card.metrics(card.estimates())) for card in cards]


def _answers(contenders: list[Contender], fold: Fold, map_shards: MapShards, with_ranking: bool) -> Iterator[FoldLists]:
    """Of one method at rising values of min_confidence."""
    mined = None
    for method in contenders:
        if not isinstance(method, RuleMethod):
            yield method.answer(fold, map_shards, with_ranking)
            continue
        restrict = METHODS[method.name].restrict
        # Where min_support was raised to fit max_rules, a higher threshold may need less of a rise.
        if mined and restrict and can_restrict(method) and not mined.catalog.adjusted_settings:
            catalog = restrict(mined.catalog, mined.sessions, method.settings)
        else:
            mined = training.mine(method.name, method.settings, fold.training(), map_shards, fold.details)
            catalog = mined.catalog
        index = build_index(catalog, map_shards)
        if isinstance(fold.settings, TimeSettings):
            index = training.with_trust(index, mined)
        yield from_index(fold, index, mined.settings, map_shards, with_ranking)

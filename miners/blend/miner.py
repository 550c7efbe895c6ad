"""From sessions to a catalog: learn on folds, then give strengths to the rules of the whole log."""

from bisect import bisect_right
from dataclasses import replace

import numpy as np

from whyrec.miners.blend.attributes.term import AttributeTerm
from whyrec.miners.blend.blas import one_blas_thread
from whyrec.miners.blend.fitting import fit
from whyrec.miners.blend.folds import ValidationFold, folds_in_time, random_folds, ticks_of, whole_log
from whyrec.miners.blend.log import Log
from whyrec.miners.blend.ranges import Ranges
from whyrec.miners.blend.rules import catalog_of
from whyrec.miners.blend.scorer import Scorer
from whyrec.miners.blend.settings import BlendSettings
from whyrec.miners.blend.statistics import Statistics, by_person, gather_statistics, rules_per_item
from whyrec.miners.catalog import AGAIN, ANY, EARLIER, REORDER, Catalog
from whyrec.miners.errors import InputError
from whyrec.miners.inverted import Census
from whyrec.miners.sessions import Sessions
from whyrec.miners.shards import MapShards

FEWEST_TO_LEARN = 2_000  # events; a smaller log would teach its noise
_MOST_FOLDS = 10
_FOLD_STEPS = 2_000_000_000  # the counting that all folds together may cost, unless one costs more
_SESSIONS_FOR_ONE_FOLD = 250_000  # with fewer, one fold in time holds too few to learn what people take again
_STEPS_PER_RULE = 200  # more than its time, as each rule of each fold stays in memory
_LONGEST_WINDOW = 100  # of a history that is learned from; older items get the weights of the oldest
_SAMPLED_ITEMS = 8_192


@one_blas_thread()
def mine(sessions: Sessions, settings: BlendSettings, map_shards: MapShards) -> Catalog:
    log, random = Log.of(sessions, settings.goal), np.random.default_rng(settings.fit_seed)
    k, cost = _budget(log, settings, map_shards.during(0, 0.01))
    adjusted, settings = {"k": k} if k < settings.k else {}, settings.model_copy(update={"k": k})
    log, folds = _folds(log, settings, int(np.clip(_FOLD_STEPS // cost, 1, _MOST_FOLDS)), random)
    scorer, ranges = _learn(folds, log, settings, random, map_shards.during(0.02, 0.75))
    statistics = gather_statistics(log, settings, map_shards.during(0.75, 0.95))
    for scope, known in ranges.items():
        known.confine(statistics.pairs[scope])
    if scorer is None:
        if not (statistics.repeats or any(len(evidence.consequents) for evidence in statistics.pairs.values())):
            return replace(Catalog.of_default_rules(sessions), adjusted_settings=adjusted)
        scorer = _untrained(log, whole_log(log), statistics, settings, random)
    catalog = catalog_of(scorer, log, statistics, settings, map_shards.during(0.95, 1))
    if sessions.attributes is not None:
        term = (
            scorer.terms[0] if scorer.terms else AttributeTerm(sessions, [], len(scorer.age_basis), random, map_shards)
        )
        assert isinstance(term, AttributeTerm)
        rules = term.rules(statistics.pairs[ANY], settings, settings.max_rules - len(catalog), map_shards.during(1, 1))
        catalog = replace(catalog, attributes=rules)
    return replace(catalog, adjusted_settings=adjusted)


def _budget(log: Log, settings: BlendSettings, map_shards: MapShards) -> tuple[int, int]:
    """The highest k whose rules fit max_rules, and the steps that it takes to count them."""
    item_count, census = len(log.source.vocabulary), Census(log.source, map_shards)
    censuses = {scope: census for scope in log.scopes if scope not in (AGAIN, REORDER)}
    if EARLIER in censuses:
        censuses[EARLIER] = Census(by_person(log), map_shards)
    is_antecedent = census.people >= settings.min_antecedent_support
    partners = {scope: each.partners[is_antecedent].clip(max=item_count - 1) for scope, each in censuses.items()}

    def most_rules(k: int) -> int:
        """Every item has a default rule, and may have `again` rules."""
        pairs = sum(int(counts.clip(max=rules_per_item(k, scope)).sum()) for scope, counts in partners.items())
        return pairs + item_count * (1 + len(log.scopes) - len(partners))

    if k := bisect_right(range(1, settings.k + 1), settings.max_rules, key=most_rules):
        return k, most_rules(k) * _STEPS_PER_RULE + sum(int(each.partners.sum()) for each in censuses.values())
    raise InputError(
        f"max_rules = {settings.max_rules:,} is too few for {item_count:,} items. "
        f"max_rules = {most_rules(1):,} fits, with one rule for each antecedent."
    )


def _window(sessions: Sessions, settings: BlendSettings) -> int:
    if settings.history == "all" or not sessions.ordered:
        return _LONGEST_WINDOW
    return 1 if settings.history == "rule" else min(settings.history, _LONGEST_WINDOW)


def _folds(
    log: Log, settings: BlendSettings, count: int, random: np.random.Generator
) -> tuple[Log, list[ValidationFold]]:
    """The log gets ticks only where there are folds in time to learn their worth from."""
    if not settings.fit_steps or len(log.items) < FEWEST_TO_LEARN:
        return log, []
    if settings.fade and log.times is not None:
        fading = replace(log, ticks=ticks_of(log))
        is_short = REORDER in log.scopes and len(log.starts) < _SESSIONS_FOR_ONE_FOLD
        if folds := folds_in_time(fading, max(count, 2) if is_short else count):
            return fading, folds
    return log, random_folds(log, random, count)


def _learn(
    folds: list[ValidationFold], log: Log, settings: BlendSettings, random: np.random.Generator, map_shards: MapShards
) -> tuple[Scorer | None, dict[int, Ranges]]:
    """There is no scorer if no fold has both rules and something to teach."""
    mined_folds = []
    for number, fold in enumerate(folds):
        stage = map_shards.during(0, 0.5).during(number / len(folds), (number + 1) / len(folds))
        statistics = gather_statistics(fold.mined_part(), settings, stage)
        if _scopes_with_rules(statistics) and fold.teaches(statistics.pairs[ANY].item_supports):
            mined_folds.append((fold, statistics))
    if not mined_folds:
        return None, {}
    fullest = max(mined_folds, key=lambda mined: len(_scopes_with_rules(mined[1])))
    scorer = _untrained(log, *fullest, settings, random)
    if log.source.attributes is not None:
        pairs = [(fold, statistics.pairs[ANY]) for fold, statistics in mined_folds]
        scorer.terms.append(
            AttributeTerm(log.source, pairs, len(scorer.age_basis), random, map_shards.during(0.5, 0.5))
        )
    fit(
        scorer,
        mined_folds,
        _window(log.source, settings),
        settings.fit_steps,
        settings.fit_seed,
        map_shards.during(0.5, 1),
    )
    if REORDER in scorer.returning:
        scorer = scorer.with_usual_priors([statistics.pairs[ANY] for _, statistics in mined_folds])
    return scorer, {
        scope: Ranges.of([statistics.pairs[scope] for _, statistics in mined_folds]) for scope in scorer.rules
    }


def _scopes_with_rules(statistics: Statistics) -> list[int]:
    return [*(scope for scope, evidence in statistics.pairs.items() if len(evidence.consequents)), *statistics.repeats]


def _untrained(
    log: Log, fold: ValidationFold, statistics: Statistics, settings: BlendSettings, random: np.random.Generator
) -> Scorer:
    window = _window(log.source, settings)
    sample = fold.draw(random, window, _SAMPLED_ITEMS) if statistics.repeats else None
    return Scorer.untrained(log.reading, log.scopes, statistics, sample, window if log.source.ordered else 1, random)

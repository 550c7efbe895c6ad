"""From sessions to a catalog: learn on folds, then give strengths to the rules of the whole log."""

from bisect import bisect_right
from dataclasses import replace

import numpy as np

from whyrec.miners.arrays import Float32s, Int64s
from whyrec.miners.blend.blas import one_blas_thread
from whyrec.miners.blend.fitting import fit
from whyrec.miners.blend.folds import Ticks, ValidationFold, folds_in_time, random_folds, ticks_of
from whyrec.miners.blend.pairs import Evidence, gather_evidence
from whyrec.miners.blend.ranges import Ranges
from whyrec.miners.blend.scorer import STRENGTHS, Scorer
from whyrec.miners.blend.settings import BlendSettings
from whyrec.miners.catalog import Catalog
from whyrec.miners.errors import InputError
from whyrec.miners.inverted import Census
from whyrec.miners.sessions import Sessions
from whyrec.miners.shards import MapShards, split

_MOST_FOLDS = 10
_FOLD_STEPS = 2_000_000_000  # the counting that all folds together may cost, unless one costs more
_STEPS_PER_RULE = 200  # more than its time, as each rule of each fold stays in memory
_LONGEST_WINDOW = 100  # of a history that is learned from; older items get the weights of the oldest
_RULES_PER_SHARD = 50_000


@one_blas_thread()
def mine(sessions: Sessions, settings: BlendSettings, map_shards: MapShards) -> Catalog:
    census = Census(sessions, map_shards.during(0, 0.01))
    partners = census.partners[census.people >= settings.min_antecedent_support].clip(max=len(census.supports) - 1)
    k = _k_that_fits(partners, len(census.supports), settings)
    adjusted, settings = {"k": k} if k < settings.k else {}, settings.model_copy(update={"k": k})
    cost = partners.clip(max=k).sum() * _STEPS_PER_RULE + census.partners.sum() + 1
    random = np.random.default_rng(settings.fit_seed)
    folds, ticks = _folds(sessions, settings, int(np.clip(_FOLD_STEPS // cost, 1, _MOST_FOLDS)), random)
    learned = _learn(folds, ticks, settings, random, map_shards.during(0.02, 0.75))
    evidence = gather_evidence(sessions, ticks, settings, map_shards.during(0.75, 0.95))
    if not len(evidence.consequents):
        return replace(Catalog.of_default_rules(sessions), adjusted_settings=adjusted)
    if learned:
        scorer, ranges = learned
        ranges.confine(evidence)
    else:
        scorer = Scorer.untrained(evidence, _ages(sessions, settings), random)
    return _apply(scorer, sessions, evidence, adjusted, map_shards.during(0.95, 1))


def _k_that_fits(partners: Int64s, item_count: int, settings: BlendSettings) -> int:
    """`partners` bounds each antecedent's rules, and every item has a default rule."""
    room = settings.max_rules - item_count
    if k := bisect_right(range(1, settings.k + 1), room, key=lambda k: int(partners.clip(max=k).sum())):
        return k
    raise InputError(
        f"max_rules = {settings.max_rules:,} is too few for {item_count:,} items. "
        f"max_rules = {item_count + np.count_nonzero(partners):,} fits, with one rule for each antecedent."
    )


def _window(sessions: Sessions, settings: BlendSettings) -> int:
    if settings.history == "all" or not sessions.ordered:
        return _LONGEST_WINDOW
    return 1 if settings.history == "rule" else min(settings.history, _LONGEST_WINDOW)


def _ages(sessions: Sessions, settings: BlendSettings) -> int:
    return _window(sessions, settings) if sessions.ordered else 1


def _folds(
    sessions: Sessions, settings: BlendSettings, count: int, random: np.random.Generator
) -> tuple[list[ValidationFold], Ticks | None]:
    """Times count only where there are folds in time to learn their worth from."""
    if not settings.fit_steps:
        return [], None
    ticks = ticks_of(sessions) if settings.fade else None
    if ticks is not None and (folds := folds_in_time(sessions, ticks, count)):
        return folds, ticks
    return random_folds(sessions, random, count), None


def _learn(
    folds: list[ValidationFold],
    ticks: Ticks | None,
    settings: BlendSettings,
    random: np.random.Generator,
    map_shards: MapShards,
) -> tuple[Scorer, Ranges] | None:
    """None if no fold has both a rule and something to teach."""
    mined_folds = []
    for number, fold in enumerate(folds):
        stage = map_shards.during(0, 0.5).during(number / len(folds), (number + 1) / len(folds))
        evidence = gather_evidence(*fold.mined_part(ticks), settings, stage)
        if len(evidence.consequents) and fold.teaches(evidence.item_supports):
            mined_folds.append((fold, evidence))
    if not mined_folds:
        return None
    sessions = folds[0].sessions
    scorer = Scorer.untrained(mined_folds[0][1], _ages(sessions, settings), random)
    fit(
        scorer,
        mined_folds,
        _window(sessions, settings),
        settings.fit_steps,
        settings.fit_seed,
        map_shards.during(0.5, 1),
    )
    return scorer, Ranges.of([evidence for _, evidence in mined_folds])


def _apply(
    scorer: Scorer, sessions: Sessions, evidence: Evidence, adjusted: dict[str, int], map_shards: MapShards
) -> Catalog:
    """Scaled so that the latest item's weights are 1. With only one age, a rule needs only one strength."""
    weights, count = scorer.age_weights().astype(np.float32), len(evidence.consequents)
    width = STRENGTHS if len(weights) > 1 else 1
    scaling = np.diag(weights[0]) if width > 1 else weights.T
    strengths = np.zeros((count, width), np.float32)

    def fill(_: None, shard: tuple[int, int]) -> None:
        first, last = evidence.starts[list(shard)]
        strengths[first:last] = scorer.strengths(evidence, np.arange(*shard)) @ scaling

    map_shards.local(fill, None, split(evidence.starts, 1 + count // _RULES_PER_SHARD))
    return _catalog(
        sessions, evidence, strengths, (weights / weights[0]).T[:width].copy(), adjusted
    ).with_default_rules(scorer.priors(evidence))


def _catalog(
    sessions: Sessions, evidence: Evidence, strengths: Float32s, age_weights: Float32s, adjusted: dict[str, int]
) -> Catalog:
    items, supports = np.arange(len(sessions.vocabulary), dtype=np.int32), evidence.item_supports.astype(np.uint32)
    lengths = np.diff(evidence.starts)
    return Catalog(
        vocabulary=sessions.vocabulary,
        item_supports=supports,
        session_count=len(sessions),
        antecedents=np.repeat(items, lengths)[:, None],
        consequents=evidence.consequents,
        supports=evidence.supports,
        antecedent_supports=np.repeat(supports, lengths),
        strengths=strengths,
        age_weights=age_weights,
        adjusted_settings=adjusted,
    )

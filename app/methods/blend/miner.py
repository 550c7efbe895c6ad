"""From sessions to a catalog: learn on folds, then give strengths to the rules of the whole log."""

from bisect import bisect_right

import numpy as np
from threadpoolctl import threadpool_limits

from whyrec.errors import InputError
from whyrec.methods.blend.fitting import fit
from whyrec.methods.blend.folds import Fold, Ticks, folds_in_time, random_folds, ticks_of
from whyrec.methods.blend.known import Known
from whyrec.methods.blend.model import STRENGTHS, Model
from whyrec.methods.blend.settings import Blend
from whyrec.miners.arrays import Float32s, Int64s
from whyrec.miners.blend import Evidence, gather_evidence
from whyrec.miners.catalog import NO_ITEM, Catalog
from whyrec.miners.inverted import Census
from whyrec.miners.sessions import Sessions
from whyrec.miners.shards import MapShards, split

_MOST_FOLDS = 10
_FOLD_STEPS = 2_000_000_000  # the counting that all folds together may cost, unless one costs more
_STEPS_PER_RULE = 200  # more than its time, as each rule of each fold stays in memory
_LONGEST_WINDOW = 100  # of a history that is learned from; older items get the weights of the oldest
_RULES_PER_SHARD = 50_000


def mine(sessions: Sessions, settings: Blend, map_shards: MapShards) -> Catalog:
    census = Census(sessions, map_shards.during(0, 0.01))
    partners = census.partners[census.supports >= settings.min_antecedent_support].clip(max=len(census.supports) - 1)
    k = _k_that_fits(partners, len(census.supports), settings)
    adjusted, settings = {"k": k} if k < settings.k else {}, settings.model_copy(update={"k": k})
    cost = partners.clip(max=k).sum() * _STEPS_PER_RULE + census.partners.sum() + 1
    random = np.random.default_rng(settings.fit_seed)
    folds, ticks = _folds(sessions, settings, int(np.clip(_FOLD_STEPS // cost, 1, _MOST_FOLDS)), random)
    # BLAS would round differently with each number of its own threads. Lifting the limit would race with other fits.
    threadpool_limits(1, "blas")
    learned = _learn(folds, ticks, settings, random, map_shards.during(0.02, 0.75))
    evidence = gather_evidence(sessions, ticks, settings, map_shards.during(0.75, 0.95))
    if not len(evidence.consequents):
        shares = (evidence.item_supports[:, None] / len(sessions)).astype(np.float32)
        return _catalog(sessions, evidence, shares, np.ones((1, 1), np.float32), adjusted)
    if learned:
        model, known = learned
        known.confine(evidence)
    else:
        model = Model.untrained(evidence, _ages(sessions, settings), random)
    return _apply(model, sessions, evidence, adjusted, map_shards.during(0.95, 1))


def _k_that_fits(partners: Int64s, item_count: int, settings: Blend) -> int:
    """`partners` bounds each antecedent's rules, and every item has a default rule."""
    room = settings.max_rules - item_count
    if k := bisect_right(range(1, settings.k + 1), room, key=lambda k: int(partners.clip(max=k).sum())):
        return k
    raise InputError(
        f"max_rules = {settings.max_rules:,} is too few for {item_count:,} items. "
        f"max_rules = {item_count + np.count_nonzero(partners):,} fits, with one rule for each antecedent."
    )


def _window(sessions: Sessions, settings: Blend) -> int:
    if settings.history == "all" or not sessions.ordered:
        return _LONGEST_WINDOW
    return 1 if settings.history == "rule" else min(settings.history, _LONGEST_WINDOW)


def _ages(sessions: Sessions, settings: Blend) -> int:
    return _window(sessions, settings) if sessions.ordered else 1


def _folds(
    sessions: Sessions, settings: Blend, count: int, random: np.random.Generator
) -> tuple[list[Fold], Ticks | None]:
    """Times count only where there are folds in time to learn their worth from."""
    if not settings.fit_steps:
        return [], None
    ticks = ticks_of(sessions) if settings.fade else None
    if ticks is not None and (folds := folds_in_time(sessions, ticks, count)):
        return folds, ticks
    return random_folds(sessions, random, count), None


def _learn(
    folds: list[Fold], ticks: Ticks | None, settings: Blend, random: np.random.Generator, map_shards: MapShards
) -> tuple[Model, Known] | None:
    """None if no fold has both a rule and something to teach."""
    rehearsals = []
    for number, fold in enumerate(folds):
        stage = map_shards.during(0, 0.5).during(number / len(folds), (number + 1) / len(folds))
        evidence = gather_evidence(*fold.mined_part(ticks), settings, stage)
        if len(evidence.consequents) and fold.teaches(evidence.item_supports):
            rehearsals.append((fold, evidence))
    if not rehearsals:
        return None
    sessions = folds[0].sessions
    model = Model.untrained(rehearsals[0][1], _ages(sessions, settings), random)
    fit(
        model, rehearsals, _window(sessions, settings), settings.fit_steps, settings.fit_seed, map_shards.during(0.5, 1)
    )
    return model, Known.of([evidence for _, evidence in rehearsals])


def _apply(
    model: Model, sessions: Sessions, evidence: Evidence, adjusted: dict[str, int], map_shards: MapShards
) -> Catalog:
    """Scaled so that the latest item's weights are 1. With only one age, a rule needs only one strength."""
    weights, count = model.age_weights().astype(np.float32), len(evidence.consequents)
    width = STRENGTHS if len(weights) > 1 else 1
    scaling = np.diag(weights[0]) if width > 1 else weights.T
    strengths = np.zeros((count + len(sessions.vocabulary), width), np.float32)
    strengths[count:, 0] = model.priors(evidence)

    def fill(_: None, shard: tuple[int, int]) -> None:
        first, last = evidence.starts[list(shard)]
        strengths[first:last] = model.strengths(evidence, np.arange(*shard)) @ scaling

    map_shards.local(fill, None, split(evidence.starts, 1 + count // _RULES_PER_SHARD))
    return _catalog(sessions, evidence, strengths, (weights / weights[0]).T[:width].copy(), adjusted)


def _catalog(
    sessions: Sessions, evidence: Evidence, strengths: Float32s, age_weights: Float32s, adjusted: dict[str, int]
) -> Catalog:
    """The pair rules, then each item's default rule."""
    items, supports = np.arange(len(sessions.vocabulary), dtype=np.int32), evidence.item_supports.astype(np.uint32)
    lengths = np.append(np.diff(evidence.starts), len(items))
    return Catalog(
        vocabulary=sessions.vocabulary,
        item_supports=supports,
        session_count=len(sessions),
        antecedents=np.repeat(np.append(items, np.int32(NO_ITEM)), lengths)[:, None],
        consequents=np.append(evidence.consequents, items.view(np.uint32)),
        supports=np.append(evidence.supports, supports),
        antecedent_supports=np.repeat(np.append(supports, np.uint32(len(sessions))), lengths),
        strengths=strengths,
        age_weights=age_weights,
        adjusted_settings=adjusted,
    )

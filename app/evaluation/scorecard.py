"""From a method's answers to its figures."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

from whyrec.evaluation.lists import FoldLists, HiddenRanks
from whyrec.evaluation.run import Flow
from whyrec.evaluation.settings import RatingsSettings
from whyrec.evaluation.split import Fold
from whyrec.metrics import accuracy, bias, comprehensibility
from whyrec.metrics.definitions import DEFINITIONS
from whyrec.metrics.estimates import Estimate, Mean, harmonic_mean
from whyrec.metrics.ragged import Ragged
from whyrec.miners.arrays import Int32s
from whyrec.miners.shards import MapShards
from whyrec.rfer.index import NO_RULE

# The figures that cost more than the lists themselves, which tuning skips unless it is judged by one.
COSTLY = frozenset({"auroc", "diversity", "calibration"})


@dataclass
class Scorecard:
    """Gathers one method's folds. A user who is tested in several folds counts once in the intervals."""

    map_shards: MapShards
    categories: Ragged | None = None
    thorough: bool = True
    seconds: Counter[str] = field(default_factory=Counter)
    adjusted_settings: dict[str, Any] = field(default_factory=dict)  # those of the last fold that had any
    _users: list[Int32s] = field(default_factory=list)
    _means: dict[str, list[Mean]] = field(default_factory=lambda: defaultdict(list))
    _totals: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    _links: Counter[tuple[str, str]] = field(default_factory=Counter)

    def add(self, fold: Fold, answer: FoldLists) -> None:
        lists, popularity = answer.lists, fold.popularity
        means = _accuracy(fold, answer) | bias.popularity_bias(lists, popularity)
        totals = {"item_coverage": bias.item_coverage(lists, popularity)}
        if self.thorough:
            means["diversity"] = bias.diversity(lists, popularity, self.map_shards)
            means["calibration"] = bias.calibration(fold.histories, lists, popularity, self.categories)
        if rules := answer.rules:
            is_popular = popularity.is_popular[rules.items]
            totals |= comprehensibility.rule_shares(rules.index, is_popular)
            if self.thorough and rules.causes is not None:
                by_rule = rules.causes != NO_RULE
                is_relevant = lists.found_in(fold.relevant)[by_rule]
                self._links += comprehensibility.flows(rules.index, is_popular, rules.causes[by_rule], is_relevant)
        self._users.append(fold.users)
        for name, mean in means.items():
            self._means[name].append(mean)
        for name, total in totals.items():
            self._totals[name].append(total)
        self.seconds.update(answer.seconds)
        self.adjusted_settings |= answer.adjusted_settings

    def estimates(self) -> dict[str, Estimate]:
        """The means over users that are defined."""
        users = np.unique(np.concatenate(self._users), return_inverse=True)[1]
        found = {}
        for name, means in self._means.items():
            totals, weights = (np.bincount(users, np.concatenate(parts)) for parts in zip(*means, strict=True))
            if estimate := Mean(totals.astype(np.float64), weights.astype(np.float64)).estimate():
                found[name] = estimate
        if "mse" in found:
            found["rmse"] = found.pop("mse").root()
        if "recall" in found:
            found["f1"] = harmonic_mean(found["precision"], found["recall"])
        return {name: found[name] for name in DEFINITIONS if name in found}

    def metrics(self, estimates: dict[str, Estimate]) -> dict[str, float | None]:
        """Figures of a whole fold, such as the number of rules, are averaged over the folds."""
        figures: dict[str, float | None] = dict.fromkeys(self._means)
        figures |= {name: estimate.value for name, estimate in estimates.items()}
        figures |= {name: fmean(totals) for name, totals in self._totals.items()}
        return {name: figures[name] for name in DEFINITIONS if name in figures}

    def flows(self) -> list[Flow]:
        return [Flow(source=source, target=target, count=count) for (source, target), count in self._links.items()]


def _accuracy(fold: Fold, answer: FoldLists) -> dict[str, Mean]:
    settings = fold.settings
    means = accuracy.ranking_accuracy(answer.lists, fold.relevant, settings.n)
    if not isinstance(settings, RatingsSettings):
        parts = {"new_item_recall": fold.is_new}
        if fold.has_repeats:
            parts |= {"repeat_recall": fold.is_repeat, "discovery_recall": ~fold.is_repeat}
            means["repeat_share"] = accuracy.share_in(answer.lists, fold.histories)
        elif answer.ranking:
            means["auroc"] = _auroc(fold, answer.ranking)
        return means | {name: accuracy.share_in(fold.hidden.where(part), answer.lists) for name, part in parts.items()}
    means["precision"] = Mean.of(means.pop("list_precision").totals)
    if answer.predictions is None:
        return means
    clipped = np.clip(answer.predictions, settings.lowest_rating, settings.highest_rating)
    return means | accuracy.rating_errors(fold.hidden, fold.ratings(fold.hidden_rows), clipped)


def _auroc(fold: Fold, ranking: HiddenRanks) -> Mean:
    is_known = fold.popularity.supports > 0
    own = sum(items.where(is_known[items.values]).lengths for items in (fold.histories, fold.hidden))
    ranks = Ragged(fold.hidden.starts, ranking.ranks.astype(np.int32))
    return accuracy.auroc(ranks, ranking.scored, np.asarray(is_known.sum() - own))

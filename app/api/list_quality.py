"""The metrics of each placement's lists. All processes and replicas count into the database, and so report alike."""

from collections.abc import Callable, Iterator

from prometheus_client.core import GaugeMetricFamily, Metric

from whyrec.errors import Unavailable
from whyrec.serving.replica import Replica
from whyrec.store import traffic
from whyrec.store.records import now

_HOURS = 2
_GAUGES = {
    "lists": "Lists in this hour and the one before, which the shares are of.",
    "fill_share": "The share of listed items that popularity put there, and no rule.",
    "unknown_share": "The share of the requests' items that the model did not know.",
    "top_item_share": "The share of lists that held the item that was listed most.",
}
_LABELS = ["placement", "model"]


def list_quality(replica: Replica, is_shown: Callable[[str], bool]) -> Iterator[Metric]:
    """`is_shown` picks the models."""
    yield _model_ages(replica, is_shown)
    if replica.store.away:
        return
    try:
        replica.traffic.flush()
        counted = traffic.summary(replica.store, _HOURS, with_clicks=False)
    except Unavailable:
        return
    for name, meaning in _GAUGES.items():
        gauge = GaugeMetricFamily(f"whyrec_placement_{name}", meaning, labels=_LABELS)
        for one in counted:
            if one.lists and is_shown(one.model):
                gauge.add_metric([one.placement or "", one.model], getattr(one, name))
        yield gauge


def _model_ages(replica: Replica, is_shown: Callable[[str], bool]) -> Metric:
    snapshot, ages = replica.snapshot, dict[tuple[str, str], float]()
    used = [(one.name, *wanted) for one in snapshot.placements.values() for wanted in one.versions]
    for placement, model, number in [*used, *(("", model, None) for model in snapshot.models)]:
        if is_shown(model) and (version := replica.ready(model, number)):
            ages[placement, model] = max((now() - version.created_at).total_seconds(), ages.get((placement, model), 0))
    meaning = "The time since the oldest version that serves the placement was trained."
    gauge = GaugeMetricFamily("whyrec_placement_model_age_seconds", meaning, labels=_LABELS)
    for labels, age in sorted(ages.items()):
        gauge.add_metric(labels, age)
    return gauge

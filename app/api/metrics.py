"""Prometheus metrics."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, product
from typing import get_args

from fastapi import Request
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily, Metric

from whyrec.api.access import GrantDep, ReplicaDep, scoped_router
from whyrec.api.confinement import confined
from whyrec.api.list_quality import list_quality
from whyrec.api.meter import BOUNDS, Meter
from whyrec.errors import Unavailable
from whyrec.serving.follower import Follower
from whyrec.serving.replica import Replica
from whyrec.store import jobs, workers
from whyrec.store.database import Store
from whyrec.store.grants import Grant

router = scoped_router("read", tags=["Health"])


@router.get("/metrics", response_class=PlainTextResponse)
@confined()
def metrics(replica: ReplicaDep, grant: GrantDep, request: Request) -> bytes:
    """In Prometheus's text format. Requests are counted over all the processes that share this port.
    A bound key gets only the metrics of its models."""
    return generate_latest(_Scrape(replica, grant, request.app.state.meter, request.app.state.follower))


@dataclass(frozen=True)
class _Scrape:
    replica: Replica
    grant: Grant
    meter: Meter
    follower: Follower

    def collect(self) -> Iterator[Metric]:
        serving = GaugeMetricFamily("whyrec_model_version", "The version that is being served.", labels=["model"])
        for model, version in self.replica.serving().items():
            if self.grant.reaches_model(model):
                serving.add_metric([model], version)
        yield serving
        yield from list_quality(self.replica, self.grant.reaches_model)
        if not self.grant.is_bound:
            yield from self._of_installation()

    def _of_installation(self) -> Iterator[Metric]:
        yield _requests(self.meter)
        failing = GaugeMetricFamily("whyrec_chore_failing", "Whether a chore's last turn failed.", labels=["chore"])
        for chore in self.follower.chores:
            failing.add_metric([chore.name], bool(chore.failure))
        yield failing
        try:
            stored = _work(self.replica.store)
        except Unavailable:
            stored = []
        yield GaugeMetricFamily("whyrec_database_up", "Whether the database answered this scrape.", bool(stored))
        yield from stored


def _requests(meter: Meter) -> Metric:
    histogram = HistogramMetricFamily(
        "whyrec_request_duration_seconds", "The time taken to answer.", labels=["method", "route", "status"]
    )
    bounds = [*map(str, BOUNDS), "+Inf"]
    for (method, route, status), (*counts, seconds) in sorted(meter.totals().items()):
        histogram.add_metric([method, route, str(status)], list(zip(bounds, accumulate(counts), strict=True)), seconds)
    return histogram


def _work(store: Store) -> list[Metric]:
    counts = jobs.counts(store)
    kept = GaugeMetricFamily("whyrec_jobs", "Jobs that are unfinished, or finished lately.", labels=["kind", "status"])
    for labels in product(get_args(jobs.Kind), get_args(jobs.Status)):
        kept.add_metric(labels, counts.get(labels, 0))
    return [kept, GaugeMetricFamily("whyrec_workers", "Workers that are alive.", len(workers.alive(store)))]

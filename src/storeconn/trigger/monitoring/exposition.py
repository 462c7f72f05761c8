"""Listeners' figures in Prometheus's text format."""

import itertools
from collections.abc import Iterator, Sequence

from prometheus_client.core import HistogramMetricFamily, Metric
from prometheus_client.exposition import generate_latest
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from storeconn.telemetry.instruments import BUCKETS
from storeconn.trigger.monitoring.metrics import FIGURES, Monitor, named, samples

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def page(monitors: Sequence[Monitor]) -> bytes:
    """The page that Prometheus scrapes."""
    return generate_latest(_Collector(monitors))


class _Collector(Collector):
    def __init__(self, monitors: Sequence[Monitor]) -> None:
        self._monitors = monitors

    def collect(self) -> Iterator[Metric]:
        for figure in FIGURES:
            name, unit, description = figure.instrument
            name = name.replace(".", "_") + "_seconds" * (unit == "s")
            family = Metric(name, description, "counter" if figure.only_rises else "gauge")
            for labels, value in samples(figure, self._monitors):
                family.add_sample(name + "_total" * figure.only_rises, dict(labels), value)
            yield family
        histogram = HistogramMetricFamily(
            "storeconn_listener_delivery_seconds",
            "Deliveries, from claim to action.",
            labels=("listener", "handler", "status"),
        )
        bounds = [*map(floatToGoString, BUCKETS), "+Inf"]
        for name, monitor in named(self._monitors):
            for key, durations in monitor.durations.copy().items():
                buckets = list(zip(bounds, itertools.accumulate(durations.counts), strict=True))
                histogram.add_metric((name, *key), buckets, durations.total)
        yield histogram

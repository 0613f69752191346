"""Prometheus metrics: this process's own, and the library's from the database."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from prometheus_client import REGISTRY, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from videotovecs.services.context import AppContext
from videotovecs.services.stats import MetricValues, get_metric_values


class _MetricSpec(NamedTuple):
    name: str
    label_name: str
    help_text: str

    def build_family(
        self,
        family_type: type[GaugeMetricFamily | CounterMetricFamily],
        values_by_label: Mapping[str, float],
    ) -> Metric:
        family = family_type(f"videotovecs_{self.name}", self.help_text, labels=[self.label_name])
        for label, value in values_by_label.items():
            family.add_metric([label], value)
        return family


_VIDEOS = _MetricSpec("videos", "status", "Videos in the library.")
_QUEUE_DEPTH = _MetricSpec("queue_depth", "queue", "Waiting jobs.")
_QUEUE_AGE = _MetricSpec("queue_age_seconds", "queue", "Age of the oldest waiting job.")
_WORKERS = _MetricSpec("workers", "device", "Live worker processes.")
_COUNTERS = (
    _MetricSpec("indexed", "queue", "Videos indexed."),
    _MetricSpec("failures", "code", "Videos that could not be indexed."),
    _MetricSpec("stage_seconds", "stage", "Time that videos spent in each stage."),
)


def render_metrics(context: AppContext) -> bytes:
    with context.read() as uow:
        values = get_metric_values(uow, [spec.name for spec in _COUNTERS])
    return generate_latest(REGISTRY) + generate_latest(_LibraryCollector(values))


@dataclass(frozen=True)
class _LibraryCollector:
    values: MetricValues

    def collect(self) -> Iterator[Metric]:
        queues = self.values.queues.items()
        gauges: dict[_MetricSpec, Mapping[str, float]] = {
            _VIDEOS: self.values.videos,
            _QUEUE_DEPTH: {name.value: queue.waiting for name, queue in queues},
            _QUEUE_AGE: {name.value: queue.oldest_s for name, queue in queues},
            _WORKERS: Counter(worker.device for worker in self.values.workers),
        }
        for spec, values_by_label in gauges.items():
            yield spec.build_family(GaugeMetricFamily, values_by_label)
        for spec in _COUNTERS:
            yield spec.build_family(CounterMetricFamily, self.values.counters[spec.name])

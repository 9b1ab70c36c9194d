"""Prometheus metrics, read from the summary and the status at each scrape.

So they cost the pipeline nothing between scrapes. The pipeline's thread goes on changing both
meanwhile, so a collection is copied, which is one step under the GIL, before it is walked.

Every label takes its values from a fixed set, never from the traffic.
"""

import time
from collections import Counter
from collections.abc import Iterator
from functools import partial

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from footfall.models.robots.features import FEATURES
from footfall.models.robots.model import RobotModel
from footfall.models.robots.training import Dataset, has_both_classes
from footfall.models.traffic.spikes import KIND
from footfall.streams.summary import Status, Summary

# Present from the start, so that a query for a verdict's share has an answer on a quiet site.
GROUPS = [("human", ""), ("robot", ""), ("undecided", "")]


def make_registry(summary: Summary, status: Status) -> CollectorRegistry:
    """Make a registry of footfall's metrics and the process's."""
    registry = CollectorRegistry(auto_describe=True)
    registry.register(_Collector(summary, status))
    ProcessCollector(registry=registry)
    return registry


class _Collector(Collector):
    def __init__(self, summary: Summary, status: Status) -> None:
        self._summary, self._status = summary, status

    def collect(self) -> Iterator[Metric]:
        yield from _counters(self._summary)
        yield from _gauges(self._summary, self._status)


def _counters(summary: Summary) -> Iterator[Metric]:
    rejects, clicks = dict(summary.rejects), summary.clicks
    yield _counter("lines", "Lines read.", summary.requests + sum(rejects.values()))
    yield _counter("rejects", "Lines not used.", rejects, "reason")
    yield _counter("late_lines", "Lines that came after the allowed lateness.", summary.late)
    expired = sum(dict(summary.expired).values())
    yield _counter("expired_messages", "Messages that Kafka deleted unread.", expired)
    yield _grouped("sessions", "Closed sessions.", summary.sessions)
    yield _grouped("requests", "Requests of closed sessions.", summary.session_requests)
    yield _grouped("response_bytes", "Bytes sent to closed sessions.", summary.session_bytes)
    yield _counter("predictions", "Predictions emitted.", summary.predictions)
    yield _counter("alerts", "Alerts that fired.", summary.alerts)
    yield _counter("clicks", "Clicks in closed sessions not judged robots.", clicks.total)
    hits = {"first": clicks.first, "listed": clicks.listed}
    yield _counter("hits", "Clicks that were predicted.", hits, "rank")


def _gauges(summary: Summary, status: Status) -> Iterator[Metric]:
    yield _gauge("ready", "1 when /readyz answers 200.", status.ready)
    yield _gauge("open_sessions", "Sessions not closed yet.", status.open_sessions)
    yield _gauge("rules", "Rules in the rule book.", status.rule_count)
    yield _gauge("event_time_lag_seconds", "Wall clock minus log time.", _age(status.log_time))
    yield _gauge("checkpoint_age_seconds", "Age of the last checkpoint.", _age(status.checkpointed))
    yield _gauge("evicted_entries", "Entries evicted by a cap.", status.evicted, "table")
    yield _gauge("consumer_lag_messages", "Messages waiting.", status.consumer_lag, "stage")
    firing = {} if status.firing is None else {KIND: len(status.firing)}
    yield _gauge("alert_firing", "1 while an alert fires.", firing, "kind")
    versions = {model.version: 1} if (model := status.model) else {}
    yield _gauge("model_info", "The robot model.", versions, "version")
    yield _gauge(
        "model_error",
        "The robot model's root mean square error on recent held-out examples.",
        _error(model, summary) if model else None,
    )


def _error(model: RobotModel, summary: Summary) -> float | None:
    """Compute the error by which retraining compares two models."""
    examples = [example for recent in summary.held_out for example in recent.copy()]
    if not has_both_classes(examples):
        return None
    return Dataset([examples], dict.fromkeys(FEATURES, 0)).error(model.system)


def _age(moment: float | None) -> float | None:
    return None if moment is None else time.time() - moment


def _metric(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    meaning: str,
    value: float | dict[str, int] | None,
    label: str = "",
) -> Metric:
    """Make a metric of one value, or of one for each value of `label`. None gives no sample."""
    if not isinstance(value, dict):
        return kind(f"footfall_{name}", meaning, value)
    family = kind(f"footfall_{name}", meaning, labels=[label])
    for key, each in dict(value).items():
        family.add_metric([key], each)
    return family


_counter, _gauge = partial(_metric, CounterMetricFamily), partial(_metric, GaugeMetricFamily)


def _grouped(name: str, meaning: str, counts: Counter[tuple[str, str]]) -> Metric:
    family = CounterMetricFamily(f"footfall_{name}", meaning, labels=["verdict", "kind"])
    for (verdict, kind), count in (dict.fromkeys(GROUPS, 0) | dict(counts)).items():
        family.add_metric([verdict, kind or "none"], count)
    return family

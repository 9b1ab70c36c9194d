"""Timing a worker's backlog from its /metrics."""

from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

# Lag is refreshed once a second, and shows a stage's output only after its checkpoint, a second
# later. So a low lag proves nothing until it has outlasted both.
QUIET_SECONDS = 3

# Lag may count the markers of transactions that ended together: at rest, up to three on each of
# the six partitions that have four senders.
RESTING_LAG = 18


class WorkerMetrics(NamedTuple):
    """One scrape of a worker's /metrics."""

    ready: bool = False
    lines: int = 0
    sessions: int = 0
    lag: int = 0
    # Without the visitors stage's, which quiet partitions keep changing with their reports.
    learners_lag: int = 0


def read_metrics(page: str) -> WorkerMetrics:
    """Parse a page of /metrics."""
    samples = [each for family in text_string_to_metric_families(page) for each in family.samples]

    def total(name: str, *stages: str) -> int:
        return sum(
            int(each.value)
            for each in samples
            if each.name == f"footfall_{name}" and (not stages or each.labels["stage"] in stages)
        )

    return WorkerMetrics(
        ready=bool(total("ready")),
        lines=total("lines_total"),
        sessions=total("sessions_total"),
        lag=total("consumer_lag_messages"),
        learners_lag=total("consumer_lag_messages", "rules", "site", "training"),
    )


class Stopwatch:
    """Times from the last scrape before any work to the first one after all of it."""

    def __init__(self, lines: int, now: float) -> None:
        self._lines = lines
        self._progress = (0, 0, 0)
        self._began = self.moved = now

    def seconds(self, metrics: WorkerMetrics, now: float) -> float | None:
        """Take a scrape, and give the time that the backlog took, or None if it is not done."""
        progress = metrics.lines, metrics.sessions, metrics.learners_lag
        if not (metrics.ready or metrics.lines):
            self._began = now
        if progress != self._progress:
            self._progress, self.moved = progress, now
        through = metrics.lines >= self._lines and metrics.lag <= RESTING_LAG
        return self.moved - self._began if through and now - self.moved >= QUIET_SECONDS else None

"""Telling from a worker's /metrics when it began on a backlog and when it was through."""

from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

# Lag is refreshed once a second, and shows a stage's output only after its checkpoint, a second
# later. So a low lag proves nothing until it has outlasted both.
CALM_SECONDS = 3

# Lag may count the markers of transactions that ended together: at rest, up to three on each of
# the six partitions that have four senders.
RESTING_LAG = 18


class Reading(NamedTuple):
    ready: bool = False
    lines: int = 0
    sessions: int = 0
    lag: int = 0
    # Without the visitors stage's, which quiet partitions keep stirring with their reports.
    learners_lag: int = 0


def read_metrics(page: str) -> Reading:
    samples = [each for family in text_string_to_metric_families(page) for each in family.samples]

    def total(name: str, *stages: str) -> int:
        return sum(
            int(each.value)
            for each in samples
            if each.name == f"footfall_{name}" and (not stages or each.labels["stage"] in stages)
        )

    return Reading(
        ready=bool(total("ready")),
        lines=total("lines_total"),
        sessions=total("sessions_total"),
        lag=total("consumer_lag_messages"),
        learners_lag=total("consumer_lag_messages", "rules", "site", "training"),
    )


class Stopwatch:
    """From the last reading before any work to the first one after all of it."""

    def __init__(self, lines: int, now: float) -> None:
        self._lines = lines
        self._progress = (0, 0, 0)
        self._began = self.moved = now

    def seconds(self, reading: Reading, now: float) -> float | None:
        """None until the worker is through."""
        progress = reading.lines, reading.sessions, reading.learners_lag
        if not (reading.ready or reading.lines):
            self._began = now
        if progress != self._progress:
            self._progress, self.moved = progress, now
        through = reading.lines >= self._lines and reading.lag <= RESTING_LAG
        return self.moved - self._began if through and now - self.moved >= CALM_SECONDS else None

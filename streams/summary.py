"""What a runner tells about itself: its present status, and a summary of what it has seen."""

import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from footfall.models.columns import Column
from footfall.models.records import Alert, Reject
from footfall.models.robots.labels import Example
from footfall.models.robots.model import RobotModel
from footfall.models.robots.training import is_held_out
from footfall.models.sessions.closed import Clicks, ClosedSession
from footfall.models.traffic.spikes import opens_incident
from footfall.models.trimming import trimmed
from footfall.streams.settings import Settings
from footfall.streams.stages.base import Stream
from footfall.streams.view import StateView

# Past this many robots' user agents, the smaller half is dropped. Large ones stay all but exact.
MOST_AGENTS = 10_000
# Examples of each class: enough for a steady error rate, and few enough to score at every scrape.
RECENT_EXAMPLES = 500
# A line of this age is no longer live. nginx's buffers and shippers hold lines for less.
RECENT_SECONDS = 60
# The clocks of two machines may differ this much. A line that is further ahead has a wrong date.
AHEAD_SECONDS = 30


@dataclass
class Arrivals:
    """When lines last came, by the wall clock. 0 means not since the start."""

    last_line: int | None = None  # the time of the newest, as the log has it; runners keep it
    any: float = 0
    usable: float = 0
    old: float = 0  # usable ones, of which none was recent
    rejects: int = 0  # since the last usable line
    is_ahead: bool = False  # the last usable ones were all dated in the future

    def note_usable(self, times: Column, now: float) -> int:
        """Note usable lines, and return their newest time that is not in the future, or 0."""
        newest = int(times[times <= now + AHEAD_SECONDS].max(initial=0))
        self.any, self.usable, self.rejects, self.is_ahead = now, now, 0, not newest
        if 0 < newest <= now - RECENT_SECONDS:
            self.old = now
        return newest

    def note_rejects(self, count: int, now: float) -> None:
        self.any, self.rejects = now, self.rejects + count


@dataclass
class Status:
    """A runner's present status, which it keeps fresh. None means unknown."""

    ready: bool = False
    open_sessions: int = 0
    log_time: int | None = None  # the log's clock
    checkpointed: float | None = None  # by the wall clock
    rule_count: int | None = None  # in the rule book
    evicted: dict[str, int] = field(default_factory=dict)  # for want of room, by table
    model: RobotModel | None = None
    firing: list[Alert] | None = None
    consumer_lag: dict[str, int] = field(default_factory=dict)  # messages, by stage
    keeps_replicas: bool = True  # a worker that does not will never have a view
    view: StateView | None = None
    settings: Settings | None = None  # once they have been reloaded
    on_erasure: Callable[[], None] = lambda: None  # drops the answers that were made before it
    # What `liveness` goes by.
    arrivals: Arrivals = field(default_factory=Arrivals)
    heartbeat: float = field(default_factory=time.time)  # when the runner last ran
    stall_advice: str = "check that the disk and the output files take writes"
    backlog: str = "footfall is starting."  # a sentence on the work that waits, or ""
    lost: tuple[str, ...] = ()  # followed logs that no longer exist


@dataclass
class Summary:
    """Counts of what one run has seen, in bounded memory."""

    requests: int = 0
    clientless: int = 0  # requests whose line names no client, and so have no session
    clientless_bytes: int = 0
    rejects: Counter[str] = field(default_factory=Counter)  # by reason
    first_reject: Reject | None = None
    late: int = 0
    expired: dict[str, int] = field(default_factory=dict)  # unread Kafka messages, by stage
    open_sessions: int = 0
    predictions: int = 0
    alerts: int = 0  # incidents that began
    clicks: Clicks = field(default_factory=Clicks)
    # Of closed sessions, by verdict and kind. No kind is "".
    sessions: Counter[tuple[str, str]] = field(default_factory=Counter)
    session_requests: Counter[tuple[str, str]] = field(default_factory=Counter)
    session_bytes: Counter[tuple[str, str]] = field(default_factory=Counter)
    robots: Counter[tuple[str, str]] = field(default_factory=Counter)  # requests by kind and agent
    # The latest examples that no model of the site is trained on: people, then robots.
    held_out: tuple[deque[Example], deque[Example]] = field(
        default_factory=lambda: (deque(maxlen=RECENT_EXAMPLES), deque(maxlen=RECENT_EXAMPLES))
    )

    def add(self, stream: Stream, batch: list[Any]) -> None:
        """Count a stage's output."""
        if stream is Stream.REQUESTS:
            for requests in batch:
                sizes = requests.size[~requests.visitor.filled].tolist()
                self.requests += len(requests)
                self.clientless += len(sizes)
                self.clientless_bytes += sum(sizes)
        elif stream is Stream.REJECTS:
            self.rejects.update(reject.reason for reject in batch)
            self.first_reject = self.first_reject or next(iter(batch), None)
        elif stream is Stream.PREDICTIONS:
            self.predictions += len(batch)
        elif stream is Stream.ALERTS:
            self.alerts += sum(map(opens_incident, batch))
        elif stream is Stream.SESSIONS:
            self._close(batch)

    def _close(self, sessions: list[ClosedSession]) -> None:
        for session in sessions:
            group = session.verdict, session.kind or ""
            self.sessions[group] += 1
            self.session_requests[group] += session.requests
            self.session_bytes[group] += session.size
            if session.verdict == "robot":
                self.robots[session.kind or "", session.user_agent or ""] += session.requests
            else:
                self.clicks.add(session.clicks)
            for example in session.examples:
                if is_held_out(example.client):
                    self.held_out[example.robot].append(example)
        if len(self.robots) > MOST_AGENTS:
            self.robots = Counter(trimmed(self.robots, MOST_AGENTS // 2, int))


def by_verdict(counts: Counter[tuple[str, str]]) -> Counter[str]:
    """Add up counts by verdict and kind into counts by verdict."""
    totals: Counter[str] = Counter()
    for (verdict, _), count in counts.items():
        totals[verdict] += count
    return totals

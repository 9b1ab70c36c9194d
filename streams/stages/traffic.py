"""The traffic stage: the whole site's traffic in; alerts, labels and scopes out."""

from collections.abc import Iterable, Iterator

from msgspec import Struct, field

from footfall.models.defence.defence import Defence
from footfall.models.defence.scopes import Scope
from footfall.models.defence.swarms import Window
from footfall.models.records import Alert, utc
from footfall.models.robots.agents import crawler_of, is_declared
from footfall.models.time import END_OF_TIME, HOUR, MINUTE, Tick
from footfall.models.traffic.campaigns import (
    DUAL_STACK_SECONDS,
    DualStackPairing,
    GroupEvidence,
    GroupKey,
    GroupLabel,
    Observation,
    Observed,
)
from footfall.models.traffic.minutes import Minute
from footfall.models.traffic.spikes import SpikeDetector
from footfall.streams.archive.rows import AlertRow
from footfall.streams.settings import Settings
from footfall.streams.stages.base import Output, Stage, Stream
from footfall.streams.state.store import Store
from footfall.streams.state.ttl import IdleTable, TimerQueue

# By then a group's addresses are forgotten, and its counts have all but decayed.
EVIDENCE_DAYS = 2
# Groups with evidence: some hours' worth, even if every observation is new.
MOST_GROUPS = 300_000
# Every worker holds them all. Real sites have some tens; past this, new ones wait for room.
MOST_LABELS = 1000
# Some weeks' worth.
MOST_ALERTS = 100

TrafficItem = Minute | Observation | Window | Tick
LabelChange = tuple[GroupKey, GroupLabel | None]  # None withdraws one


class TrafficState(Struct):
    """The latest alerts and the current labels."""

    alerts: list[Alert] = []
    labels: dict[GroupKey, GroupLabel] = field(name="signs", default_factory=dict)
    hour: int = 0  # in which all labels were last reviewed


class Traffic(Stage):
    """The traffic stage. It has one partition."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._settings, self._challenge = settings.alerts, settings.challenge
        self._defence = store.cell("traffic.defence", Defence)
        self._spikes = store.cell("traffic.spikes", SpikeDetector)
        self._state = store.cell("traffic", TrafficState)
        self._pairing = store.cell("traffic.pairing", DualStackPairing)
        self._evidence = IdleTable(store, "traffic.evidence", GroupEvidence, EVIDENCE_DAYS)
        # Each partition's share of a minute waits here until all have come.
        self._shares = TimerQueue(store, "traffic.shares", list[Minute])
        self.labels = self._state.labels

    @property
    def alerts(self) -> list[Alert]:
        """The latest alerts, oldest first. One that still fires has its current figures."""
        alerts, now = self._state.alerts, self._spikes.now
        return [*alerts[:-1], now] if now else alerts

    @property
    def firing(self) -> list[Alert]:
        return [alert for alert in self.alerts[-1:] if alert.state == "firing"]

    @property
    def scopes(self) -> list[Scope]:
        return list(self._defence.scopes.values())

    def reconfigure(self, settings: Settings) -> None:
        self._challenge = settings.challenge

    def process(self, batch: list[TrafficItem]) -> Iterator[Output]:
        changes: list[LabelChange] = []  # they wait for no watermark
        for item in batch:
            if isinstance(item, Minute):
                self._shares.add(item.start + MINUTE, [item])
            elif isinstance(item, Observation):
                changes += self._label_dual_stack(item)
                changes += self._relabel(self._observe(item), item.time)
            elif isinstance(item, Window):
                ended = self._defence.expire(item.start)
                begun = self._defence.add(item, self._challenge)
                if ended or begun:
                    yield from self._announce(ended + self._defence.expire(item.start), begun)
            elif item.now // HOUR > self._state.hour:  # an ended campaign sends nothing more
                self._state.hour = item.now // HOUR
                changes += self._relabel(list(self.labels), item.now)
        if changes:
            yield Stream.LABELS, changes

    def on_watermark(self, time: int) -> Iterator[Output]:
        alerts: list[Alert] = []
        while (end := self._shares.first()) is not None and end <= time:
            minute, *shares = self._shares.pop()
            for share in shares:
                minute.merge(share)
            alerts += self._spikes.add(minute, self._settings, crawler_name)
        if time == END_OF_TIME:
            alerts += self._spikes.finish()
        else:
            alerts += self._spikes.wait(time - time % MINUTE, self._settings)
        if alerts:
            self._state.alerts = (self._state.alerts + alerts)[-MOST_ALERTS:]
            yield Stream.ALERTS, alerts
            yield Stream.ARCHIVE, [AlertRow(alert) for alert in alerts]
        begun = [s for alert in alerts for s in self._defence.on_alert(alert, self._challenge)]
        yield from self._announce(self._defence.expire(time) if time < END_OF_TIME else [], begun)

    def _announce(self, ended: list[Scope], begun: list[Scope]) -> Iterator[Output]:
        """Log the scopes that end and begin, if challenges are on or in a dry run."""
        if (ended or begun) and (self._challenge.secret or self._challenge.dry_run):
            changes = [(each.until, "ends", each) for each in ended]
            changes += [(each.began, "begins", each) for each in begun]
            name = "scope (dry run)" if self._challenge.dry_run else "scope"
            lines = [f"{utc(t):%Y-%m-%d %H:%M:%S} {name} {verb}: {s}" for t, verb, s in changes]
            yield Stream.SCOPES, lines

    def _label_dual_stack(self, observation: Observation) -> Iterator[LabelChange]:
        """Label a network whose pages get their assets over the other IP version."""
        if (network := self._pairing.add(observation)) and len(self.labels) < MOST_LABELS // 2:
            label = GroupLabel("dual_stack", 1, 1, 1, 0, observation.time)
            self.labels["pages_of", network] = label
            yield ("pages_of", network), label

    def _observe(self, observation: Observation) -> list[GroupKey]:
        """Add to the evidence on its groups. Gives those that may need another label."""
        time, looks, groups = (
            observation.time,
            observation.flags & ~Observed.STRAY,
            list[GroupKey](),
        )
        self._evidence.expire(time, MOST_GROUPS)
        if looks:
            groups.append(("agent", observation.agent))
        if looks & ~Observed.IMAGES:
            groups += ("network", observation.network), ("folder", observation.folder)
            groups += [("owner", observation.owner)] if observation.owner else []
        due = []
        for group in groups:
            (evidence := self._evidence_on(group, time)).add(observation, time)
            if group in self.labels or evidence.has_many_addresses:
                due.append(group)
        return due

    def _relabel(self, groups: Iterable[GroupKey], time: int) -> Iterator[LabelChange]:
        labels = self.labels
        for group in groups:
            old = labels.get(group)
            if old and old.meaning == "dual_stack":  # it has no evidence, and simply times out
                new = old if time - old.seen < DUAL_STACK_SECONDS else None
            else:
                new = self._evidence_on(group, time).label(group[0], old, time)
            if new is None and old:
                del labels[group]
                yield group, None
            elif new and new is not old and (old or len(labels) < MOST_LABELS):
                labels[group] = new
                yield group, new

    def _evidence_on(self, group: GroupKey, time: int) -> GroupEvidence:
        return self._evidence.use(" ".join(group), time)


def crawler_name(agent: str) -> str:
    """Give the name of the crawler that a user agent declares, or an empty one."""
    crawler = crawler_of(agent) if is_declared(agent) else None
    return crawler.name if crawler else ""

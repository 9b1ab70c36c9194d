"""The traffic task: each visitors partition's share of a minute in, merged once all have come."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct, msgpack

from footfall.models.clock import END_OF_TIME, MINUTE
from footfall.models.records import Alert
from footfall.models.traffic.minutes import Minute, merged
from footfall.streams.kafka.broadcasts import sign_changes
from footfall.streams.kafka.context import WorkerContext
from footfall.streams.kafka.messages import Progress
from footfall.streams.kafka.task import Task
from footfall.streams.stages.traffic import Traffic
from footfall.streams.store import Store
from footfall.streams.timeline import Timeline


class Reports(Struct):
    """How far each visitors task has sent its minutes.

    `now` is its watermark. `latest` is how far a quiet spell has taken it beyond that, which holds
    only while all are quiet: a backlog may yet bring minutes from before it.
    """

    senders: dict[int, Progress] = {}
    flushed: str = ""  # the token of the last flush carried out

    def add(self, sender: int, progress: Progress) -> int:
        """Gives the time up to which minutes are whole."""
        self.senders[sender] = progress
        reports = self.senders.values()
        if len(reports) < progress.peers:
            return 0
        if progress.flush != self.flushed and all(r.flush == progress.flush for r in reports):
            self.flushed = progress.flush
            return END_OF_TIME
        return max(min(r.now for r in reports), min(r.latest for r in reports))


class TrafficTask(Task):
    stage = "traffic"
    source = "minutes"

    def __init__(
        self, context: WorkerContext, number: int, group: str, notify: Callable[[Alert], None]
    ) -> None:
        super().__init__(context, number, group)
        self._notify = notify

    def restore(self, store: Store) -> None:
        self.traffic = Traffic(store, self.context.settings.alerts)
        self._reports = store.cell("reports", Reports)
        self._shares = Timeline(store, "shares", list[Minute])

    async def handle(self, messages: Sequence[Any]) -> None:
        for pack in filter(None, map(self.unpack, messages)):
            for share in msgpack.decode(pack.items, type=list[Minute]):
                self._shares.add(share.start + MINUTE, [share])
            if pack.progress:
                until = self._reports.add(pack.sender, pack.progress)
                while (end := self._shares.first()) is not None and end <= until:
                    self._take([merged(self._shares.pop())], end)
                self._take([], until)

    def _take(self, minutes: list[Minute], until: int) -> None:
        context = self.context
        alerts, signs = self.traffic.take(minutes, until)
        self.emit(alerts)
        for alert in alerts:
            context.summary.alert(alert)
            self._notify(alert)
        if signs:
            self.broadcast(context.partition("signs"), sign_changes(signs))

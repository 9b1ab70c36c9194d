"""The site task: news of the whole site in, and now and then the links to add out."""

import asyncio
import logging
import time
from collections.abc import Sequence
from typing import Any

from msgspec import Struct, msgpack

from footfall.models.census.notices import Tick
from footfall.models.errors import FootfallError
from footfall.models.records import Suggestion
from footfall.models.site.advice import suggestions
from footfall.streams.kafka.task import Task
from footfall.streams.stages.site import News, Site
from footfall.streams.store import Store

# While no news comes, the clock moves on in steps of this length, so that entries still expire.
QUIET_SECONDS = 60

log = logging.getLogger(__name__)

_decode_news = msgpack.Decoder(list[News]).decode


class _Progress(Struct):
    packs: int = 0
    published: int = 0  # the packs that the last suggestions took in


class SiteTask(Task):
    stage = "site"
    source = "news"

    def restore(self, store: Store) -> None:
        self.site = Site(store, self.context.settings, self.number, self.context.partitions["news"])
        self._progress = store.cell("site", _Progress)
        self._committed = self._taken = self._progress.packs
        self._began = time.monotonic()
        self._heard = self._began, self.site.census.totals.now
        self._job: asyncio.Task[list[Suggestion]] | None = None

    async def handle(self, messages: Sequence[Any]) -> None:
        for pack in filter(None, map(self.unpack, messages)):
            now = pack.progress.now if pack.progress else 0
            self.site.take([*_decode_news(pack.items), Tick(now)])
            self._heard = time.monotonic(), self.site.census.totals.now
            self._progress.packs += 1

    async def tend(self) -> None:
        """Simulating takes seconds, so a thread does it, on what was last committed."""
        settings = self.context.settings
        if (quiet := int(time.monotonic() - self._heard[0])) >= QUIET_SECONDS:
            self.site.take([Tick(self._heard[1] + quiet - quiet % QUIET_SECONDS)])
        if self._job and self._job.done():
            self._publish(self._job)
            self._job, self._progress.published = None, self._taken
        is_due = not self.number and time.monotonic() - self._began >= settings.links.interval
        if is_due and not self._job and self._committed > self._progress.published:
            self._began, self._taken = time.monotonic(), self._committed
            arguments = self.site.map.surveys(), settings.ants, settings.links.top
            self._job = asyncio.create_task(asyncio.to_thread(suggestions, *arguments))
        self._committed = self._progress.packs  # a checkpoint follows

    def _publish(self, job: asyncio.Task[list[Suggestion]]) -> None:
        try:
            self.emit(job.result())
        except FootfallError as error:
            log.warning("no links can be suggested: %s", error)

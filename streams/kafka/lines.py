"""The input of an intake task: raw messages, and the clock of their partition."""

import logging
import time
from codecs import BOM_UTF8
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from footfall.models.parsing.w3c import Rewriter
from footfall.models.records import Reject
from footfall.models.time import DAY, GUESS_CONFIRMATIONS, Clock, Tolerance
from footfall.streams.kafka.inputs import Input, Outputs
from footfall.streams.kafka.messages import Progress
from footfall.streams.kafka.topics import FLUSH_HEADER, FORMAT_HEADER
from footfall.streams.kafka.worker_context import WorkerContext
from footfall.streams.settings import InputSettings
from footfall.streams.stages.base import Stage, Stream
from footfall.streams.stages.intake import Lines
from footfall.streams.stages.site import InputQuality, by_reason
from footfall.streams.topology import Node, Place

# Lines read before other work gets a turn: about a tenth of a second.
TURN_LINES = 16_000
MOST_FORMATS = 8  # kept ready

log = logging.getLogger(__name__)
_NO_HEADERS: dict[str, bytes] = {}


def lines_in(value: bytes, *, has_format: bool) -> list[str]:
    """Split a raw message. A W3C header holds only within it: the next may be another file's."""
    text = value.removeprefix(BOM_UTF8).decode(errors="replace")
    if "\n" not in text:
        return [text] if text.strip() else []
    return Rewriter(is_off=has_format).rewrite(text.removesuffix("\n").split("\n"), value)


class LineInput(Input):
    """Parses raw messages, and reports their partition's clock."""

    quiet_step = 0

    def __init__(self, node: Node, place: Place, context: WorkerContext) -> None:
        super().__init__(node, place, context)
        self._node = node
        self._format = place.settings.input.format
        self._clock = place.store.cell("clock", Clock)
        self._progress = place.store.cell("progress", Progress)
        self._progress.peers = place.partitions
        sessions, kafka = place.settings.sessions, place.settings.kafka
        # Where shippers share this partition, the others' lines are leaps while a slow one pauses.
        confirmations = max(kafka.idle_timeout, GUESS_CONFIRMATIONS)
        self._tolerance = Tolerance(sessions.step, sessions.lateness, confirmations)
        # A worker's partitions have the same clients and paths, so they share what intake caches.
        self._intake = context.intake = context.intake or lru_cache(MOST_FORMATS)(self._new_intake)

    def take(self, batches: Iterable[Any]) -> Outputs:
        """Read raw messages, as many at a time as have one format."""
        runs: list[Lines] = []
        form, size = None, 0
        for message in batches:
            headers = dict(message.headers) if message.headers else _NO_HEADERS
            flush = headers.get(FLUSH_HEADER)
            if flush or headers.get(FORMAT_HEADER) != form or size >= TURN_LINES:
                yield from self._read(runs, form)
                runs, form, size = [], headers.get(FORMAT_HEADER), 0
            source = f"{message.topic}/{message.partition}@{message.offset}"
            if flush:
                self._progress.flush, self._heard_at = flush.hex(), time.monotonic()
                yield from self.report(quiet=None)
            elif lines := lines_in(message.value or b"", has_format=bool(form or self._format)):
                runs.append(Lines(source, 1, lines, message.topic))
                size += len(lines)
            else:
                yield Stream.REJECTS, (rejects := [Reject(f"{source}:1", source, 1, "empty", "")])
                yield Stream.SITE_EVENTS, [InputQuality(by_reason(rejects))]
        yield from self._read(runs, form)

    def report(self, quiet: int | None) -> Outputs:
        """Tell the next stage the time. Before calling it `quiet`, see that no message waits."""
        progress = self._progress
        progress.now, progress.quiet = self._clock.now, quiet
        progress.latest = self._clock.latest(self._tolerance, time.time())
        yield Stream.REQUESTS, progress

    def _read(self, runs: list[Lines], form: bytes | None) -> Outputs:
        for stream, batch in self._intake(form).process(runs) if runs else ():
            yield stream, batch
            if stream is Stream.REQUESTS and isinstance(batch, list) and batch:
                # Other partitions would borrow a far future, and all their lines would turn late.
                times, today = batch[0].time, time.time()
                if credible := times[times < today + DAY].tolist():
                    self._clock.advance(credible, self._tolerance, today)
                    self._heard_at = time.monotonic()
                    yield from self.report(quiet=None)

    def _new_intake(self, form: bytes | None) -> Stage:
        if form:
            try:
                settings = replace(self.place.settings, input=InputSettings(format=form.decode()))
                return self._node.build(self.place._replace(settings=settings))
            except ValueError as error:
                log.warning("%s names a format that cannot serve: %a", FORMAT_HEADER, str(error))
        return self.stage

"""Noticing that Kafka is lost, and saying so in a few lines."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Any

from aiokafka.client import AIOKafkaClient

from footfall.models.time import MINUTE

# Without a broker, aiokafka says the same thing a thousand times a second.
REPEAT_SECONDS = 10
REMINDER_SECONDS = 5 * MINUTE
# A pause and two probes that get no answer take 11 s, so /readyz tells within 15.
PAUSE_SECONDS, PROBE_SECONDS, LOST_PROBES = 1.5, 4, 2
# The timeout for one broker, which leaves time to ask the next.
ANSWER_MILLISECONDS = 3000


class RateLimit:
    """Passes each of aiokafka's log statements once in a while."""

    def __init__(self) -> None:
        self._logged_at: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        place = record.name, record.lineno
        if not record.name.startswith("aiokafka"):
            return True
        if is_due := record.created - self._logged_at.get(place, 0) >= REPEAT_SECONDS:
            self._logged_at[place] = record.created
        return is_due


class Outage:
    """Logs when Kafka is lost, when it is back, and rarely between."""

    def __init__(self, broker: str, meanwhile: str, warn: Callable[[str], None]) -> None:
        self._broker, self._meanwhile, self._warn = broker, meanwhile, warn
        self._began: float | None = None
        self._logged_at = 0.0

    @property
    def is_on(self) -> bool:
        return self._began is not None

    def note_silence(self, since: float) -> None:
        """Note that Kafka has not answered since that monotonic time."""
        now, was_on = time.monotonic(), self.is_on
        self._began = self._began or since
        if not was_on or now - self._logged_at >= REMINDER_SECONDS:
            self._logged_at, seconds = now, now - self._began
            self._warn(
                f"Kafka at {self._broker} has not answered for {seconds:,.0f} s; {self._meanwhile}"
            )

    def note_answer(self) -> None:
        if self._began is not None:
            seconds, self._began = time.monotonic() - self._began, None
            self._warn(f"Kafka at {self._broker} is back after {seconds:,.0f} s")

    def filter(self, record: logging.LogRecord) -> bool:
        """Silence the libraries while it lasts, as a filter for a log's handler."""
        return not self.is_on or record.name.startswith("footfall")


async def watch_brokers(
    options: dict[str, Any], topic: str, outage: Outage, on_loss: Callable[[], None]
) -> None:
    """Ask the brokers about a topic until cancelled. It is an outage when none of them answers.

    It has connections of its own, since on any other a request may rightly wait for a long time.
    """
    client = AIOKafkaClient(**options, request_timeout_ms=ANSWER_MILLISECONDS)
    await client.bootstrap()
    client.set_topics([topic])
    failures, answered = 0, time.monotonic()
    while True:
        await asyncio.sleep(PAUSE_SECONDS)
        probe = client.force_metadata_update()
        await asyncio.wait([probe], timeout=PROBE_SECONDS)
        if probe.done() and probe.result():
            failures, answered = 0, time.monotonic()
            outage.note_answer()
        elif (failures := failures + 1) >= LOST_PROBES:
            outage.note_silence(answered)
            on_loss()

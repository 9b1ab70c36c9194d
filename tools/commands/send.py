"""`footfall send`"""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from threading import Event

import click

from footfall.models.errors import FootfallError
from footfall.models.plurals import numbered
from footfall.streams.settings import Settings
from footfall.streams.sources.feed import Feed, Inputs
from footfall.streams.sources.log_files import Growth
from footfall.streams.stages.intake import Intake, Lines
from footfall.streams.state.directory import open_state
from footfall.streams.state.store import Store
from footfall.tools.options import DIRECTORY, broker_option, with_inputs, with_log_settings
from footfall.tools.process import stop_requests
from footfall.tools.terminal import warn


@click.command()
@with_inputs
@broker_option
@click.option("--state", type=DIRECTORY, help="Remember here what was sent, and skip it next time.")
@click.option("--flush", is_flag=True, help="Then have the workers close all sessions.")
@with_log_settings
def send(inputs: Inputs, broker: str, state: Path | None, flush: bool, settings: Settings) -> None:
    """Put log lines on the raw topic, for workers to read.

    Each LOG is a file, plain or compressed, a folder of them, or - for standard input. Files are
    merged by time. A --format travels with the lines, so the workers need not be told.
    """
    with ExitStack() as stack:
        database = stack.enter_context(open_state(state))
        store, intake = Store(database), Intake(settings, warn)
        growth = Growth.LATER if state and not flush else Growth.FINISHED
        feed = Feed(inputs, store, intake, settings.input.batch_bytes, warn, growth)
        stack.enter_context(closing(feed))
        batches = _until(stack.enter_context(stop_requests()), feed, intake)
        work = _send(batches, lambda: database.commit(store.changes()), broker, flush, settings)
        click.echo(f"Sent {numbered(asyncio.run(work), 'line')}")
        intake.finish()
    if feed.skipped:
        click.echo(f"Skipped {numbered(feed.skipped, 'line')} that had been sent before", err=True)
    feed.raise_problems()


def _until(stop: Event, feed: Feed, intake: Intake) -> Iterator[list[Lines]]:
    for batch in feed:
        for run in batch:
            intake.sample(run.lines)
        yield batch
        if stop.is_set():
            yield from feed.drain()
            if feed.is_live:
                return
            raise FootfallError("stopped before the end of the logs")


async def _send(
    batches: Iterator[list[Lines]],
    commit: Callable[[], None],
    broker: str,
    flush: bool,
    settings: Settings,
) -> int:
    """Send and commit each batch. A crash between the two sends that one batch again."""
    from footfall.streams.kafka.sender import sending  # other commands need no aiokafka

    count = 0
    async with sending(broker, settings.kafka, settings.input.format, warn) as sender:
        # aiokafka's log explains a failure to connect. From here on it would log every retry.
        logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
        # Reading may block, and the producer needs the event loop meanwhile.
        while (batch := await asyncio.to_thread(next, batches, None)) is not None:
            if lines := [line for run in batch for line in run.lines]:
                await sender.send(lines)
                commit()
                count += len(lines)
        commit()
        if flush:
            await sender.flush()
    return count

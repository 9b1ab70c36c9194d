"""`footfall send`"""

import asyncio
from contextlib import ExitStack, closing
from pathlib import Path
from threading import Event

import click

from footfall.streams.directory import open_state
from footfall.streams.settings import Settings
from footfall.streams.sources import Source
from footfall.streams.store import Store
from footfall.tools.interrupts import stop_requests
from footfall.tools.options import broker_option, logs_argument, with_settings


@click.command()
@logs_argument
@broker_option
@click.option("--flush", is_flag=True, help="Then have the workers close all sessions.")
@with_settings
def send(logs: tuple[Path, ...], broker: str, flush: bool, settings: Settings) -> None:
    """Put log lines on the raw topic, for workers to read.

    Each LOG is a file, plain or compressed, or - for standard input.
    """
    with ExitStack() as stack:
        sources = [stack.enter_context(closing(Source(log))) for log in logs]
        store = Store(stack.enter_context(open_state(None)))
        stop = stack.enter_context(stop_requests())
        count = asyncio.run(_send(sources, store, broker, flush, settings, stop))
    click.echo(f"Sent {count:,} lines")


async def _send(
    sources: list[Source], store: Store, broker: str, flush: bool, settings: Settings, stop: Event
) -> int:
    from footfall.streams.kafka.sender import sending  # other commands need no aiokafka

    count = 0
    async with sending(broker, settings.kafka) as sender:
        for source in sources:
            batches = source.batches(store, settings.input.batch_bytes)
            # Reading may block, and the producer needs the event loop meanwhile.
            while (batch := await asyncio.to_thread(next, batches, ())) != ():
                if batch:
                    await sender.send(batch.lines)
                    count += len(batch.lines)
                if stop.is_set():
                    return count
        if flush:
            await sender.flush()
    return count

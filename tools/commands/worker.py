"""`footfall worker`"""

import asyncio
import logging
import os
import sys
from pathlib import Path

import click

from footfall.streams.collector import spare_the_collector
from footfall.streams.directory import claim
from footfall.streams.settings import Settings
from footfall.streams.summary import Status, Summary
from footfall.tools.api.routes import api
from footfall.tools.options import DIRECTORY, broker_option, port_option, with_log_settings


@click.command()
@broker_option
@click.option("--state", type=DIRECTORY, required=True, help="This worker's own directory.")
@port_option
@with_log_settings
def worker(broker: str, state: Path, port: int | None, settings: Settings) -> None:
    """Run the pipeline on Kafka. Start more workers to scale.

    It reads log lines from the topic footfall.raw, and writes to footfall.sessions, .predictions,
    .verdicts, .alerts, .links and .rejects. Missing topics are created. SIGTERM checkpoints and
    exits.
    """
    # Faust takes most of a second to import, which no other command should pay.
    from footfall.streams.http import serve
    from footfall.streams.kafka.worker import work
    from footfall.streams.webhook import webhook

    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("footfall.streams.kafka.crew").setLevel(logging.INFO)
    # It warns of each retry. What retries do not mend is raised, and reported then.
    logging.getLogger("aiokafka.producer.sender").setLevel(logging.ERROR)
    spare_the_collector()
    summary, status, warn = Summary(), Status(), logging.getLogger("footfall").warning
    # Not asyncio.run: on its way out it waits for clients that may be waiting for a lost broker.
    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    with (
        claim(state),
        serve(port, settings.http, summary, status, api(settings, status, warn)),
        webhook(settings.alerts.webhook, warn) as notify,
    ):
        again = loop.run_until_complete(work(broker, state, settings, summary, status, notify))
    if again:
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
    os._exit(0)

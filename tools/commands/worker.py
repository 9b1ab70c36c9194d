"""`footfall worker`"""

import asyncio
import logging
import os
import sys
from contextlib import closing
from pathlib import Path

import click

from footfall.streams.settings import Reloader, Settings
from footfall.streams.state.directory import claim
from footfall.streams.summary import Status, Summary
from footfall.tools.options import (
    DIRECTORY,
    broker_option,
    port_option,
    settings_loader,
    with_log_settings,
)
from footfall.tools.process import reload_requests, tune_garbage_collector
from footfall.tools.webhook import Webhook


@click.command()
@broker_option
@click.option("--state", type=DIRECTORY, required=True, help="This worker's own directory.")
@click.option(
    "--no-copies",
    is_flag=True,
    help="Keep no replicas or archive. Other workers must then serve the API and the exports.",
)
@port_option
@with_log_settings
def worker(broker: str, state: Path, no_copies: bool, port: int | None, settings: Settings) -> None:
    """Run the pipeline on Kafka. Start more workers to scale.

    It reads log lines from the topic footfall.raw, and writes to footfall.sessions, .predictions,
    .verdicts, .alerts, .links and .rejects. Missing topics are created. SIGTERM checkpoints and
    exits.
    """
    # Faust and aiohttp take most of a second to import, which --help should not pay.
    from footfall.streams.kafka.worker import start_logging, work
    from footfall.streams.kafka.worker_context import OPERATOR_LOG
    from footfall.streams.server import SWITCH_SECONDS, serve
    from footfall.tools.api.routes import api

    start_logging()
    tune_garbage_collector()
    sys.setswitchinterval(SWITCH_SECONDS)
    summary, status = Summary(), Status(keeps_replicas=not no_copies)
    warn, warnings = logging.getLogger("footfall").warning, []
    if count := settings.kafka.teaching_partitions:
        warnings.append(f"links and rules come from a sample: teaching_partitions = {count}")
        warn(warnings[0])
    reloader = Reloader(settings_loader(), logging.getLogger(OPERATOR_LOG).info, warn)
    with (
        reload_requests(reloader.requested),
        claim(state),
        closing(Webhook(settings.alerts, warn)) as notify,
        serve(port, settings.http, summary, status, api(settings, status, warn, warnings)),
    ):
        notify.watch(lambda: status.firing)
        # Not asyncio.run: at its end it waits for clients that may be waiting for a lost broker.
        asyncio.set_event_loop(loop := asyncio.new_event_loop())
        must_restart = loop.run_until_complete(
            work(broker, state, settings, summary, status, notify, reloader)
        )
    if must_restart:
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
    os._exit(0)

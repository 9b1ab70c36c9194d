"""`footfall forget`"""

import time
from pathlib import Path

import click
from click.core import ParameterSource

from footfall.models.addresses import address_of, canonical_client
from footfall.models.erasure import digest_of, erasure_of
from footfall.models.errors import FootfallError
from footfall.streams.decisions import decisions_in
from footfall.streams.erasure.forget import erase_in
from footfall.streams.settings import Settings
from footfall.streams.state.directory import EMBEDDED
from footfall.tools.options import DIRECTORY, optional_broker_option, with_settings
from footfall.tools.terminal import table, tell

OUT_OF_REACH = [
    "the log files; reading its lines again brings the client back",
    "the records and the report in --out, and reports and exports that were made before",
    "backups of the state, and alerts that went to a webhook",
    "lists in the settings that name it, and what is known of its network (its /24 or /64)",
    "its address within a path, a referer or a user agent of another client",
]
ON_KAFKA = [
    "the log files, and reports and exports that were made before",
    *OUT_OF_REACH[2:],
    "raw, the output topics and the topics between the stages, until their retention is over",
    "older entries in the compacted topics, until Kafka compacts them",
    "the directory of a worker that is down, until it starts",
]


@click.command()
@click.argument("client")
@click.option("--state", type=DIRECTORY, help="The state directory of a run, stopped or not.")
@optional_broker_option
@with_settings
def forget(client: str, state: Path | None, broker: str | None, settings: Settings) -> None:
    """Erase a client from the state and the archive.

    CLIENT is an address, a host name, or its pseudonym under privacy.key. Prints what was erased,
    and what footfall cannot reach. On Kafka, give --broker.

    \b
      footfall forget 203.0.113.7 --state state
    """
    name = canonical_client(client.removeprefix("[").removesuffix("]"))
    if name is None or name == "-" or (name.replace(".", "").isdigit() and not address_of(name)):
        raise click.UsageError(f"{client!a} is not an address or a host name, such as 203.0.113.7")
    recorded = settings.recorded(name)
    erasure = erasure_of(name, recorded, settings.privacy, int(time.time()))
    decisions = decisions_in(state).current() if state else []  # fails unless it is a state
    if state and (state / EMBEDDED).exists():
        source = click.get_current_context().get_parameter_source("broker")
        if source is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"{state} is a run's, not a worker's; give --state or --broker")
        counts, waiting = erase_in(state, recorded, erasure, settings, tell), list[str]()
        out_of_reach, where = OUT_OF_REACH, f"--state {state}"
    elif broker:
        from footfall.streams.kafka.forget import erase_on  # aiokafka is slow to import

        counts, waiting, decisions = erase_on(broker, erasure, settings)
        out_of_reach, where = ON_KAFKA, "--url URL"
    elif state:
        raise FootfallError(
            f"{state} is a worker's, so nothing was erased; give --broker to reach all workers"
        )
    else:
        raise click.UsageError("give --state, or --broker on Kafka")

    if counts:
        rows = [[what, f"{count:,}"] for what, count in sorted(counts.items())]
        click.echo(f"Erased {name}:\n{table(rows, '<>', '  ')}")
    elif not waiting:
        click.echo(f"{name} is unknown here, so there was nothing to erase.")
    for each in decisions:
        if each.client and digest_of(settings.recorded(each.client)) in erasure.names:
            click.echo(
                f"\nYour decision on it ({each.action}) is kept, with its address. To lift it:\n"
                f"  footfall control remove {each.id} {where}"
            )
    click.echo("\n  ".join(["\nfootfall cannot reach:", *out_of_reach]))
    if waiting:
        raise FootfallError(
            f"the erasure is recorded, but has yet to reach {', '.join(waiting)}; workers carry it "
            "out as soon as they run"
        )

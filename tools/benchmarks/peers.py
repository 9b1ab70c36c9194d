"""The peers of a worker on Kafka: Faust and Quix Streams, each as its tutorial uses it.

Arguments: PEER BROKER PREFIX PARTITIONS DIRECTORY LINES. The peer reads PREFIX.raw, and when it has
handled LINES lines it writes the seconds since the first to DIRECTORY/seconds.
"""

import re
import sys
import time
from collections.abc import AsyncIterable
from itertools import count
from pathlib import Path

_FIELDS = re.compile(r'(\S+) \S+ \S+ \[([^]]+)\] "(.*?)" (\d+) (\S+) "(.*?)" "(.*)"').match


def run_faust(broker: str, prefix: str, partitions: int, directory: Path, lines: int) -> None:
    """Update one table and send one message for each line."""
    import faust

    app = faust.App(
        prefix,
        broker=[f"kafka://{address}" for address in broker.split(",")],
        store="rocksdb://",
        datadir=directory,
        topic_partitions=partitions,
        topic_disable_leader=True,
        web_enabled=False,
    )
    raw = app.topic(f"{prefix}.raw", value_serializer="raw")
    out = app.topic(f"{prefix}.sessions")
    counts = app.Table("counts", default=int, options={"driver": "rocksdict"})

    async def tally(stream: AsyncIterable[bytes]) -> None:
        handled, started = 0, 0.0
        async for line in stream:
            started = started or time.perf_counter()
            client = line.partition(b" ")[0].decode()
            counts[client] = requests = counts[client] + 1
            await out.send(key=client, value=requests)
            handled += 1
            if handled == lines:
                (directory / "seconds").write_text(f"{time.perf_counter() - started}\n")

    app.agent(raw)(tally)
    faust.Worker(app, loglevel="warning", quiet=True).execute_from_commandline()


def run_quix(broker: str, prefix: str, _: int, directory: Path, lines: int) -> None:
    """Parse each line, and count the requests of its visitor."""
    from quixstreams import Application, State

    app = Application(
        broker,
        consumer_group=prefix,
        auto_offset_reset="earliest",
        state_dir=directory,
        loglevel="WARNING",
    )
    numbers, started = count(1), 0.0

    def parse(line: bytes) -> dict[str, str]:
        nonlocal started
        started = started or time.perf_counter()
        fields = _FIELDS(line.decode(errors="replace"))
        return {"visitor": f"{fields[1]} {fields[7]}" if fields else "-"}

    def tally(_: object, state: State[str, int]) -> None:
        state.set("requests", state.get("requests", 0) + 1)
        if next(numbers) == lines:
            (directory / "seconds").write_text(f"{time.perf_counter() - started}\n")

    stream = app.dataframe(app.topic(f"{prefix}.raw", value_deserializer="bytes"))
    stream.apply(parse).group_by("visitor").update(tally, stateful=True)
    app.run()


PEERS = {"plain Faust agent": run_faust, "Quix Streams": run_quix}

if __name__ == "__main__":
    peer, broker, prefix, partitions, directory, lines = sys.argv[1:]
    PEERS[peer](broker, prefix, int(partitions), Path(directory), int(lines))

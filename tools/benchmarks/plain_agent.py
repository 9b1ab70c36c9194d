"""The baseline on Kafka: Faust as its tutorial uses it, with one update and one send a line.

Arguments: BROKER PREFIX PARTITIONS DIRECTORY LINES. It reads PREFIX.raw, and when it has handled
LINES lines it writes the seconds since the first to DIRECTORY/seconds.
"""

import sys
import time
from pathlib import Path

import faust
from faust.types import StreamT


def main(broker: str, prefix: str, partitions: int, directory: Path, lines: int) -> None:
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

    async def count(stream: StreamT[bytes]) -> None:
        handled, started = 0, 0.0
        async for line in stream:
            started = started or time.perf_counter()
            client = line.partition(b" ")[0].decode()
            counts[client] = requests = counts[client] + 1
            await out.send(key=client, value=requests)
            handled += 1
            if handled == lines:
                (directory / "seconds").write_text(f"{time.perf_counter() - started}\n")

    app.agent(raw)(count)
    faust.Worker(app, loglevel="warning", quiet=True).execute_from_commandline()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), Path(sys.argv[4]), int(sys.argv[5]))

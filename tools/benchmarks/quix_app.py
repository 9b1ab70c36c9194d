"""A peer on Kafka: Quix Streams as its tutorial uses it, parsing lines and counting by visitor.

Its arguments and its result are those of `plain_agent`.
"""

import re
import sys
import time
from itertools import count
from pathlib import Path

from quixstreams import Application, State

_FIELDS = re.compile(r'(\S+) \S+ \S+ \[([^]]+)\] "(.*?)" (\d+) (\S+) "(.*?)" "(.*)"').match


def main(broker: str, prefix: str, directory: Path, lines: int) -> None:
    app = Application(
        broker,
        consumer_group=prefix,
        auto_offset_reset="earliest",
        state_dir=directory,
        loglevel="WARNING",
    )
    numbers, started = count(1), list[float]()

    def parse(line: bytes) -> dict[str, str]:
        started.extend([] if started else [time.perf_counter()])
        fields = _FIELDS(line.decode(errors="replace"))
        return {"visitor": f"{fields[1]} {fields[7]}" if fields else "-"}

    def tally(_: object, state: State[str, int]) -> None:
        state.set("requests", state.get("requests", 0) + 1)
        if next(numbers) == lines:
            (directory / "seconds").write_text(f"{time.perf_counter() - started[0]}\n")

    stream = app.dataframe(app.topic(f"{prefix}.raw", value_deserializer="bytes"))
    stream.apply(parse).group_by("visitor").update(tally, stateful=True)
    app.run()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[4]), int(sys.argv[5]))

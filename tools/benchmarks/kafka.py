"""The Kafka benchmark: one `footfall worker` beside two peers, on the same broker."""

import asyncio
import json
import time
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import islice

from aiokafka import AIOKafkaConsumer

from footfall.models.errors import FootfallError
from footfall.models.time import MINUTE
from footfall.streams.settings import Settings
from footfall.streams.stages.intake import Intake
from footfall.tools.benchmarks.peers import PEERS
from footfall.tools.benchmarks.rig import open_rig
from footfall.tools.benchmarks.workloads import Workload, lines_of
from footfall.tools.evaluation.result_tables import Row, percentile

# Enough to leave sessions open and rules learnt when the traffic stops.
IDLE_LINES = 5000


class KafkaTest:
    """Measures the throughput, recovery, latency and idle cost of one worker."""

    def __init__(self, log: Workload, broker: str) -> None:
        self._log, self._broker = log, broker

    async def throughput(self, most: int, most_plain: int) -> list[Row]:
        """Time a backlog through the peers and through a worker, and then the worker's recovery."""
        lines, few = self._lines(most), self._lines(most_plain)
        runs = []
        for peer in PEERS:
            async with open_rig(self._broker, self._log) as rig:
                await rig.send_singly(few)
                runs.append((peer, "one", len(few), await rig.run_peer(peer, len(few))))
        plain, recovery = runs[0][-1], 0.0
        for batching in "one", "many":
            async with open_rig(self._broker, self._log) as rig:
                await (rig.send_singly(lines) if batching == "one" else rig.send_batched(lines))
                await rig.flush()
                rig.start_worker()
                runs.append(("footfall", batching, len(lines), await rig.catch_up(len(lines))))
                recovery = await rig.recover() if batching == "many" else 0
        rows: list[Row] = [
            {
                "log": self._log.name,
                "program": program,
                "lines_a_message": batching,
                "lines": count,
                "seconds": round(seconds, 1),
                "lines_a_second": round(count / seconds),
                "relative_speed": round(count / seconds / (len(few) / plain), 1),
            }
            for program, batching, count, seconds in runs
        ]
        return [*rows, {"lines_in_the_state": len(lines), "seconds_to_recover": round(recovery, 1)}]

    async def latency(self, rate: int, seconds: int) -> Row:
        """Time each prediction from its line, after the worker has learnt from as many lines."""
        lines = self._lines(2 * rate * seconds)
        earlier, live = lines[: len(lines) // 2], lines[len(lines) // 2 :]
        received: list[tuple[float, bytes]] = []  # unparsed, so that parsing delays nothing

        async def listen(consumer: AIOKafkaConsumer) -> None:
            async for message in consumer:
                received.append((time.perf_counter(), message.value))

        async with (
            open_rig(self._broker, self._log) as rig,
            AIOKafkaConsumer(**rig.options) as consumer,
        ):
            await rig.send_batched(earlier)
            rig.start_worker()
            await rig.catch_up(len(earlier))
            consumer.assign(partitions := rig.partitions("predictions"))
            for partition, end in (await consumer.end_offsets(partitions)).items():
                consumer.seek(partition, end)
            listening = asyncio.create_task(listen(consumer))
            sent = await rig.send_singly(live, rate)
            await rig.catch_up(len(lines))  # the slowest predictions count too
            listening.cancel()
        if not (found := delays(live, sent, received)):
            raise FootfallError(f"{len(live):,} lines led to no prediction; raise --seconds")
        return {
            "log": self._log.name,
            "lines_fed": len(live),
            "lines_a_second": round(len(live) / (sent[-1] - sent[0])),
            "predictions": len(found),
            "median_ms": round(1000 * percentile(found, 50)),
            "p99_ms": round(1000 * percentile(found, 99)),
        }

    async def idle(self, seconds: int) -> list[Row]:
        """Measure what a worker costs before its first line, and twice after its last."""
        lines = self._lines(IDLE_LINES)
        async with open_rig(self._broker, self._log) as rig:
            rig.start_worker()
            await rig.wait_until_ready()
            costs = {"before any line": await rig.idle_cost(seconds)}
            await rig.send_batched(lines)
            await rig.catch_up(len(lines))
            for period in "just after traffic", "after that":
                costs[period] = await rig.idle_cost(seconds)
        return [
            {
                "idle": period,
                "seconds": seconds,
                "percent_of_a_core": round(100 * cpu / seconds, 1),
                "kilobytes_a_minute": round(written / 1000 * MINUTE / seconds, 1),
            }
            for period, (cpu, written) in costs.items()
        ]

    def _lines(self, most: int) -> list[str]:
        """Read the log's first lines, without the empty ones, which a worker does not count."""
        return list(islice(filter(str.strip, lines_of(*self._log.files)), most))


def delays(
    lines: list[str], sent: Sequence[float], received: Iterable[tuple[float, bytes]]
) -> list[float]:
    """Give the seconds from sending a line to receiving its prediction.

    Of lines with the same client, time and page the first counts, which can only add delay.
    """
    intake = Intake(Settings())
    entries, places, _ = intake.entries(lines)
    placed = zip(intake.reader.requests(entries)[0].rows(), places.tolist(), strict=True)
    produced = {(r.client, r.time, r.page): sent[place] for r, place in reversed(list(placed))}
    found = []
    for arrival, value in received:
        record = json.loads(value)
        moment = int(datetime.fromisoformat(record["time"]).timestamp())
        if (start := produced.get((record["client"], moment, record["page"]))) is not None:
            found.append(arrival - start)
    return found

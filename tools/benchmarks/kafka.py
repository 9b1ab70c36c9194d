"""One `footfall worker` beside two peers, on the same broker in the same run."""

import asyncio
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from aiokafka import AIOKafkaConsumer

from footfall.models.errors import FootfallError
from footfall.models.time import MINUTE
from footfall.tools.benchmarks.latency import Listener, delays, feed
from footfall.tools.benchmarks.logs import files_of, lines_of
from footfall.tools.benchmarks.rig import Rig, rigged
from footfall.tools.evaluation.tables import Row, percentile

# Enough to leave sessions open and rules learnt when the traffic stops.
IDLE_LINES = 5000


class KafkaTest:
    def __init__(
        self, folder: Path, name: str, scratch: Path, broker: str, settings: Sequence[str]
    ) -> None:
        self._files = files_of(folder, name)
        self._name = name
        self._scratch = scratch
        self._broker = broker
        self._settings = settings

    async def throughput(self, most: int | None, most_plain: int) -> list[Row]:
        lines, few = self._lines(most), self._lines(most_plain)
        runs = []
        for name, module in ("plain Faust agent", "plain_agent"), ("Quix Streams", "quix_app"):
            async with rigged(self._broker, self._scratch) as rig:
                await rig.send_singly(few)
                runs.append((name, "one", len(few), await rig.run_peer(module, len(few))))
        plain, recovery = runs[0][-1], 0.0
        for packing, send in ("one", Rig.send_singly), ("many", Rig.send_packed):
            async with rigged(self._broker, self._scratch) as rig:
                await send(rig, lines)
                await rig.flush()
                rig.start_worker(self._settings)
                runs.append(("footfall", packing, len(lines), await rig.catch_up(len(lines))))
                recovery = await rig.recover(self._settings) if packing == "many" else 0
        rows: list[Row] = [
            {
                "log": self._name,
                "program": program,
                "lines_a_message": packing,
                "lines": count,
                "seconds": round(seconds, 1),
                "lines_a_second": round(count / seconds),
                "relative_speed": round(count / seconds / (len(few) / plain), 1),
            }
            for program, packing, count, seconds in runs
        ]
        return [*rows, {"lines_in_the_state": len(lines), "seconds_to_recover": round(recovery, 1)}]

    async def latency(self, rate: int, seconds: int) -> Row:
        """The worker first learns its rules from as many lines as it is then fed."""
        lines = self._lines(2 * rate * seconds)
        earlier, live = lines[: len(lines) // 2], lines[len(lines) // 2 :]
        async with (
            rigged(self._broker, self._scratch) as rig,
            rig.shipper() as producer,
            AIOKafkaConsumer(**rig.options) as consumer,
        ):
            await rig.send_packed(earlier)
            rig.start_worker(self._settings)
            await rig.catch_up(len(earlier))
            listener = Listener(consumer)
            await listener.skip_earlier(rig.kafka)
            listening = asyncio.create_task(listener.listen())
            sent = await feed(producer, rig.raw, live, rate)
            await rig.catch_up(len(lines))  # the slowest predictions count too
            listening.cancel()
        if not (found := delays(live, sent, listener.received)):
            raise FootfallError(f"{len(live):,} lines led to no prediction; raise --seconds")
        return {
            "log": self._name,
            "lines_fed": len(live),
            "lines_a_second": round(len(live) / (sent[-1] - sent[0])),
            "predictions": len(found),
            "median_ms": round(1000 * percentile(found, 50)),
            "p99_ms": round(1000 * percentile(found, 99)),
        }

    async def idle(self, seconds: int) -> list[Row]:
        """Measure what a worker costs before its first line, and twice after its last."""
        lines = self._lines(IDLE_LINES)
        async with rigged(self._broker, self._scratch) as rig:
            rig.start_worker(self._settings)
            await rig.wait_until_ready()
            costs = {"before any line": await rig.cost(seconds)}
            await rig.send_packed(lines)
            await rig.catch_up(len(lines))
            for period in "just after traffic", "after that":
                costs[period] = await rig.cost(seconds)
        return [
            {
                "idle": period,
                "seconds": seconds,
                "percent_of_a_core": round(100 * cpu / seconds, 1),
                "kilobytes_a_minute": round(written / 1000 * MINUTE / seconds, 1),
            }
            for period, (cpu, written) in costs.items()
        ]

    def _lines(self, most: int | None) -> list[str]:
        """Without the empty ones, which a worker does not count."""
        return list(islice(filter(str.strip, lines_of(self._files)), most))

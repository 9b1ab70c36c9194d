"""A task that starts again fetches its input in other portions, and must repeat its records."""

from random import Random
from types import SimpleNamespace

from footfall.models.time import END_OF_TIME
from footfall.streams.kafka.inputs import Received
from footfall.streams.kafka.messages import Progress
from footfall.streams.kafka.requests import RequestInput
from footfall.streams.stages.base import Stream, records_in
from footfall.streams.stages.intake import Intake, Lines
from footfall.streams.state.store import Store
from footfall.streams.summary import Summary
from footfall.streams.topology import TOPOLOGY, Place
from tests.harness import Bench, Memory

SOURCES = 3


def scattered(lines, settings):
    """Batches from sources that share the visitors, pause now and then, and end with a flush."""
    dice, intake = Random(0), Intake(settings)
    for start in range(0, len(lines), 90):
        for source in dice.sample(range(SOURCES), SOURCES):
            share = Lines("raw", 1, lines[start + source : start + 90 : SOURCES])
            items = dict(intake.process([share]))[Stream.REQUESTS]
            now = int(items[0].time.max())
            yield Received(source, items, Progress(now, now, peers=SOURCES))
            if dice.random() < 0.3:
                yield Received(source, [], Progress(now, now, quiet=1, peers=SOURCES))
    for source in range(SOURCES):
        yield Received(source, [], Progress(flush="end", peers=SOURCES))


def records_when_fetched(lines, size, *, is_paced=False):
    """If it `is_paced`, the rule book's clock moves only when the task waits for it."""
    bench = Bench("pages.fragments=false")
    bench.pipeline.book_clock, waits = 0 if is_paced else END_OF_TIME, 0
    place = Place(Store(Memory()), bench.settings, bench.pipeline, print)
    merge = RequestInput(TOPOLOGY[1], place, SimpleNamespace(summary=Summary()))
    batches = list(scattered(lines, bench.settings))
    found = {Stream.SESSIONS: [], Stream.VERDICTS: []}
    for start in range(0, len(batches), size):
        fetched = iter(batches[start : start + size])
        while True:
            for stream, batch in merge.take(fetched):
                if stream in found:
                    found[stream] += [record.id for record in records_in(stream, batch)]
                elif stream is Stream.RULE_UPDATES and isinstance(batch, Progress):
                    reported = batch.latest
            if not merge.is_waiting:
                break
            bench.pipeline.book_clock, waits = reported, waits + 1
    assert (waits > 5) == is_paced
    return found


def test_the_ids_of_records_do_not_depend_on_where_a_fetch_ends_or_the_task_waits(traffic):
    one_by_one = records_when_fetched(traffic[:1800], 1)
    assert len(one_by_one[Stream.SESSIONS]) > 50
    assert records_when_fetched(traffic[:1800], 7) == one_by_one
    assert records_when_fetched(traffic[:1800], 1000) == one_by_one
    assert records_when_fetched(traffic[:1800], 7, is_paced=True) == one_by_one

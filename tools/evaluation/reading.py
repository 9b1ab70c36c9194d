"""Parsing logs as `footfall run` does, without running the pipeline."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from footfall.models.parsing.entries import Entries
from footfall.models.request import Request, Requests
from footfall.streams.settings import Settings
from footfall.streams.sources.feed import Feed, Inputs
from footfall.streams.stages.intake import Intake
from footfall.streams.state.directory import open_state
from footfall.streams.state.store import Store


def parse(logs: Sequence[Path], settings: Settings) -> Iterator[Entries]:
    """Read the lines of files and folders, merged by time."""
    intake = Intake(settings)
    with (
        open_state(None) as database,
        closing(Feed(Inputs(logs), Store(database), intake, settings.input.batch_bytes)) as feed,
    ):
        for batch in feed:
            yield intake.entries([text for run in batch for text in run.lines])[0]
    feed.raise_problems()


def batches_in(logs: Sequence[Path], settings: Settings) -> Iterator[Requests]:
    """Read the requests that have a usable client, in batches."""
    for requests, is_usable in map(Intake(settings).reader.requests, parse(logs, settings)):
        yield requests[is_usable]


def requests_in(logs: Sequence[Path], settings: Settings) -> Iterator[Request]:
    """Read the same requests one by one."""
    for batch in batches_in(logs, settings):
        yield from batch.rows()

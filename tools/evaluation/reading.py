"""A log's lines, parsed as `footfall run` parses them, with no stage behind."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import NamedTuple

from footfall.models.formats.entries import Entry, UnusableLineError
from footfall.models.requests import Request
from footfall.streams.directory import open_state
from footfall.streams.settings import Settings
from footfall.streams.sources.feed import Feed, Inputs
from footfall.streams.stages.intake import Intake
from footfall.streams.store import Store


class Parsed(NamedTuple):
    fields: Entry
    request: Request


def parse(logs: Sequence[Path], settings: Settings) -> Iterator[Parsed]:
    """The usable lines of files and folders, merged by time."""
    intake, numbers = Intake(settings), count()
    with (
        open_state(None) as database,
        closing(Feed(Inputs(logs), Store(database), intake, settings.input.batch_bytes)) as feed,
    ):
        for text in (text for batch in feed for run in batch for text in run.lines):
            try:
                fields = intake.entry(text)
                yield Parsed(fields, intake.reader.request(fields, next(numbers)))
            except UnusableLineError:
                continue
    feed.raise_problems()


def requests_in(logs: Sequence[Path], settings: Settings) -> Iterator[Request]:
    return (request for _, request in parse(logs, settings))

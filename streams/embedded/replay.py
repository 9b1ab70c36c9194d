"""A log's closed sessions, for tools that study them."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from footfall.models.sessions import ClosedSession
from footfall.streams.directory import open_state
from footfall.streams.embedded.runner import Runner
from footfall.streams.settings import Settings
from footfall.streams.sources import Source


def closed_sessions(paths: list[Path], settings: Settings) -> Iterator[ClosedSession]:
    closed: list[ClosedSession] = []
    with open_state(None) as database, closing(Runner(database, settings)) as runner:
        runner.pipeline.watchers.append(closed.extend)
        for path in paths:
            with closing(Source(path)) as source:
                for _ in runner.read(source):
                    yield from closed
                    closed.clear()
        runner.finish(flush=True)
        yield from closed

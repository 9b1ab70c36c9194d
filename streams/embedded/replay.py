"""A log's closed sessions, for tools that study them."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from footfall.models.errors import FootfallError
from footfall.models.sessions import ClosedSession
from footfall.streams.directory import open_state
from footfall.streams.embedded.runner import Runner
from footfall.streams.settings import Settings
from footfall.streams.sources.feed import Inputs


def closed_sessions(paths: Sequence[Path], settings: Settings) -> Iterator[ClosedSession]:
    closed: list[ClosedSession] = []
    with open_state(None) as database, closing(Runner(database, settings)) as runner:
        runner.pipeline.watchers.append(closed.extend)
        with closing(runner.open(Inputs(paths))) as feed:
            for batch in feed:
                runner.take(batch)
                yield from closed
                closed.clear()
        if feed.problems:
            raise FootfallError("; ".join(feed.problems))
        runner.finish(flush=True)
        yield from closed

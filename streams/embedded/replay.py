"""The pipeline with no outputs and no lasting state, for tools that study a log."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from footfall.models.request import Request, Requests
from footfall.models.sessions.closed import ClosedSession
from footfall.streams.embedded.pipeline import Pipeline
from footfall.streams.embedded.runner import Runner
from footfall.streams.settings import Settings
from footfall.streams.sources.feed import Feed, Inputs
from footfall.streams.stages.base import Stream
from footfall.streams.state.database import Database
from footfall.streams.state.directory import open_state
from footfall.streams.state.store import Store
from footfall.streams.view import StateView

# Requests between commits, each of which lets the store forget what it has saved.
BATCH = 50_000


class Replay(ExitStack):
    """A pipeline over a temporary state."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._observers: list[tuple[Stream, Callable[[list[Any]], None]]] = []
        with ExitStack() as stack:
            self._database = stack.enter_context(open_state(None))
            self.store = Store(self._database)
            self.pipeline = Pipeline(self.store, _unpinned(settings), self._receive)
            stack.enter_context(closing(self.pipeline))
            self.view = StateView.of_run(self._database, settings)
            self.push(stack.pop_all())

    def observe(self, stream: Stream, observer: Callable[[list[Any]], None]) -> None:
        """Have a function called with each batch of a stream."""
        self._observers.append((stream, observer))

    def feed(self, requests: Iterable[Request]) -> None:
        remaining = iter(requests)
        self.feed_batches(map(Requests.of, iter(lambda: list(islice(remaining, BATCH)), [])))

    def feed_batches(self, batches: Iterable[Requests]) -> None:
        for batch in batches:
            self.pipeline.feed(batch)
            self.commit()
        self.pipeline.conclude()
        self.commit()

    def finish(self) -> None:
        """Close every session, and bring the book and the tables' scans up to date."""
        self.pipeline.flush()
        self.pipeline.book.update(self.pipeline.rules.rethreshold(self.pipeline.clock.now))
        self.commit()

    def _receive(self, stream: Stream, batch: list[Any] | int) -> None:
        for wanted, observer in self._observers:
            if stream is wanted and not isinstance(batch, int):
                observer(batch)

    def commit(self) -> None:
        self._database.commit(self.store.changes())


def closed_sessions(paths: Sequence[Path], settings: Settings) -> Iterator[ClosedSession]:
    """Give the sessions of some logs as they close."""
    closed: list[ClosedSession] = []
    with Replay(settings) as replay:
        replay.observe(Stream.SESSIONS, closed.extend)
        pipeline, size = replay.pipeline, settings.input.batch_bytes
        with closing(Feed(Inputs(paths), replay.store, pipeline.intake, size)) as feed:
            for batch in feed:
                pipeline.read(batch)
                replay.commit()
                yield from closed
                closed.clear()
        feed.raise_problems()
        pipeline.flush()
    yield from closed


@contextmanager
def state_after(
    paths: Sequence[Path], settings: Settings, warn: Callable[[str], None]
) -> Iterator[Database]:
    """Give the state that `footfall run --flush` would have stored."""
    with open_state(None) as database:
        with closing(Runner(database, _unpinned(settings), warn=warn)) as runner:
            with closing(runner.open(Inputs(paths))) as feed:
                for batch in feed:
                    runner.take(batch)
            feed.raise_problems()
            runner.finish(flush=True)
        yield database


def _unpinned(settings: Settings) -> Settings:
    """Drop the pin, which names a model in a lasting state."""
    return replace(settings, robots=replace(settings.robots, pin=""))

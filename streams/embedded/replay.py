"""The pipeline with no outputs and no lasting state, for tools that study a log."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from footfall.models.records import Record
from footfall.models.requests import Request
from footfall.models.sessions.closed import ClosedSession
from footfall.streams.directory import open_state
from footfall.streams.embedded.pipeline import Pipeline
from footfall.streams.embedded.runner import Runner
from footfall.streams.settings import Settings
from footfall.streams.sources.feed import Inputs
from footfall.streams.stages.settled import Settled
from footfall.streams.store import Saved, Store
from footfall.streams.view import View

# Requests between commits, each of which lets the store forget what it has saved.
BATCH = 50_000


class Replay:
    def __init__(
        self, settings: Settings, emit: Callable[[Sequence[Record]], None] = lambda _: None
    ) -> None:
        with ExitStack() as stack:
            self._database = stack.enter_context(open_state(None))
            self._store = Store(self._database)
            self.pipeline = Pipeline(self._store, _unpinned(settings), emit, self._commit)
            stack.enter_context(closing(self.pipeline))
            self.view = View.of_run(self._database, settings)
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def feed(self, requests: Iterable[Request]) -> None:
        remaining = iter(requests)
        while batch := list(islice(remaining, BATCH)):
            self.pipeline.feed(batch)
            self._commit()
        self.pipeline.conclude()
        self._commit()

    def finish(self) -> None:
        """Close every session, and bring the book and the tables' scans up to date."""
        self.pipeline.flush()
        self.pipeline.book.update(self.pipeline.rules.rethreshold(self.pipeline.clock.now))
        self._commit()

    def _commit(self) -> None:
        self._database.commit(self._store.changes())


def settled_parts(paths: Sequence[Path], settings: Settings) -> Iterator[Settled]:
    """All that the visitors stage makes of some logs."""
    parts: list[Settled] = []
    with open_state(None) as database, closing(Runner(database, _unpinned(settings))) as runner:
        runner.pipeline.watchers.append(parts.append)
        for _ in _read(runner, paths):
            yield from parts
            parts.clear()


def closed_sessions(paths: Sequence[Path], settings: Settings) -> Iterator[ClosedSession]:
    return (session for part in settled_parts(paths, settings) for session in part.closed)


@contextmanager
def state_after(
    paths: Sequence[Path], settings: Settings, warn: Callable[[str], None]
) -> Iterator[Saved]:
    """What `footfall run --flush` would have stored."""
    with open_state(None) as database:
        with closing(Runner(database, _unpinned(settings), warn=warn)) as runner:
            for _ in _read(runner, paths):
                pass
        yield database


def _unpinned(settings: Settings) -> Settings:
    """A pin names a model in a lasting state."""
    return replace(settings, robots=replace(settings.robots, pin=""))


def _read(runner: Runner, paths: Sequence[Path]) -> Iterator[None]:
    """Pauses after each batch, and after the flush."""
    with closing(runner.open(Inputs(paths))) as feed:
        for batch in feed:
            runner.take(batch)
            yield
    feed.raise_problems()
    runner.finish(flush=True)
    yield

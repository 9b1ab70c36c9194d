"""Intake and the site stage in a child process, so that a long log has both cores.

Neither stage waits for an answer from the others. The child reads one batch while the parent works
on the batch before, and takes in the news of the one before that. It starts from a copy of the
state and hands its changes back at each checkpoint, so the parent's commit stays the only one that
counts. It ends when its connection closes, however the parent went.
"""

import shutil
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from tempfile import mkdtemp

from msgspec import Struct, msgpack

from footfall.models.errors import FootfallError
from footfall.streams.children import start_child
from footfall.streams.collector import spare_the_collector
from footfall.streams.database import Database
from footfall.streams.directory import SCRATCH
from footfall.streams.settings import Settings
from footfall.streams.stages.intake import Intake, Lines, Taken
from footfall.streams.stages.site import News, Site
from footfall.streams.store import Changes, Store


class _Errand(Struct):
    batch: list[Lines]
    news: list[News]
    commit: bool


class _Answer(Struct):
    taken: Taken
    changes: Changes
    evicted: dict[str, int]


_decode_errand = msgpack.Decoder(_Errand).decode
_decode_answer = msgpack.Decoder(_Answer).decode


class Aide:
    """Stands in for the site stage from the database's last commit on."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._folder = Path(mkdtemp(prefix=SCRATCH, dir=database.path.parent))
        database.copy_to(copy := self._folder / "db")
        self._connection, theirs = Pipe()
        with theirs:
            self._child = start_child(__name__, theirs.fileno(), str(copy))
        self.evicted: dict[str, int] = {}
        self._news: list[News] = []
        self._is_reading = False
        self._send(settings)

    def take(self, news: list[News]) -> None:
        self._news += news

    def swap(self, batch: list[Lines]) -> Taken | None:
        """Hand over a batch, if there is one, and get back the one before."""
        answer = self._receive() if self._is_reading else None
        self._is_reading = bool(batch)
        if batch:
            self._ask(batch, commit=False)
        return self._decoded(answer).taken if answer else None

    def changes_with(self, store: Store) -> Changes:
        """Of the site stage and of the store, gathered at once. Swap the last batch out first."""
        self._ask([], commit=True)
        return store.changes() | self._decoded(self._receive()).changes

    def close(self) -> None:
        self._child.kill()
        self._child.communicate()
        self._connection.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _ask(self, batch: list[Lines], *, commit: bool) -> None:
        self._send(_Errand(batch, self._news, commit))
        self._news = []

    def _decoded(self, data: bytes) -> _Answer:
        answer = _decode_answer(data)
        self.evicted = answer.evicted
        return answer

    def _send(self, message: object) -> None:
        with self._noticing_its_end():
            self._connection.send_bytes(msgpack.encode(message))

    def _receive(self) -> bytes:
        with self._noticing_its_end():
            return self._connection.recv_bytes()

    @contextmanager
    def _noticing_its_end(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, OSError):
            raise FootfallError(
                f"the process that reads the log ended with status {self._child.wait()}; run again"
            ) from None


def _work(connection: "Connection[bytes, bytes]", database: Database) -> None:
    settings = msgpack.decode(connection.recv_bytes(), type=Settings)
    intake, site = Intake(settings), Site(store := Store(database), settings)
    while True:
        errand = _decode_errand(connection.recv_bytes())
        site.take(errand.news)
        taken = intake.take(errand.batch)
        changes = store.changes() if errand.commit else {}
        connection.send_bytes(msgpack.encode(_Answer(taken, changes, store.evicted)))
        if changes:
            database.commit(changes)


if __name__ == "__main__":
    spare_the_collector()
    try:
        with closing(Database(Path(sys.argv[2]))) as copy, suppress(EOFError, OSError):
            _work(Connection(int(sys.argv[1])), copy)
    except FootfallError as error:
        sys.exit(f"Error: {error}")

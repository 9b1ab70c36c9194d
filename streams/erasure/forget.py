"""What `footfall forget` does with a state directory."""

import time
from collections.abc import Callable
from contextlib import closing
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from footfall.models.erasure import VISITOR, Erasure
from footfall.models.errors import FootfallError
from footfall.models.parsing.reader import visitor_key
from footfall.streams.archive.engine import fetch, of_table
from footfall.streams.archive.reader import ARCHIVE, ArchiveReader
from footfall.streams.archive.writer import Archive
from footfall.streams.embedded.runner import Runner
from footfall.streams.erasure.embedded import Eraser, ErasureRequest
from footfall.streams.explanations import KEEP_ALL
from footfall.streams.migrations.state import awaits_migration
from footfall.streams.settings import Settings
from footfall.streams.stages.sessions import VisitorsProgress
from footfall.streams.state.database import Database
from footfall.streams.state.directory import EMBEDDED, InUseError, is_old, open_state, read_state
from footfall.streams.state.store import Saved, Store

POLL_SECONDS = 0.1
# After this many, the command says what it waits for.
SILENT_POLLS = 50

_BY_VISITOR = b"visitors.v2/", b'rules.tallies/["personal"', b'clicks.counts/["favourites"'


def erase_in(
    directory: Path, client: str, erasure: Erasure, settings: Settings, tell: Callable[[str], None]
) -> dict[str, int]:
    """Erase a client, as the records name it, from a run's state. Gives the counts of what went."""
    saved = read_state(directory, EMBEDDED)
    key = Store(saved).cell("visitors", VisitorsProgress).key
    needed = settings.privacy.fingerprint if awaits_migration(saved) else erasure.key
    if None not in (key, needed) and key != needed:
        raise FootfallError(
            f"{directory} was made with another privacy.key, or with none; set the same"
        )
    erasure = replace(erasure, visitors=_lost_visitors(directory, saved, client))
    del saved  # a snapshot keeps deleted files on the disk
    request, polls = ErasureRequest(directory, erasure), count()

    def wait() -> None:
        if next(polls) == SILENT_POLLS:
            tell(f"Waiting for those who use {directory}. If you stop this, a run still erases it.")
        time.sleep(POLL_SECONDS)

    while (counts := request.answer()) is None:
        try:
            with open_state(directory) as database:
                _erase_stopped(database, settings, wait)
        except InUseError:
            if is_old(directory):
                raise FootfallError(
                    f"an older footfall is running on {directory}; stop it, and run this again"
                ) from None
            wait()
    return counts


def _erase_stopped(database: Database, settings: Settings, wait: Callable[[], None]) -> None:
    """Erase without a run. The settings may not be the run's, so only a migration builds stages."""
    if is_old(database.path.parent) or awaits_migration(database):
        Runner(database, replace(settings, archive=KEEP_ALL)).close()
    store = Store(database)
    with closing(Archive(store, database.path.parent / ARCHIVE, KEEP_ALL)) as archive:
        eraser = Eraser(database, store, archive)
        eraser.erase(eraser.requests())
        archive.on_watermark(
            (store.read_cell("visitors", VisitorsProgress) or VisitorsProgress()).watermark
        )
        archive.await_summaries()
        database.commit(store.changes())
        archive.after_commit()
        while archive.has_garbage:
            wait()
            archive.after_commit()
        eraser.answer()


def _lost_visitors(directory: Path, saved: Saved, client: str) -> frozenset[str]:
    """Find the client's visitors whose requests have expired, by trying every known user agent.

    A history and personal rules outlast the archive, under a digest of site, client and agent.
    """
    if (archive := ArchiveReader.of_directory(directory, saved)) is None:
        return frozenset()
    with archive.open(lambda files: of_table("requests", files)) as db:
        query = "SELECT DISTINCT host, coalesce(user_agent, '') FROM stored_requests"
        pairs = fetch(db, query)
    # The guess fails if a user or a cookie is part of the key.
    guesses = {visitor_key(host, client, agent) for host, agent in pairs}
    keys = (key for table in _BY_VISITOR for key, _ in saved.scan(table))
    return frozenset(guesses.intersection(v for key in keys for v in VISITOR.findall(key.decode())))

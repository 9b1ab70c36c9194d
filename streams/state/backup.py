"""Copying a state directory that may be in use, as a crash at one moment would leave it."""

import fcntl
import shutil
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from footfall.models.errors import FootfallError
from footfall.streams.archive.engine import sync
from footfall.streams.archive.manifest import manifest_in, missing
from footfall.streams.archive.reader import ARCHIVE, ARCHIVE_REPLICA
from footfall.streams.embedded.outputs import rewinding
from footfall.streams.files import locked, write_atomically
from footfall.streams.state.database import READER_SECONDS, Database, Snapshot, StateError
from footfall.streams.state.directory import EMBEDDED, FORMAT_FILE, SCRATCH, is_old
from footfall.streams.state.store import Store

UNFINISHED = "unfinished"


def back_up(directory: Path, destination: Path) -> None:
    """Make `destination` a state directory of the same format. `directory` is only read."""
    if not (databases := {file.parent for file in directory.glob("*/MANIFEST-*")}):
        raise FootfallError(f"{directory} holds no state; give the --state of a run or a worker")
    is_current = not is_old(directory)
    if destination.resolve().is_relative_to(directory.resolve()):
        raise FootfallError(f"{destination} is inside the state; give a place outside it")
    with _drafting(destination) as draft, ExitStack() as stack:
        shutil.copymode(directory, draft)
        if (directory / ARCHIVE).exists():  # its files are deleted only while nobody has this lock
            stack.enter_context(locked(directory / ARCHIVE, fcntl.LOCK_SH))
        for database in sorted(databases):
            # One with a suffix is shelved or discarded, as may happen to a task's at any moment.
            if not database.suffix and _copy_database(database, copy := draft / database.name):
                _check(copy, database)
                if database.name in (EMBEDDED, ARCHIVE_REPLICA):
                    _copy_archive(Store(Snapshot(copy)), directory / ARCHIVE, draft / ARCHIVE)
        stack.close()
        # These come last, so that any output files among them are no shorter than the checkpoint.
        _copy_others(directory, draft, {ARCHIVE, FORMAT_FILE, *(each.name for each in databases)})
        if (draft / EMBEDDED).exists() and is_current:
            with closing(Database(draft / EMBEDDED)) as copied:
                copied.commit(rewinding(Store(copied)))
        for path in [*draft.rglob("*"), draft]:
            if not path.is_symlink():
                sync(path)
        write_atomically(draft / FORMAT_FILE, (directory / FORMAT_FILE).read_bytes())


@contextmanager
def _drafting(destination: Path) -> Iterator[Path]:
    """Give a folder that no footfall opens until its FORMAT is replaced, and name it afterwards.

    An empty folder is filled in place, since it may be a mount.
    """
    if destination.exists():
        if any(path.name != "lost+found" for path in destination.iterdir()):
            raise FootfallError(f"{destination} is not empty; move it away, or give a new name")
        draft = destination
    else:
        destination.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(mkdtemp(f".{UNFINISHED}", f".{destination.name}.", destination.parent))
    try:
        write_atomically(draft / FORMAT_FILE, f"{UNFINISHED}\n".encode())
        yield draft
    except BaseException:
        if draft != destination:
            shutil.rmtree(draft, ignore_errors=True)
        raise
    if draft != destination:
        draft.rename(destination)
    sync(destination)
    sync(destination.parent)


def _copy_database(database: Path, copy: Path) -> bool:
    """Copy RocksDB's files. Tells whether the database was still there.

    A file that is open outlasts its deletion, so all are opened at a moment when none comes or
    goes. The manifest is read at that moment too: later it may list files that are newer.
    """
    deadline = time.monotonic() + READER_SECONDS
    while database.exists():
        with ExitStack() as stack, suppress(FileNotFoundError):
            paths = set(database.iterdir())
            lists = {p: p.read_bytes() for p in paths if p.name.startswith(("MANIF", "CURR"))}
            files = {p: stack.enter_context(p.open("rb")) for p in paths - lists.keys()}
            if paths == set(database.iterdir()):
                copy.mkdir(exist_ok=True)
                for path, data in lists.items():
                    (copy / path.name).write_bytes(data)
                for path, file in files.items():
                    with (copy / path.name).open("wb") as to:
                        shutil.copyfileobj(file, to)
                return True
        if time.monotonic() > deadline:
            raise FootfallError(f"the state in {database} changes too quickly; try again")
    return False


def _check(copy: Path, database: Path) -> None:
    """Read every block, so that damage is found while an older backup still exists."""
    try:
        deque(Snapshot(copy).scan(b""), maxlen=0)
    except StateError as error:
        raise FootfallError(str(error).replace(str(copy), str(database))) from None


def _copy_archive(store: Store, folder: Path, copy: Path) -> None:
    if (manifest := manifest_in(store, folder)).version:
        if damage := missing(manifest, folder):
            raise StateError(folder.parent, damage)
        copy.mkdir()
        for file in manifest.files:
            shutil.copy(folder / file.name, copy)


def _copy_others(folder: Path, copy: Path, done: set[str]) -> None:
    """Copy the decisions, and whatever the operator keeps here. What goes meanwhile is left out."""
    for path in folder.iterdir():
        if path.name in done | {"lost+found"} or path.name.startswith(SCRATCH):
            continue
        with suppress(FileNotFoundError):
            if path.is_symlink() or path.is_file():
                shutil.copy(path, copy, follow_symlinks=False)
            elif path.is_dir() and not any(path.glob("MANIFEST-*")):
                (copy / path.name).mkdir()
                _copy_others(path, copy / path.name, set())

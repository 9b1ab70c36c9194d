"""A state directory: its lock, the version of its format, and the databases in it."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from footfall.models.errors import FootfallError
from footfall.streams.files import locked, write_atomically
from footfall.streams.kafka.messages import Chunked
from footfall.streams.state.database import Database, Snapshot, StateError
from footfall.streams.state.store import FORMAT_VERSION, Saved

FORMAT_FILE = "FORMAT"
EMBEDDED = "db"  # a worker has a database for each of its tasks instead, named after it
SCRATCH = "scratch-"  # starts the name of a folder that only a crash leaves behind
_SHELVED = ".shelved"


class InUseError(FootfallError):
    """Another process has claimed the directory."""


@contextmanager
def claim(directory: Path) -> Iterator[None]:
    """Lock the directory for this process, and check its format."""
    directory.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(directory, fcntl.LOCK_EX | fcntl.LOCK_NB))
        except BlockingIOError:
            raise InUseError(
                f"{directory} is in use by another footfall process; "
                "stop it, or give another --state"
            ) from None
        if _is_new(directory):
            raise_format(directory)
        _format_of(directory)
        for abandoned in directory.glob(f"{SCRATCH}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        yield


def raise_format(directory: Path) -> None:
    """Write the current format. Do so before a migration, so that older releases keep out."""
    if _is_new(directory) or is_old(directory):
        write_atomically(directory / FORMAT_FILE, f"{FORMAT_VERSION}\n".encode())


@contextmanager
def open_state(directory: Path | None) -> Iterator[Database]:
    """Claim a run's state and open its database. With no directory, a temporary one is used."""
    with ExitStack() as stack:
        path = directory or Path(stack.enter_context(TemporaryDirectory(prefix="footfall-")))
        stack.enter_context(claim(path))
        database = Database(path / EMBEDDED, durable=bool(directory), temporary=not directory)
        yield stack.enter_context(closing(database))


def shelve(task: Path) -> None:
    """Set aside a task that has moved. Its folder answers no more, but may speed a return."""
    if task.exists():
        task.rename(task.with_suffix(_SHELVED))


def unshelve(task: Path) -> None:
    """Bring back a task's folder, if it was shelved."""
    if (shelved := task.with_suffix(_SHELVED)).exists():
        shelved.rename(task)


def read_state(directory: Path, task: str) -> Saved:
    """Read the last commit of a run, or else of a worker's `task`, without disturbing it."""
    return _read(directory, task, [directory / task])[0]


def read_states(directory: Path, stage: str) -> list[Saved]:
    """Read the last commit of a run, or else of each of a worker's tasks of a `stage`."""
    tasks = sorted(directory.glob(f"{stage}-*"))
    return _read(directory, stage, [task for task in tasks if not task.suffix])


def _read(directory: Path, name: str, tasks: list[Path]) -> list[Saved]:
    if _is_new(directory):
        raise FootfallError(f"{directory} holds no state; make it with `footfall run --state`")
    _format_of(directory)
    if (directory / EMBEDDED).exists():
        return [Snapshot(directory / EMBEDDED)]
    if found := [task for task in tasks if task.exists()]:
        return [Chunked(Snapshot(task)) for task in found]
    raise FootfallError(
        f"{directory} has no {name}, because another worker has that task or this one runs with "
        "--no-copies; try another worker's directory"
    )


def _is_new(directory: Path) -> bool:
    return not ((directory / FORMAT_FILE).exists() or any(directory.glob("*/MANIFEST-*")))


def is_old(directory: Path) -> bool:
    """Whether the state needs a migration. Raises if its format is newer or missing."""
    return _format_of(directory) < FORMAT_VERSION


def _format_of(directory: Path) -> int:
    file = directory / FORMAT_FILE
    found = file.read_text("ascii", "replace").strip()[:20] if file.exists() else ""
    if not found.isdigit():
        raise StateError(
            directory, f"Corruption: its {FORMAT_FILE} file is missing or names no version"
        )
    if int(found) > FORMAT_VERSION:
        raise FootfallError(
            f"{directory} has state format {found!r}, newer than the format "
            f"{FORMAT_VERSION} that this footfall reads; upgrade footfall, or give another --state"
        )
    return int(found)

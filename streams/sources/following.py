"""Following files as they are written and rotated.

There are no cases for the kinds of rotation. Each round looks at every file that may hold the log
and has changed, and reads it from where its *content* was left. So lines are read once, from
whichever has them first: the live file, a renamed one that is still open, a copy or an archive.
"""

import glob
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from footfall.models.errors import FootfallError
from footfall.streams.sources.cursors import ReadContext, name_of
from footfall.streams.sources.log_files import Growth, LogFile
from footfall.streams.state.store import Store

# nginx writes to a renamed or removed file until it is told to reopen its logs.
LINGER_SECONDS = 300
# A rotation leaves a name without a file until nginx has been told, which takes less than this.
LOST_SECONDS = 5


@dataclass
class _Watched:
    file: LogFile
    seen: tuple[int, int] | None = None  # its size and time of change
    changed: float = 0
    is_named: bool = False  # on the command line; any other must prove to be an access log
    is_reported: bool = False


def files_in(folder: Path) -> list[Path]:
    """List a folder's files, except hidden ones."""
    return sorted(p for p in folder.iterdir() if p.is_file() and not p.name.startswith("."))


def _rotated(path: Path) -> list[Path]:
    """Find names like `access.log.1`, `access.log.2.gz` and `access.log-20260301`."""
    return [each for each in path.parent.glob(f"{glob.escape(path.name)}[-._]*") if each.is_file()]


class Follower:
    """Watches some paths and their rotated files for changes."""

    def __init__(self, paths: list[Path], store: Store, reading: ReadContext) -> None:
        self.lost: tuple[str, ...] = ()  # the paths that no longer exist
        self._missing: dict[Path, float] = {}  # since when
        self._paths = paths
        self._reading = reading
        self._watched: dict[tuple[int, int], _Watched] = {}
        # Logs that were rotated before a name was first followed are not wanted, however often
        # they are renamed later.
        earlier = store.table("following.earlier", str, list[int])
        self._unwanted: set[int] = set()
        for path in paths:
            if not path.is_dir():
                look = partial(self._first_lines, path)
                self._unwanted.update(earlier.ensure(str(path.absolute()), look))

    def changed(self) -> list[LogFile]:
        """Give the files to read now, each after `read_head`."""
        present: dict[tuple[int, int], bool] = {}
        for path in self._paths:
            with suppress(FileNotFoundError):
                for each in files_in(path) if path.is_dir() else [path, *_rotated(path)]:
                    if identity := self._watch(each):
                        present[identity] = present.get(identity) or each in self._paths
        due, now = [], time.monotonic()
        self._look_for_lost(now)
        for identity, watched in list(self._watched.items()):
            file, status = watched.file, watched.file.status()
            watched.is_named |= present.get(identity, False)
            is_idle = now - watched.changed > LINGER_SECONDS
            if watched.seen != (seen := (status.st_size, status.st_mtime_ns)):
                watched.seen, watched.changed, file.growth = seen, now, Growth.LIVE
            elif identity in present or not is_idle:
                continue
            elif file.growth is Growth.LIVE:
                file.growth = Growth.FINISHED  # its last line will never get an end
            else:
                self._watched.pop(identity).file.close()
                continue
            file.read_head()
            if self._is_wanted(watched):
                due.append(file)
            elif file.is_foreign and not watched.is_reported:
                watched.is_reported = True
                file.leave_out()
        return due

    def close(self) -> None:
        for watched in self._watched.values():
            watched.file.close()

    def _look_for_lost(self, now: float) -> None:
        missing = (path for path in self._paths if not os.access(path, os.F_OK))
        self._missing = {path: self._missing.get(path, now) for path in missing}
        lost = [name_of(p) for p, since in self._missing.items() if now - since >= LOST_SECONDS]
        for name in lost:
            if name not in self.lost:
                self._reading.warn(f"{name} no longer exists; it is read again if it comes back")
        self.lost = tuple(lost)

    def _watch(self, path: Path) -> tuple[int, int] | None:
        with suppress(FileNotFoundError, FootfallError):  # it may be rotated away at any moment
            if (identity := _identity(path.stat())) in self._watched:
                return identity
            file = LogFile(path, self._reading, Growth.LIVE)
            if (identity := _identity(file.status())) in self._watched:
                file.close()
            self._watched.setdefault(identity, _Watched(file))
            return identity
        return None

    def _is_wanted(self, watched: _Watched) -> bool:
        head = watched.file.head
        if watched.file.refusal:
            return False
        if not head or watched.is_named or self._reading.positions.alike(head):
            return bool(head)
        return watched.file.first_time is not None and head[0] not in self._unwanted

    def _first_lines(self, path: Path) -> list[int]:
        found: list[int] = []
        for each in _rotated(path):
            with suppress(FootfallError):
                file = LogFile(each, self._reading)
                file.read_head()
                file.close()
                found += file.head[:1]
        return found


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino

"""Everything that one command reads, as one stream of batches."""

import resource
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple

from footfall.models.errors import FootfallError
from footfall.streams.sources.cursors import Positions, ReadContext
from footfall.streams.sources.following import Follower, files_in
from footfall.streams.sources.log_files import Growth, LogFile, merged
from footfall.streams.sources.pipes import QUIET_SECONDS, is_pipe, open_pipe, piped
from footfall.streams.sources.syslog import SyslogReceiver
from footfall.streams.stages.intake import Intake, Lines
from footfall.streams.state.store import Store


class Inputs(NamedTuple):
    """What a command was told to read."""

    paths: Sequence[Path]
    follow: bool = False
    syslog: tuple[str, int] | None = None

    def check(self) -> None:
        """Refuse what cannot be read, before anything is written."""
        for path in self.paths:
            try:
                if path.is_dir() and not (files_in(path) or self.follow):
                    raise FootfallError(f"{path} holds no files")
                if not (is_pipe(path) or path.is_dir()):
                    path.open("rb").close()
            except OSError as error:
                raise FootfallError(f"cannot read {path}: {error.strerror}") from None


class Feed:
    """Batches of lines: from files, merged by time, then pipes, then followed files and syslog.

    After each batch, the store has the positions that follow it. An empty batch means quiet.
    """

    def __init__(
        self,
        inputs: Inputs,
        store: Store,
        intake: Intake,
        batch_bytes: int,
        warn: Callable[[str], None] = lambda _: None,
        growth: Growth = Growth.FINISHED,
    ) -> None:
        self._reading = ReadContext(Positions(store), intake, batch_bytes, warn)
        self._pipes = [path for path in inputs.paths if is_pipe(path)]
        stored = [path for path in inputs.paths if path not in self._pipes]
        self._follower: Follower | None = None
        self._syslog: SyslogReceiver | None = None
        self._files: list[LogFile] = []  # that are being read
        with suppress(ValueError):  # every file of a folder stays open
            most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        with ExitStack() as stack:
            if inputs.syslog:
                self._syslog = stack.enter_context(closing(SyslogReceiver(*inputs.syslog)))
            if inputs.follow:
                follower = Follower(stored, store, self._reading)
                self._follower = stack.enter_context(closing(follower))
            else:
                for path in stored:
                    self._files += self._open(path, growth, stack)
            self._stack = stack.pop_all()
        self.is_live = bool(self._pipes or self._follower or self._syslog)

    @property
    def problems(self) -> list[str]:
        """Why some sources could not be read to their end. The others are not affected."""
        return list(dict.fromkeys(self._reading.problems))

    @property
    def skipped(self) -> int:
        """The number of lines that an earlier command had read."""
        return sum(self._reading.skipped.values())

    @property
    def lost(self) -> tuple[str, ...]:
        """The followed logs that no longer exist."""
        return self._follower.lost if self._follower else ()

    def raise_problems(self) -> None:
        if problems := self.problems:
            raise FootfallError("; ".join(problems))

    def size(self) -> int:
        return sum(file.status().st_size for file in self._files)

    def consumed(self) -> int:
        return sum(file.consumed() for file in self._files)

    def close(self) -> None:
        self._stack.close()

    def __iter__(self) -> Iterator[list[Lines]]:
        yield from merged(self._files, self._reading)
        self._files = []
        for path in self._pipes:
            with open_pipe(path) as pipe:
                yield from piped(str(path), pipe, self._reading)
        while self._follower or self._syslog:
            yield from self._round()

    def drain(self) -> Iterator[list[Lines]]:
        """Give what syslog has received, before a stop. It cannot be read again later."""
        deadline = time.monotonic() + 10  # the sender may never pause
        while self._syslog and time.monotonic() < deadline and (batch := self._syslog.receive(0)):
            yield batch

    def _round(self) -> Iterator[list[Lines]]:
        is_quiet = True
        self._files = self._follower.changed() if self._follower else []
        for batch in merged(self._files, self._reading):
            is_quiet = False
            yield batch
        for problem in self.problems:  # this run may never end
            self._reading.warn(problem)
        self._reading.problems.clear()
        if self._syslog is None:
            time.sleep(QUIET_SECONDS if is_quiet else QUIET_SECONDS / 5)
        batch = self._syslog.receive(QUIET_SECONDS) if self._syslog else []
        if batch or is_quiet:
            yield batch

    def _open(self, path: Path, growth: Growth, stack: ExitStack) -> list[LogFile]:
        paths = files_in(path) if path.is_dir() else [path]
        files = [stack.enter_context(closing(LogFile(p, self._reading, growth))) for p in paths]
        for file in files:
            file.read_head()
        others = [file for file in files if file.head and file.first_time is None]
        if not any(file.first_time for file in files):
            return files  # and reading them says why nothing fits
        for file in others:
            file.leave_out()
        return [file for file in files if file not in others]

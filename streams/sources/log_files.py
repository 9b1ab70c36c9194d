"""Reading log files, plain or compressed, and merging several by time."""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from enum import Enum, auto
from heapq import heappop, heappush
from io import BufferedIOBase
from pathlib import Path
from typing import cast

from xopen import xopen

from footfall.models.errors import FootfallError
from footfall.models.parsing.w3c import is_directive
from footfall.streams.sources.cursors import (
    HEAD_LINES,
    TAIL_BYTES,
    Block,
    Cursor,
    Cutter,
    Position,
    ReadContext,
    agree,
    head_of,
)
from footfall.streams.sources.refusals import SNIFFED_BYTES, refusal_of
from footfall.streams.stages.intake import LONGEST_LINE, Lines

# A file's first time is looked for this far, and is the earliest of this many.
OPENING_BYTES = 1 << 20
OPENING_TIMES = 4

# A read that meets damage in an archive loses all that it had unpacked, so none is larger.
READ_BYTES = 256 * 1024
# About as many bytes as a line has.
LINE_BYTES = 200

Turn = tuple[int, int]  # a time, and a file's rank for when times are equal


class Growth(Enum):
    """Whether more of a file is to come, which decides about a last line that has no end."""

    FINISHED = auto()  # it is read
    LATER = auto()  # it waits for the next run, unless it looks whole
    LIVE = auto()  # it waits, and an archive that ends too soon is still being written


class LogFile:
    """One log file. It stays open, so renaming or removing it does not disturb the reading."""

    def __init__(self, path: Path, reading: ReadContext, growth: Growth = Growth.FINISHED) -> None:
        self.name = str(path)
        self.growth = growth
        self.head: list[int] = []
        self.first_time: int | None = None
        self.is_foreign = False  # it has whole lines, and none has a time
        self.refusal: str | None = None  # why it has no lines that could be read
        self._reading = reading
        self._first_line = "", ""  # and its W3C header
        self._streams = ExitStack()
        self._start = b""
        self._is_plain = True
        self._is_whole = False
        try:
            self._descriptor = os.open(path, os.O_RDONLY)
        except OSError as error:
            raise FootfallError(f"cannot read {path}: {error.strerror}") from None

    def status(self) -> os.stat_result:
        return os.fstat(self._descriptor)

    def consumed(self) -> int:
        """Give the number of bytes read, before any unpacking."""
        return os.lseek(self._descriptor, 0, os.SEEK_CUR)

    def close(self) -> None:
        self._streams.close()
        os.close(self._descriptor)

    def read_head(self) -> None:
        """Learn from the first lines which log this is now, and when it starts."""
        self._start = os.pread(self._descriptor, TAIL_BYTES, 0)
        lines: list[bytes] = []
        times: list[int] = []
        size, start, intake = 0, b"", self._reading.intake
        rewriter = intake.rewriter()
        with suppress(Exception), self._streams:  # damage is reported when reading gets there
            stream = self._stream()
            while size < OPENING_BYTES and (len(lines) < HEAD_LINES or len(times) < OPENING_TIMES):
                if not (line := stream.readline(2 * LONGEST_LINE)):
                    break
                if size < SNIFFED_BYTES:
                    start += line
                size += len(line)
                [text] = rewriter.rewrite(Block(line).lines(), line)
                if is_directive(text):
                    continue
                if not lines:
                    self._first_line = text, rewriter.header
                lines.append(line)
                if time := intake.time_of(text):
                    times.append(time)
        self.refusal = refusal_of(start, is_unpacked=not self._is_plain)
        os.lseek(self._descriptor, 0, os.SEEK_SET)
        # An unfinished line may yet grow, and names the log only when there is no other.
        whole = [line for line in lines if line.endswith(b"\n")]
        self.head = head_of(whole or lines[:1])
        self.is_foreign = bool(self.refusal or (whole and not times))
        self.first_time = None if self.refusal else min(times[:OPENING_TIMES], default=None)

    def leave_out(self) -> None:
        """Warn that the file is skipped, and why."""
        why = self._reading.intake.why(*self._first_line)
        cause = f"it {self.refusal}" if self.refusal else f"its first line cannot be read: {why}"
        self._reading.warn(f"{self.name} is left out: {cause}")

    def begin(self) -> Cursor | None:
        """Give a cursor where this log was left, or None if it has no more. `read_head` first."""
        self._is_whole = False
        if self.refusal:
            self._reading.problems.append(f"{self.name} {self.refusal}")
            return None
        with self._reporting(0):
            stream = self._stream()
            if position := self._resume(stream):
                cursor = Cursor(self.name, position, self._reading)
                cursor.blocks = self._blocks(stream, cursor)
                return cursor
        self.end(None)
        return None

    def end(self, cursor: Cursor | None) -> None:
        """Finish the file, once all of the cursor's lines have been taken."""
        self._streams.close()
        os.lseek(self._descriptor, 0, os.SEEK_END)
        if cursor:
            cursor.save()
            if self._is_whole and not self._is_plain:
                cursor.position.archive = self.status().st_size
            cursor.report()

    def _stream(self) -> BufferedIOBase:
        os.lseek(self._descriptor, 0, os.SEEK_SET)
        file = self._streams.enter_context(open(self._descriptor, "rb", closefd=False))  # noqa: SIM115
        stream = self._streams.enter_context(xopen(file, "rb", threads=0))
        self._is_plain = stream is file
        return cast(BufferedIOBase, stream)

    def _resume(self, stream: BufferedIOBase) -> Position | None:
        if not self.head:
            stream.read(1)  # an archive that cannot even be begun says so here
            return None
        for known in self._reading.positions.alike(self.head):
            length, tail = known.tail[0], b""
            # An archive that was read to its end need not be unpacked again.
            if self._is_plain or known.archive != self.status().st_size:
                stream.seek(known.offset - length)
                tail = stream.read(length)
            if len(tail) < length or known.ends_with(tail):
                self._reading.skip(known)
                known = self._reading.positions.current(known)
                known.head = max(known.head, self.head, key=len)
                return known if len(tail) == length else None  # else an earlier, shorter copy
        stream.seek(0)
        return None if self._was_truncated() else self._reading.positions.new(self.head)

    def _blocks(self, stream: BufferedIOBase, cursor: Cursor) -> Iterator[Block]:
        cutter = Cutter()
        while True:
            data = None
            with self._reporting(cursor.position.line + len(cursor.lines)):
                data = stream.read1(min(self._reading.batch_bytes, READ_BYTES))
            if data is None or self._was_truncated():
                return
            if not data:
                break
            if block := cutter.add(data):
                yield block
        self._is_whole = True
        if (rest := cutter.rest()) and self._is_final(rest.lines()[0].rstrip()):
            yield rest

    def _was_truncated(self) -> bool:
        """Whether the file has begun anew. What was just read then belongs to another log."""
        return os.pread(self._descriptor, len(self._start), 0) != self._start

    def _is_final(self, last_line: str) -> bool:
        if self.growth is Growth.FINISHED or not self._is_plain:
            return True
        if self.growth is Growth.LIVE:
            return False
        if last_line.endswith(('"', "}")) and self._reading.intake.is_usable(last_line):
            return True
        self._reading.warn(
            f"{self.name}: the last line has no end, and waits for the next run or for --flush"
        )
        return False

    @contextmanager
    def _reporting(self, line: int) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each decompressor has errors of its own
            if self.growth is not Growth.LIVE:
                problem = f"{self.name} is damaged or cut short after line {line}: {error}"
                self._reading.problems.append(problem)


class _Lane:
    def __init__(self, file: LogFile, cursor: Cursor, reading: ReadContext) -> None:
        self.file, self.cursor = file, cursor
        self._time_of = reading.intake.time_of
        self._times: deque[int | None] = deque()  # of the next lines

    def time(self) -> int | None:
        """Give the time at which the next line is due, or None at the end.

        That is the earliest of a few times, or one line dated years ahead would hold up its file.
        """
        cursor, times = self.cursor, self._times
        while len(times) < OPENING_TIMES:
            if cursor.at + len(times) < len(cursor.lines):
                times.append(self._time_of(cursor.lines[cursor.at + len(times)]))
            elif not cursor.fill():
                break
        return (min(filter(None, times)) if times[0] else 0) if times else None

    def take(self, rank: int, until: Turn | None, most: int) -> Lines:
        """Take the lines that are due before `until`: at least one, and about `most` at most."""
        cursor = self.cursor
        if until is None:
            self._times.clear()
            return cursor.take(len(cursor.lines))
        start = cursor.at
        while True:
            self._times.popleft()
            cursor.at += 1
            if cursor.at - start >= most or (time := self.time()) is None or (time, rank) >= until:
                end, cursor.at = cursor.at, start
                return cursor.take(end)


def merged(files: list[LogFile], reading: ReadContext) -> Iterator[list[Lines]]:
    """Read files as one log, in the order of time. Call `read_head` on each first.

    The next line depends only on where each file stands, so neither the batch size nor a restart
    changes the order. A file is unpacked only once the merge reaches its first line.
    """
    ranked = sorted(files, key=lambda file: (file.first_time or 0, file.name))
    turns: list[Turn] = [(file.first_time or 0, rank) for rank, file in enumerate(ranked)]  # a heap
    lanes: dict[int, _Lane] = {}
    twins: list[int] = []  # wait for a file that may have the same content
    batch: list[Lines] = []
    room = most = reading.batch_bytes // LINE_BYTES + 1
    while turns:
        _, rank = heappop(turns)
        if lane := lanes.get(rank):
            batch.append(lane.take(rank, turns[0] if turns else None, room))
            room -= len(batch[-1].lines)
        elif any(agree(ranked[rank].head, lane.file.head) for lane in lanes.values()):
            twins.append(rank)
        elif cursor := ranked[rank].begin():
            lane = lanes[rank] = _Lane(ranked[rank], cursor, reading)
        if lane and (time := lane.time()) is not None:
            heappush(turns, (time, rank))
        elif lane:
            lanes.pop(rank).file.end(lane.cursor)
            while twins:
                heappush(turns, (0, twins.pop()))
        if batch and (room <= 0 or not turns):
            for lane in lanes.values():
                lane.cursor.save()
            yield batch
            batch, room = [], most

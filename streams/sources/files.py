"""One file, plain or compressed."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from enum import Enum, auto
from io import BufferedIOBase
from pathlib import Path
from typing import cast

from xopen import xopen

from footfall.models.errors import FootfallError
from footfall.models.parsing.w3c import is_directive
from footfall.streams.sources.blocks import Block, Cutter
from footfall.streams.sources.cursors import Cursor, Reading
from footfall.streams.sources.positions import HEAD_LINES, TAIL_BYTES, Position, head_of
from footfall.streams.sources.refusals import SNIFFED_BYTES, refusal_of
from footfall.streams.stages.intake import LONGEST_LINE

# A file's first time is looked for this far, and is the earliest of this many.
OPENING_BYTES = 1 << 20
OPENING_TIMES = 4

# A read that meets damage in an archive loses all that it had unpacked, so none is larger.
READ_BYTES = 256 * 1024


class Growth(Enum):
    """Whether more of a file is to come, which decides about a last line that has no end."""

    FINISHED = auto()  # it is read
    LATER = auto()  # it waits for the next run, unless it looks whole
    LIVE = auto()  # it waits, and an archive that ends too soon is still being written


class LogFile:
    """It stays open, so renaming or removing the file does not disturb it."""

    def __init__(self, path: Path, reading: Reading, growth: Growth = Growth.FINISHED) -> None:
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
        """Bytes of the file as it lies on disk."""
        return os.lseek(self._descriptor, 0, os.SEEK_CUR)

    def close(self) -> None:
        self._streams.close()
        os.close(self._descriptor)

    def glance(self) -> None:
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
        if refusal := refusal_of(start, is_unpacked=not self._is_plain):
            times = []
        self.refusal = refusal
        os.lseek(self._descriptor, 0, os.SEEK_SET)
        # An unfinished line may yet grow, and names the log only when there is no other.
        whole = [line for line in lines if line.endswith(b"\n")]
        self.head = head_of(whole or lines[:1])
        self.is_foreign = bool(refusal or (whole and not times))
        self.first_time = min(times[:OPENING_TIMES], default=None)

    def leave_out(self) -> None:
        why = self._reading.intake.why(*self._first_line)
        cause = f"it {self.refusal}" if self.refusal else f"its first line cannot be read: {why}"
        self._reading.warn(f"{self.name} is left out: {cause}")

    def begin(self) -> Cursor | None:
        """After `glance`: a cursor where this log was left, unless the file has no more."""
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
        """Every line that the cursor gave has been taken."""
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
        """Then what was just read belongs to another log, and a copy has the rest of this one."""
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

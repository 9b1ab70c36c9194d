"""Several files as one log, in the order of time.

The next line depends only on where each file stands, so neither the size of a batch nor a restart
changes the order. A file is unpacked only from the moment the merge reaches its first line.
"""

from collections import deque
from collections.abc import Iterator
from heapq import heappop, heappush

from footfall.streams.sources.cursors import Cursor, Reading
from footfall.streams.sources.files import OPENING_TIMES, LogFile
from footfall.streams.sources.positions import agree
from footfall.streams.stages.intake import Lines

# About as many bytes as a line has.
LINE_BYTES = 200

Turn = tuple[int, int]  # a time, and a file's rank for when times are equal


class _Lane:
    def __init__(self, file: LogFile, cursor: Cursor, reading: Reading) -> None:
        self.file, self.cursor = file, cursor
        self._time_of = reading.intake.time_of
        self._times: deque[int | None] = deque()  # of the next lines

    def time(self) -> int | None:
        """When the next line is due, or None at the end.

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
        """The lines that are due before `until`: at least one, and about `most` at most."""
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


def merged(files: list[LogFile], reading: Reading) -> Iterator[list[Lines]]:
    """The files have been glanced at. The store has the positions after the latest batch."""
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

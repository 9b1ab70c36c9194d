"""`overlooking MARK ARGUMENTS...`: footfall, whose visitors-0 gets no packs with requests in them.

Nor any later ones of their sender, until a checkpoint has passed the first. The file MARK ends it.
"""

import sys
from pathlib import Path

from msgspec import msgpack

from footfall.streams.kafka.messages import Pack
from footfall.streams.kafka.visitors import VisitorsTask
from footfall.tools.cli import main

if __name__ == "__main__":
    _, mark, *arguments = sys.argv
    handle, checkpoint = VisitorsTask.handle, VisitorsTask.checkpoint
    first_dropped = {}  # offsets, by sender

    def is_dropped(message):
        pack = msgpack.decode(message.value, type=Pack)
        if msgpack.decode(pack.items):
            first_dropped.setdefault(pack.sender, message.offset)
        return pack.sender in first_dropped

    async def overlook(task, messages):
        if task.number == 0 and not Path(mark).exists():
            messages = [each for each in messages if not is_dropped(each)]
        await handle(task, messages)

    async def note(task):
        await checkpoint(task)
        if task.number == 0 and any(task.ledger.offset > each for each in first_dropped.values()):
            Path(mark).touch()

    VisitorsTask.handle, VisitorsTask.checkpoint = overlook, note
    main(arguments)

"""`overlooking MARK ARGUMENTS...`: footfall, whose visitors-0 gets no batches that hold requests.

Nor any later ones of their sender, until a checkpoint has passed the first. The file MARK ends it.
"""

import sys
from pathlib import Path

from msgspec import msgpack

from footfall.streams.kafka.messages import Batch
from footfall.streams.kafka.task import Task
from footfall.tools.cli import main

if __name__ == "__main__":
    _, mark, *arguments = sys.argv
    receive, checkpoint = Task.receive, Task.checkpoint
    first_dropped = {}  # offsets, by sender

    def is_dropped(message):
        batch = msgpack.decode(message.value, type=Batch)
        if msgpack.decode(batch.items):
            first_dropped.setdefault(batch.sender, message.offset)
        return batch.sender in first_dropped

    async def overlook(task, messages):
        if task.name == "visitors-0" and not Path(mark).exists():
            messages = [each for each in messages if not is_dropped(each)]
        await receive(task, messages)

    async def note(task):
        await checkpoint(task)
        if task.name == "visitors-0" and any(
            task.metadata.offset > each for each in first_dropped.values()
        ):
            Path(mark).touch()

    Task.receive, Task.checkpoint = overlook, note
    main(arguments)

"""`crashing STAGE STEP ARGUMENTS...`: footfall, killed right after that step of a checkpoint."""

import os
import signal
import sys

from footfall.streams.kafka.task import Task
from footfall.tools.cli import main

if __name__ == "__main__":
    _, stage, step, *arguments = sys.argv
    original, checkpoint = getattr(Task, step), Task.checkpoint

    async def noting(task):
        task.has_output = bool(task._outbox or task._unsent) and task.metadata.offset > 0
        await checkpoint(task)

    async def fatal(task, *given):
        outcome = await original(task, *given)
        if task.node.name == stage and task.has_output:
            os.killpg(0, signal.SIGKILL)
        return outcome

    Task.checkpoint = noting
    setattr(Task, step, fatal)
    main(arguments)

"""Retraining in a child process, so that the stream keeps its core.

The job and the result travel in temporary files that have no name, so a crash leaves nothing
behind. The child's standard input is a pipe that is never written to: when it closes, the parent
is gone, however it went, and the child ends too.
"""

import os
import sys
from tempfile import TemporaryFile
from threading import Thread

from msgspec import msgpack

from footfall.models.errors import FootfallError
from footfall.models.robots.model import RobotModel
from footfall.models.robots.training import Job, retrain
from footfall.streams.children import start_child


class Trainer:
    """One job, running from the moment this is made."""

    def __init__(self, job: Job) -> None:
        self._model: RobotModel | None = None
        self._answer = TemporaryFile()  # noqa: SIM115 - it lives as long as the child
        with TemporaryFile() as question:
            question.write(msgpack.encode(job))
            question.seek(0)
            self._child = start_child(__name__, question.fileno(), stdout=self._answer)

    def done(self) -> bool:
        return self._child.poll() is not None

    def result(self) -> RobotModel | None:
        """Wait for the new model. None means that the current one stays."""
        if not self._answer.closed:
            if status := self._child.wait():
                raise FootfallError(
                    f"retraining the robot model failed with status {status}; "
                    "run again, or set `retrain = false` under [robots]"
                )
            self._answer.seek(0)
            self._model = msgpack.decode(self._answer.read(), type=RobotModel | None)
            self.cancel()
        return self._model

    def cancel(self) -> None:
        """End the child, if it still runs, and release its files."""
        self._child.kill()
        self._child.wait()
        for file in (self._child.stdin, self._answer):
            if file is not None:
                file.close()


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _work(descriptor: int) -> None:
    Thread(target=_end_with_parent, daemon=True).start()
    with os.fdopen(descriptor, "rb") as question:
        job = msgpack.decode(question.read(), type=Job)
    sys.stdout.buffer.write(msgpack.encode(retrain(job)))


if __name__ == "__main__":
    _work(int(sys.argv[1]))

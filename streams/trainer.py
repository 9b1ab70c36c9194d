"""Retraining in a child process, so that the stream keeps its core.

The job and the result travel in temporary files that have no name, so a crash leaves nothing
behind. The child's standard input is a pipe that is never written to: when it closes, the parent
is gone, however it went, and the child ends too.
"""

import os
import signal
import subprocess
import sys
from tempfile import TemporaryFile
from threading import Thread
from typing import IO

from msgspec import msgpack

from footfall.models.errors import FootfallError
from footfall.models.robots.model import RobotModel
from footfall.models.robots.training import TrainingJob, retrain

# More threads would compete with the stream, and their number could change a sum's last bits.
ONE_THREAD = dict.fromkeys(
    ["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)


class Trainer:
    """One training job, started as soon as this is made."""

    def __init__(self, job: TrainingJob) -> None:
        self._model: RobotModel | None = None
        self._output = TemporaryFile()  # noqa: SIM115 - it lives as long as the child
        with TemporaryFile() as job_file:
            job_file.write(msgpack.encode(job))
            job_file.seek(0)
            self._child = _start_child(job_file.fileno(), self._output)

    def done(self) -> bool:
        return self._child.poll() is not None

    def result(self) -> RobotModel | None:
        """Wait for the new model. None means that the current one stays."""
        if not self._output.closed:
            if status := self._child.wait():
                raise FootfallError(
                    f"retraining the robot model failed with status {status}; "
                    "run again, or set `retrain = false` under [robots]"
                )
            self._output.seek(0)
            self._model = msgpack.decode(self._output.read(), type=RobotModel | None)
            self.cancel()
        return self._model

    def cancel(self) -> None:
        """End the child, if it still runs, and release its files."""
        with self._child:
            self._child.kill()
        self._output.close()


def _start_child(job_descriptor: int, stdout: IO[bytes]) -> subprocess.Popen[bytes]:
    # The child inherits this mask, so a SIGHUP to the whole service never reaches it.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    try:
        return subprocess.Popen(
            # -P: the working directory may hold anything, and must not be imported from.
            [sys.executable, "-P", "-m", __name__, str(job_descriptor)],
            stdin=subprocess.PIPE,
            stdout=stdout,
            pass_fds=[job_descriptor],
            env=os.environ | ONE_THREAD,
            process_group=0,  # Ctrl-C is for the parent, which may yet need the child
        )
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _work(descriptor: int) -> None:
    Thread(target=_end_with_parent, daemon=True).start()
    with os.fdopen(descriptor, "rb") as job_file:
        job = msgpack.decode(job_file.read(), type=TrainingJob)
    sys.stdout.buffer.write(msgpack.encode(retrain(job)))


if __name__ == "__main__":
    _work(int(sys.argv[1]))

"""Starting one of our own modules as a child process."""

import os
import signal
import subprocess
import sys
from typing import IO

# More threads would compete with the stream, and their number could change a sum's last bits.
ONE_THREAD = dict.fromkeys(
    ["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)


def start_child(
    module: str, descriptor: int, *arguments: str, stdout: IO[bytes] | None = None
) -> subprocess.Popen[bytes]:
    """It inherits the descriptor, whose number is its first argument. Its input is a pipe."""
    # It also inherits this mask, so a SIGHUP to the whole service never reaches it.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    try:
        return subprocess.Popen(
            # -P: the working directory may hold anything, and must not be imported from.
            [sys.executable, "-P", "-m", module, str(descriptor), *arguments],
            stdin=subprocess.PIPE,
            stdout=stdout,
            pass_fds=[descriptor],
            env=os.environ | ONE_THREAD,
            process_group=0,  # Ctrl-C is for the parent, which may yet need the child
        )
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

"""Running programs as a user would, and measuring what they use."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from resource import RUSAGE_SELF, getrusage
from tempfile import TemporaryFile
from typing import NamedTuple

from footfall.models.errors import FootfallError

# From this environment, so that another installed footfall is never the one measured.
FOOTFALL = sys.executable, "-m", "footfall.tools"
SAMPLE_SECONDS = 0.2
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


class ResourceUsage(NamedTuple):
    """The time and memory that a program took."""

    wall: float  # seconds
    cpu: float  # seconds, with those of its children
    memory: int  # bytes resident at the peak, likewise


def footfall_command(settings: Sequence[str], *arguments: object) -> list[str]:
    """Make the command line that calls footfall with these arguments and settings."""
    return [*FOOTFALL, *map(str, arguments), *(f"--set={each}" for each in settings)]


def execute(command: Sequence[str]) -> ResourceUsage:
    """Run a program to its end. If it fails, the error quotes it."""
    with TemporaryFile() as errors, ThreadPoolExecutor() as threads:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        peak = threads.submit(_peak_memory, process.pid)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            text = errors.read().decode(errors="replace").strip()
            raise FootfallError(f"{' '.join(command)} exited with {process.returncode}:\n{text}")
    # Samples may miss a short peak. The kernel knows that of the largest process, but a child
    # starts with its parent's, so a figure that is no higher says nothing.
    largest = usage.ru_maxrss if usage.ru_maxrss > getrusage(RUSAGE_SELF).ru_maxrss else 0
    memory = max(peak.result(), largest * _MAXRSS_UNIT)
    return ResourceUsage(wall, usage.ru_utime + usage.ru_stime, memory)


def free_port() -> int:
    """Find a port on loopback that nothing listens on."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _peak_memory(pid: int) -> int:
    try:
        import psutil
    except ModuleNotFoundError:
        return 0  # the benchmarks that report memory check for psutil before they start
    peak = 0
    while psutil.pid_exists(pid):
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            family = process, *process.children(recursive=True)
            peak = max(peak, sum(each.memory_info().rss for each in family))
        time.sleep(SAMPLE_SECONDS)
    return peak

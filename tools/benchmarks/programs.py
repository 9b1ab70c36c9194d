"""Running programs as a user would, and taking what they cost."""

import os
import shutil
import subprocess
import sys
import sysconfig
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import psutil

from footfall.models.errors import FootfallError

SAMPLE_SECONDS = 0.2
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Cost(NamedTuple):
    wall: float  # seconds
    cpu: float  # seconds, with those of its children
    memory: int  # bytes resident at the peak, likewise


def run_footfall(
    logs: Sequence[Path], out: Path, settings: Sequence[str], *more: str | Path
) -> Cost:
    options = [word for setting in settings for word in ("--set", setting)]
    return execute("footfall", "run", *logs, "--out", out, *options, *more)


def execute(program: str, *arguments: str | Path) -> Cost:
    command = [_locate(program), *map(str, arguments)]
    with TemporaryFile() as errors, ThreadPoolExecutor() as threads:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        peak = threads.submit(_peak_memory, psutil.Process(process.pid))
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            said = errors.read().decode(errors="replace").strip()
            raise FootfallError(f"{' '.join(command)} exited with {process.returncode}:\n{said}")
    # Samples may miss a short peak, and the kernel knows only that of the largest process.
    memory = max(peak.result(), usage.ru_maxrss * _MAXRSS_UNIT)
    return Cost(wall, usage.ru_utime + usage.ru_stime, memory)


def _peak_memory(process: psutil.Process) -> int:
    peak = 0
    while process.is_running():
        with suppress(psutil.NoSuchProcess):
            family = process, *process.children(recursive=True)
            peak = max(peak, sum(each.memory_info().rss for each in family))
        time.sleep(SAMPLE_SECONDS)
    return peak


def _locate(program: str) -> str:
    """This environment comes first, so that another installed footfall is never the one scored."""
    found = shutil.which(program, path=sysconfig.get_path("scripts")) or shutil.which(program)
    if found is None:
        raise FootfallError(f"{program} is not on the PATH; install it")
    return found

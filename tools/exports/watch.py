"""Keeping an export fresh: write it, test it and reload the server, whenever it changes."""

import shlex
import subprocess
import time
from collections.abc import Callable, Sequence
from threading import Event

from click import UsageError

from footfall.models.errors import FootfallError

POLL_SECONDS = 1
# Making an export takes at most about this share of the time, whoever makes it.
BUSY_SHARE = 0.2


def keep_fresh(
    write: Callable[[], bool],
    reload: Sequence[str],
    interval: float,
    stop: Event,
    tell: Callable[[str], None],
) -> None:
    """Call `write` until `stop` is set, and run `reload` whenever it reports a change.

    Each reload starts new nginx workers, so reloads are at least `interval` seconds apart.
    """
    is_loaded, has_worked, last_problem = False, False, ""
    while not stop.is_set():
        began, pause = time.monotonic(), 0.0
        try:
            is_loaded &= not write()
            pause = max(POLL_SECONDS, (time.monotonic() - began) / BUSY_SHARE)
            if reload and not is_loaded:
                run_command(reload, "the server has the old file")
                pause = interval
            if last_problem or not is_loaded:
                tell("The export is up to date")
            is_loaded, has_worked, last_problem = True, True, ""
        except (FootfallError, UsageError) as error:
            if isinstance(error, UsageError) and not has_worked:
                raise
            if str(error) != last_problem:
                tell(f"Warning: {error}; trying again")
            pause, last_problem = interval, str(error)
        stop.wait(pause)


def run_command(command: Sequence[str], consequence: str) -> None:
    """Run the operator's command, if there is one. A failure's message names `consequence`."""
    try:
        if command:
            subprocess.check_output(command, stderr=subprocess.STDOUT, errors="replace")
    except (subprocess.CalledProcessError, OSError) as error:
        cause = " ".join(str(getattr(error, "output", "") or error).split())
        if 'size" directive is duplicate' in cause:
            cause += "; move that directive above the include of this file"
        raise FootfallError(f"`{shlex.join(command)}` failed, so {consequence}: {cause}") from None

"""Whether footfall is keeping up with the log, and if not, why.

A runner only updates its `Status`. The thread that asks interprets it, since a runner that is stuck
cannot report so itself.
"""

from typing import Literal

from msgspec import Struct

from footfall.streams.summary import AHEAD_SECONDS, RECENT_SECONDS, Status

# A runner's loop turns every second or two, even with nothing to read.
STALL_SECONDS = 5
# A busy worker commits this far apart, so a shorter gap between lines is no pause.
PAUSE_SECONDS = 6
# Any log may have fewer in a row, such as errors on a container's output.
MANY_REJECTS = 10

State = Literal["live", "quiet", "behind", "stalled", "lost", "finished"]


class Liveness(Struct):
    """How current the data is, for the dashboard's status line."""

    state: State
    last_line: int | None  # the time of the newest line that has been read
    age: int | None  # seconds from it to the wall clock
    detail: str  # a sentence for the operator, or ""


def liveness(status: Status, now: float) -> Liveness:
    """Classify a runner's status at the wall-clock time `now`."""
    last_line = status.arrivals.last_line
    age = None if last_line is None else max(0, int(now) - last_line)
    state, detail = _trouble(status, now) or _without_trouble(status, now)
    return Liveness(state, last_line, age, detail)


def _trouble(status: Status, now: float) -> tuple[State, str] | None:
    """Give the most serious problem, if there is one."""
    arrivals = status.arrivals
    if (stuck := int(now - status.heartbeat)) >= STALL_SECONDS:
        return "stalled", f"Nothing has been read for {stuck:,} s; {status.stall_advice}."
    if lost := status.lost:
        return "lost", f"{lost[0]} no longer exists."
    is_rejecting = now - arrivals.usable >= PAUSE_SECONDS and now - arrivals.any < RECENT_SECONDS
    if is_rejecting and arrivals.rejects >= MANY_REJECTS:
        return "stalled", _rejected(arrivals.rejects)
    if backlog := status.backlog:
        return "behind", backlog
    if now - arrivals.old < PAUSE_SECONDS:
        return "behind", "The lines that are being read are over a minute old."
    return None


def _without_trouble(status: Status, now: float) -> tuple[State, str]:
    arrivals = status.arrivals
    last_line = arrivals.last_line or 0
    if arrivals.is_ahead or last_line > now + AHEAD_SECONDS:
        advice = "The last line is dated in the future; check the server's clock and time zone."
        return "live" if now - arrivals.usable < RECENT_SECONDS else "quiet", advice
    if now - last_line < RECENT_SECONDS:
        return "live", ""
    if arrivals.rejects:
        return "quiet", _rejected(arrivals.rejects)
    return "quiet", "" if last_line else "No line has come yet."


def _rejected(count: int) -> str:
    lines = "line was" if count == 1 else f"{count:,} lines were all"
    return f"The last {lines} rejected; check the log's format."

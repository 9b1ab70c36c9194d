"""Periods: as people write them, and as the steps of a chart."""

from datetime import UTC, datetime

from footfall.models.errors import FootfallError
from footfall.models.time import DAY, END_OF_TIME, HOUR, MINUTE

# A chart takes the shortest of these steps that gives it no more than MOST_STEPS.
STEPS = 1, 5, 10, 30, MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY
MOST_STEPS = 180
# Far enough from the end of the year 9999 that any time zone can write it.
LAST_SECOND = int(datetime(9999, 1, 1, tzinfo=UTC).timestamp())


class PeriodError(FootfallError):
    pass


def period_of(start: str, end: str) -> tuple[int, int]:
    """Read two times in ISO 8601. One with no offset is UTC, and a blank one is no bound.

    >>> period_of("1970-01-02", "1970-01-02 03:00+02:00")
    (86400, 90000)
    """
    period = _seconds(start) if start else 0, _seconds(end) if end else END_OF_TIME
    if period[0] >= period[1]:
        raise PeriodError(
            f"the period must end after it begins, and {end} is not after {start or 1970}"
        )
    return period


def step_for(seconds: int, least: int) -> int:
    """
    >>> step_for(900, 1), step_for(900, 60), step_for(400 * DAY, 1) // DAY
    (5, 60, 3)
    """
    fitting = (step for step in STEPS if step >= least and seconds <= MOST_STEPS * step)
    return next(fitting, -(-seconds // (MOST_STEPS * DAY)) * DAY)


def _seconds(text: str) -> int:
    try:
        time = datetime.fromisoformat(text.strip())
    except ValueError:
        raise PeriodError(
            f"{text!r} is no time, such as 2026-03-01, '2026-03-01 14:30' (UTC) "
            "or 2026-03-01T14:30+01:00"
        ) from None
    return min(max(0, int(time.replace(tzinfo=time.tzinfo or UTC).timestamp())), LAST_SECOND)

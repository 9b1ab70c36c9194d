"""The intake stage: lines in, requests and rejects out."""

from typing import NamedTuple

from footfall.models.formats import UnusableLineError, read_line
from footfall.models.records import Reject
from footfall.models.requests import Request

# nginx takes 8 KiB each for the request line and a header, and may write four bytes for one.
LONGEST_LINE = 64 * 1024

# Enough of a rejected line to see what is wrong with it.
REJECT_CHARACTERS = 2000


class Lines(NamedTuple):
    """Consecutive lines of one source."""

    source: str
    first: int  # the number of the first
    lines: list[str]


def read(batch: Lines) -> tuple[list[Request], list[Reject]]:
    """Every line that is not empty becomes one or the other."""
    requests, rejects = [], []
    for number, text in enumerate(batch.lines, batch.first):
        try:
            if len(text) > LONGEST_LINE:
                raise UnusableLineError("too_long")
            requests.append(read_line(text, number))
        except UnusableLineError as error:
            if text.strip():
                place = f"{batch.source}:{number}", batch.source, number
                rejects.append(Reject(*place, error.args[0], text[:REJECT_CHARACTERS]))
    return requests, rejects

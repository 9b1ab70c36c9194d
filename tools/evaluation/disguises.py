"""Turning half of a log's declared robots into robots that pose as browsers."""

from collections.abc import Iterable, Iterator, Mapping
from zlib import crc32

from msgspec.structs import replace

from footfall.models.reader import Reader
from footfall.models.requests import Request
from footfall.tools.evaluation.reading import Parsed
from footfall.tools.evaluation.terms import is_robots_txt

HALVES = (0, 1)


def masks_for(declared: Iterable[str], browsers: Iterable[str], half: int) -> dict[str, str]:
    """A browser's user agent for each declared one whose CRC-32 has the parity `half`."""
    choices = sorted(set(browsers))
    checksums = {user_agent: crc32(user_agent.encode()) for user_agent in declared}
    return {
        user_agent: choices[checksum // 2 % len(choices)]
        for user_agent, checksum in checksums.items()
        if checksum % 2 == half
    }


def disguise(log: Iterable[Parsed], masks: Mapping[str, str], reader: Reader) -> Iterator[Request]:
    """The same log, but that masked robots wear their masks and never ask for robots.txt."""
    for fields, request in log:
        mask = masks.get(request.user_agent or "")
        if mask is None:
            yield request
        elif not is_robots_txt(request.path):
            logged = mask.replace("\\", r"\x5C") if fields.escaped else mask
            # Read anew, so that nothing worked out from the true name remains.
            yield reader.request(replace(fields, user_agent=logged), request.line)

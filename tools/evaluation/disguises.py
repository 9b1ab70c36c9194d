"""Turning half of a log's declared robots into robots that pose as browsers."""

from collections.abc import Iterable, Iterator, Mapping
from zlib import crc32

import numpy as np
from msgspec.structs import replace

from footfall.models.parsing.entries import Entries
from footfall.models.parsing.reader import Reader
from footfall.models.request import Requests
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


def disguise(
    log: Iterable[Entries], masks: Mapping[str, str], traits: Mapping[str, int], reader: Reader
) -> Iterator[Requests]:
    """Give the same log, but that masked robots wear their masks and never ask for robots.txt.

    `traits` has the HTTP version and the headers that go with each mask. An honest robot's own
    would give it away, where one in disguise forges them.
    """
    for entries in log:
        requests, _ = reader.requests(entries)
        mask = requests.user_agent.recode(lambda agent: masks.get(agent, ""))
        logged = mask.recode(lambda agent: agent.replace("\\", r"\x5C")).where(
            entries.escaped, mask
        )
        masked = replace(entries, user_agent=logged.where(mask.filled, entries.user_agent))
        requests, is_usable = reader.requests(masked)
        forged = mask.map(lambda agent: traits.get(agent, 0), np.int64)
        requests = replace(requests, traits=np.where(mask.filled, forged, requests.traits))
        yield requests[is_usable & ~(mask.filled & requests.path.map(is_robots_txt, bool))]

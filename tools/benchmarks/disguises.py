"""Turning half of a log's declared robots into robots that pose as browsers."""

import re
from collections.abc import Iterable, Iterator, Mapping
from zlib import crc32

from footfall.tools.benchmarks.terms import Entry

HALVES = (0, 1)

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_USER_AGENT = re.compile(rf'" \d{{3}} \S+ {_QUOTED} ({_QUOTED})')
_NEEDS_ESCAPE = re.compile(r'["\\\x00-\x1f]')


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
    lines: Iterable[str], entries: Iterable[Entry], masks: Mapping[str, str]
) -> Iterator[str]:
    """The same log, but that masked robots wear their masks and never ask for robots.txt."""
    masked = {entry.line: entry for entry in entries if entry.visitor.user_agent in masks}
    for number, line in enumerate(lines):
        entry = masked.get(number)
        if entry is None:
            yield line
        elif not entry.robots_txt:
            yield _with_user_agent(line, masks[entry.visitor.user_agent])


def _with_user_agent(line: str, user_agent: str) -> str:
    match = _USER_AGENT.search(line)
    assert match, "only a line in the combined format has a user agent to declare"
    escaped = _NEEDS_ESCAPE.sub(lambda found: f"\\x{ord(found[0]):02X}", user_agent)
    return f'{line[: match.start(1)]}"{escaped}"{line[match.end(1) :]}'

"""What comes before a line's own text: a syslog header, or what a log viewer or grep puts there.

Headers have known shapes. Any other prefix is found by what follows it.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from footfall.models.parsing.clients import address_in

# A shipper's envelope around Docker's around syslog's is about as far as it goes.
MOST_ENVELOPES = 4
# A long path and a line number, or a time, a namespace, a pod and a container, are well within.
LONGEST_PREFIX = 1024
MOST_WORDS = 16

# Zeros are the hole that copytruncate leaves before a writer that does not append.
PADDING = " \t\ufeff\0"

_ISO = r"\d{4}-\d\d-\d\dT\S++"
LABELS = r'\{(?:\w++="[^"]*+"(?:, )?+)*+\} ++'  # Loki's
HEADER = re.compile(
    "|".join(
        [
            # RFC 5424
            r'(?:\d++ )?<\d++>1 (?:\S++ ){5}(?:-|(?:\[(?:[^]"]|"(?:[^"\\]|\\.)*+")*+\])++) \ufeff?',
            # CRI
            rf"{_ISO} std(?:out|err) F ",
            # RFC 3164, as sent or as rsyslog and journalctl write it
            rf'(?:<\d++>)?(?:\w{{3}} [ \d]\d [\d:.]++|{_ISO}) (?:[^\s:"]++ )?[^\s:"]++: ',
            # `docker logs --timestamps` and `docker compose logs`, but not a part of a CRI line
            rf"{_ISO} (?!std(?:out|err) P )|[\w.-]++ ++\| ",
            LABELS,
        ]
    ),
    re.ASCII,
)
# Any prefix. It has no quote, so it never reaches a request or a header, which strangers write.
PREFIX = rf'(?:(?! std(?:out|err) P )[^"\r]){{0,{LONGEST_PREFIX}}}?'
_is_prefix = re.compile(PREFIX).fullmatch
# In colour, grep shows exactly where its prefix ends.
_GREP_COLON = re.compile(r"\x1b\[36m\x1b\[K[:-]\x1b\[m\x1b\[K")
_COLOUR = re.compile(r"\x1b\[[\d;]*+[mK]", re.ASCII)

_IPV4 = r"\d{1,3}+(?:\.\d{1,3}+){3}"
# The blocks that are in use. `12:2001:db8::1` is an address too, but it is line 12 of `grep -n`.
_IPV6 = r"(?:200[1-3]|24[01]\w|26[0-3]\w|280\w|2[ac]\w\w|f[c-e]\w\w|)(?::[\da-f]*+){2,7}+"
# After a file's name, this is a line number and an address far more often than one address.
_is_numbered = re.compile(r"\d{4}:(?:2001|2[468a]0\w):", re.ASCII).match
is_usual_address = re.compile(f"{_IPV4}|{_IPV6}", re.ASCII).fullmatch
find_address = re.compile(rf"{_IPV4}|[\da-f]::|(?::[\da-f]{{1,4}}+){{7}}", re.ASCII).search
_is_address_like = re.compile(r"[^:]++(?::\d++)?+|\[.*\](?::\d++)?+|[\da-fA-F]*+:.*:.*").fullmatch
_LONGEST_ADDRESS = len("[ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255]:65535")
_LONGEST_NAME = 260
# grep has a dash in place of the colon on the lines around a match.
_GLUE = re.compile(r"[-:\t|\]>\0]")
_WORD_END = re.compile(r"\s++|[:|\]>\0](?!\s)|(?<=\d)-")
_NAME = r"(?:[\w*-]++\.)++[a-zA-Z][\w-]*+\.?+"
_is_name = re.compile(_NAME, re.ASCII).fullmatch
_find_name = re.compile(rf"(?<![^:\t|\]>\0]){_NAME}(?::\d++)?+\Z", re.ASCII).search
# With no dot and no port, a name that holds a digit is a pod's or a machine's. So is `web.1`.
_is_site = re.compile(
    rf"[\w.*-]++:\d++|{_IPV4}|[\w*-]*+\.[\w.*-]*+(?<!\d)|[a-zA-Z_*-]++|\[[\da-f:]++\](?::\d++)?+",
    re.ASCII,
).fullmatch
_match_usual = re.compile(
    rf"({_IPV4}|{_IPV6}|[\w.-]++(?<!\d)(?= - - )) - ([^ :]++) ", re.ASCII
).fullmatch


def uncoloured(text: str) -> str:
    """Remove a terminal's colour codes."""
    return _COLOUR.sub("", _GREP_COLON.sub(": ", text)) if "\x1b" in text else text


def suffixes(text: str) -> Iterator[str]:
    """Yield the line without its first word, then without its first two, and so on."""
    for gap in islice(_WORD_END.finditer(text, 0, LONGEST_PREFIX), 2 * MOST_WORDS):
        if _is_prefix(text, 0, gap.end()):
            yield text[gap.end() :]


def split_head(head: str) -> tuple[str, str, str] | None:
    """Find the host, the client and the user in all that precedes a combined line's time.

    A stranger chooses the user name, which may hold spaces and addresses. So the client is the
    first address that a dash follows, and a name only if no address follows it.

    >>> split_head("web-1 nginx example.org 192.0.2.1, 10.0.0.2 - Jo 192.0.2.66 - x ")
    ('example.org', '192.0.2.1, 10.0.0.2', 'Jo 192.0.2.66 - x')
    """
    if match := _match_usual(head):
        return "", match[1], match[2]
    for _ in range(MOST_ENVELOPES):
        if (header := HEADER.match(head := head.lstrip(PADDING))) is None:
            break
        head = head[header.end() :]
    words = head[:-1].split(" ", 4 * MOST_WORDS + head.count(", "))
    if len(words) < 3 or not head.endswith(" ") or head.startswith("{"):
        return None
    start = at = _place_of_client(words)
    while start and words[start - 1].endswith(","):
        start -= 1
    user, client = " ".join(words[at + 2 :]), " ".join(words[start : at + 1])
    # A user name never has a colon, which tells it from a torn line.
    if ":" in user or not _is_prefix(" ".join([*words[:start], client.partition(",")[0]])):
        return None
    peer = without_prefix(client)
    return (_host(words[:start]) if peer == client else ""), peer, user


def without_prefix(text: str) -> str:
    """Take the client, or the list of forwarded addresses, from the end of a text."""
    first, comma, rest = text.partition(",")
    word = first.rstrip().rpartition(" ")[2]
    return (_address_in(word[-_LONGEST_NAME:]) or name_in(word)) + comma + rest


def is_address(client: str) -> bool:
    """Tell whether a client, or the last of a list of them, is an address."""
    if is_usual_address(client):
        return True
    peer = client.rpartition(",")[2].strip()[-_LONGEST_NAME:]
    return _address_in(peer) == peer


def is_sure_client(text: str) -> bool:
    """Tell whether this is an address or a dotted name: with a mere word, any format fits."""
    return is_address(text) or _is_name(text) is not None


def name_in(word: str) -> str:
    """Take the host name from the end of a word such as `access.log:example.org`, if it has one."""
    return match[0] if (match := _find_name(word[-_LONGEST_NAME:])) else word


def _place_of_client(words: list[str]) -> int:
    def ends_in_address(place: int) -> bool:
        return bool(_address_in(words[place].rpartition(",")[2][-_LONGEST_NAME:]))

    last = len(words) - 3
    dashed = [place for place in range(len(words) - 1) if words[place + 1] == "-"]
    if words[:2] == ["-", "-"]:
        return 0
    if words[1:] == ["-", "-", "-"]:  # a site, and no client
        return 1
    places = *dashed, last, *range(dashed[0] if dashed else 0, last)
    return next(filter(ends_in_address, places), places[0])


@lru_cache(1 << 14)
def _address_in(word: str) -> str | None:
    """Find the address that the word is, or that a file's name or a line number is glued to."""
    glued = _GLUE.finditer(word, max(0, len(word) - _LONGEST_ADDRESS - 1))
    ends = word, *(word[glue.end() :] for glue in glued)
    found = [end for end in ends if end == "unix:" or (_is_address_like(end) and address_in(end))]
    if found[:1] == [word]:  # only a line number can be glued to an address and leave one
        number, _, rest = word.partition(":")
        is_numbered = number.isdigit() and ":" in rest and not is_usual_address(word)
        return rest if is_numbered and is_usual_address(rest) else word
    if len(found) > 1 and _is_numbered(found[0]):
        del found[0]
    return next(filter(is_usual_address, found), found[0]) if found else None


def _host(before: list[str]) -> str:
    if len(before) == 1 and _is_site(before[0]):
        return before[0]
    return match[0] if before and (match := _find_name(before[-1][-_LONGEST_NAME:])) else ""

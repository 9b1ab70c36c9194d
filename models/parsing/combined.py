"""The combined format and the Common Log Format, with anything in front or behind."""

import re
from functools import lru_cache

from footfall.models.parsing.entries import Entry
from footfall.models.parsing.fields import BY_NAME, LOCAL, add_details, minute_of, size_in
from footfall.models.parsing.prefixes import split_head

QUOTED = r'[^"\\]*+(?:\\.[^"\\]*+)*+'

_ANY_REQUEST = r'(?>((?:[^\\]|\\.?+)*?)(?=" \d{3} [\d-]))'
# A carriage return inside a line means that line ends were not recognised.
_REST = r'(?: "({0})" "({0})"((?:[ \t][^\r]*+)?+)|[ \t]*+)\r*+\Z'
# Several times quicker than QUOTED, and the same for text that does not end in a backslash.
_PLAIN = r'[^"]*+(?<!\\)'

# The first fits nearly every line, and is the quickest. Old servers leave quotes unescaped.
_match_usual, _match_unusual = (
    re.compile(
        rf'(?>({head})\[{LOCAL}\] "){request}" (\d{{3}}) (\d++|-){_REST.format(quoted)}', re.ASCII
    ).match
    for head, request, quoted in [(r"[^[]*+", r'([^"]*+)', _PLAIN), (".*?", _ANY_REQUEST, QUOTED)]
)
_EXTRA = re.compile(rf'(?=\S)(?:([\w-]++)=)?+(?:"({QUOTED})"|(\S*+))', re.ASCII)
_ADDRESSES = re.compile(r"[\da-fA-F.:\[\]]++(?:, ?[\w.:\[\]]++)*+|.*, ?[\da-fA-F.:\[\]]++")
_SECONDS = re.compile(r"\d++\.\d{3}", re.ASCII)
_PURPOSES = ("prefetch", "prerender")
# Longer ones would fill the cache's memory.
_USUAL_HEAD = 300
_cached_head = lru_cache(1 << 12)(split_head)


def read_combined(text: str) -> Entry | None:
    """Read a line of the combined format or the Common Log Format."""
    if (match := _match_usual(text) or _match_unusual(text)) is None:
        return None
    if (who := (_cached_head if len(match[1]) < _USUAL_HEAD else split_head)(match[1])) is None:
        return None
    host, client, user = who
    _, minute, second, zone, request, status, size, referer, agent, rest = match.groups()
    time = minute_of(minute, zone) + int(second)
    entry = Entry(time, client, user, request, int(status), size_in(size), referer, agent, host)
    if rest and (extras := extras_in(rest)):
        add_details(entry, extras)
    return entry


@lru_cache(256)
def extras_in(rest: str) -> dict[str, str]:
    """Read the fields after the user agent, each by its name or else by its look."""
    fields: dict[str, str] = {}
    for place, (name, quoted, bare) in enumerate(_EXTRA.findall(rest)):
        value = quoted or bare
        if name:
            if known := BY_NAME.get(name.lower().replace("-", "_")):
                fields[known[0]] = value
            elif name.startswith("cookie_"):
                cookie = name.removeprefix("cookie_")
                fields["cookies"] = "" if value == "-" else f"{cookie}={value}"
        elif place == 0 and quoted and not _SECONDS.fullmatch(quoted):
            if value.startswith(_PURPOSES):
                fields["purpose"] = value
            elif _ADDRESSES.fullmatch(value):
                fields["forwarded"] = value
        elif value.startswith(_PURPOSES):
            fields.setdefault("purpose", value)
        elif _SECONDS.fullmatch(value):
            fields.setdefault("upstream_seconds" if "seconds" in fields else "seconds", value)
    return fields

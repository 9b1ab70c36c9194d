"""The combined format and the Common Log Format, with anything in front or behind."""

import re
from functools import lru_cache

from footfall.models.parsing.entries import SIZE_DIGITS, Entry, add_details
from footfall.models.parsing.names import BY_NAME
from footfall.models.parsing.prefixes import who_in
from footfall.models.parsing.times import LOCAL, minute_of

QUOTED = r'[^"\\]*+(?:\\.[^"\\]*+)*+'

_ANY_REQUEST = r'(?>((?:[^\\]|\\.?+)*?)(?=" \d{3} [\d-]))'
_ANSWER = r"(\d{3}) (\d++|-)"
# A carriage return inside a line means that line ends were not recognised.
_REST = r'{answer}(?: "({quoted})" "({quoted})"((?:[ \t][^\r]*+)?+)|[ \t]*+)\r*+\Z'
# Several times quicker than QUOTED, and the same for text that does not end in a backslash.
_PLAIN = r'[^"]*+(?<!\\)'

# The first fits nearly every line, and is the quickest. Old servers leave quotes unescaped.
_match_usual, _match_unusual = (
    re.compile(
        rf'(?>({head})\[{LOCAL}\] ")'
        rf'{request}" {_REST.format(answer=_ANSWER, quoted=quoted)}',
        re.ASCII,
    ).match
    for head, request, quoted in [(r"[^[]*+", r'([^"]*+)', _PLAIN), (".*?", _ANY_REQUEST, QUOTED)]
)
_EXTRA = re.compile(rf'(?=\S)(?:([\w-]++)=)?+(?:"({QUOTED})"|(\S*+))', re.ASCII)
_ADDRESSES = re.compile(r"[\da-fA-F.:\[\]]++(?:, ?[\w.:\[\]]++)*+|.*, ?[\da-fA-F.:\[\]]++")
_SECONDS = re.compile(r"\d++\.\d{3}", re.ASCII)
_PURPOSES = ("prefetch", "prerender")
# Longer ones would fill the cache's memory.
_USUAL_HEAD = 300
_usual_who = lru_cache(1 << 12)(who_in)


def read_combined(text: str) -> Entry | None:
    match = _match_usual(text) or _match_unusual(text)
    if match is None:
        return None
    if (who := (_usual_who if len(match[1]) < _USUAL_HEAD else who_in)(match[1])) is None:
        return None
    host, client, user = who
    _, minute, second, zone, request, status, size, referer, agent, rest = match.groups()
    time = minute_of(minute, zone) + int(second)
    sent = 0 if size == "-" else int(size[:SIZE_DIGITS])
    entry = Entry(time, client, user, request, int(status), sent, referer, agent, host)
    if rest and (extras := extras_in(rest)):
        add_details(entry, extras)
    return entry


@lru_cache(256)
def extras_in(rest: str) -> dict[str, str]:
    """What follows the user agent is known by its name, if it has one, or else by its look."""
    fields: dict[str, str] = {}
    for place, (name, quoted, bare) in enumerate(_EXTRA.findall(rest)):
        value = quoted or bare
        if name:
            if known := BY_NAME.get(name.lower().replace("-", "_")):
                fields[known[0]] = value
            elif name.startswith("cookie_"):
                fields["cookies"] = (
                    "" if value == "-" else f"{name.removeprefix('cookie_')}={value}"
                )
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

"""The table of log formats, and finding a line's format inside its prefix and envelopes.

Each line is recognised alone, so a log may mix formats.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import chain

from footfall.models.parsing.combined import QUOTED, read_combined
from footfall.models.parsing.entries import Entry, UnusableLineError
from footfall.models.parsing.fields import LOCAL, entry_of
from footfall.models.parsing.json_lines import read_object
from footfall.models.parsing.prefixes import (
    HEADER,
    MOST_ENVELOPES,
    PADDING,
    PREFIX,
    find_address,
    is_address,
    is_sure_client,
    suffixes,
    uncoloured,
)
from footfall.models.parsing.templates import Template
from footfall.models.parsing.w3c import FIELDS_MARK, W3cFormat

Format = Template | W3cFormat

_is_error = re.compile(rf"{PREFIX}\d{{4}}/\d\d/\d\d \d\d:\d\d:\d\d \[\w++\] ").match
_before_json = re.compile(rf'{PREFIX}(?=\{{ ?+")').match
_before_stamp = re.compile(rf"{PREFIX}(?=\[{LOCAL}\] )").match
_NO_FORMAT = (
    "no known format fits it; pass your log_format, as in nginx.conf, with --format "
    "(or a W3C log's #Fields line)"
)
_BINARY = re.compile(r"[\0-\x08\x0e-\x1a\ufffd]")

# An Application Load Balancer starts with the kind of connection, which passes for a prefix.
_match_balancer = re.compile(
    rf"{PREFIX}(?P<time>\d{{4}}-\d\d-\d\dT[\d:.]{{8,18}}+Z) \S++ (?P<client>\S+):\d++ \S++ "
    r"(?P<timings>(?:[\d.-]++ ){3})(?P<status>\d{3}|-) \S++ \d++ (?P<size>\d++) "
    rf'"(?P<request>{QUOTED})" "(?P<user_agent>{QUOTED})"(?: [^\r]*+)?+\r*+\Z',
    re.ASCII,
).match
_ORIGIN = re.compile(r"(?<= )\w++://([^/ ]*+)", re.ASCII)

_PROXY_MANAGER = [
    Template(
        f"[$time_local] {upstream}$status - $request_method $scheme $host "
        '"$request_uri" [Client $remote_addr] [Length $body_bytes_sent] [Gzip $gzip_ratio] '
        f'{server}"$http_user_agent" "$http_referer"'
    )
    for upstream, server in [
        ("$upstream_cache_status $upstream_status ", "[Sent-to $server] "),
        ("", ""),
    ]
]


def read_balancer(text: str) -> Entry | None:
    """Read a line of AWS's Application or Classic Load Balancer."""
    if (match := _match_balancer(text)) is None or _before_stamp(text):
        return None  # with a stamp, it follows a torn line of another format
    fields = match.groupdict()
    fields["status"] = fields["status"].replace("-", "0")  # nothing was answered
    if origin := _ORIGIN.search(request := fields["request"].rstrip()):
        fields["host"] = origin[1]
        fields["request"] = request[: origin.start()] + request[origin.end() :]
    if "-" not in (timings := fields["timings"]):  # -1 where no target answered
        fields |= {"seconds": timings, "upstream_seconds": timings.split()[1]}
    return entry_of(fields, escaped=True)


def read_proxy_manager(text: str) -> Entry | None:
    """Read a line of Nginx Proxy Manager's `proxy` or `standard` format."""
    if (prefix := _before_stamp(text)) is None:
        return None
    rest = text[prefix.end() :]
    return _PROXY_MANAGER[0].read(rest) or _PROXY_MANAGER[1].read(rest)


# The formats that need no --format, the most common first. Each gives None for a line that is not
# its own, and must skip any `PREFIX` (such as a pod's name), which a bare `Template` may not.
# A line that none takes is tried as JSON or as an envelope.
TEXT_FORMATS: list[Callable[[str], Entry | None]] = [
    read_combined,
    read_proxy_manager,
    read_balancer,
]


def format_of(text: str) -> Format:
    """Compile a format that the user gave. Raises ValueError, naming the cause."""
    return W3cFormat(text.strip()) if text.lstrip().startswith(FIELDS_MARK) else Template(text)


def recognise(text: str, given: Format | None = None) -> Entry:
    """Read a line, inside any prefix or envelope. If a format is given, only that one fits."""
    if given:
        return _in_format(text, given)
    for _ in range(MOST_ENVELOPES + 1):
        text = uncoloured(text)
        if text[:2] != '{"':
            for read in TEXT_FORMATS:
                if entry := read(text):
                    return entry
        if isinstance(found := _unwrap(text), Entry):
            return found
        if found is None:
            break
        text = found
    raise _misfit(text)


def why_unusable(text: str, reason: str, given: Format | None, header: str = "") -> str:
    """Explain a reject, with the way out. `header` is the W3C header that the line came under."""
    if reason == "error_log":
        return "it is from nginx's error log; give the file that access_log names"
    if len(_BINARY.findall(text[:200])) > len(text[:200]) / 10:
        return "it is binary data; unpack or convert the file to text in UTF-8"
    if reason == "too_long":
        return "it is over 64 KiB"
    if given:
        return given.misfit(_layers(text)[-1])
    if header:
        try:
            return W3cFormat(header).misfit(text)
        except ValueError as error:
            return f"{error}; have the server log that too"
    return {
        "time": "its time cannot be read",
        "client": "its client is no address or host name",
        "too_deep": "its JSON is nested too deep",
    }.get(reason, _NO_FORMAT)


def _in_format(text: str, given: Format) -> Entry:
    """Try the innermost layer first, or the first variable would take in an envelope's header."""
    layers = _layers(text)
    entry = error = None
    try:
        entry = next(filter(None, map(given.read, reversed(layers))), None)
    except UnusableLineError as raised:
        error = raised
    if entry and (is_address(entry.client) or not _hides_address(entry)):
        return entry
    for rest in chain(*map(suffixes, dict.fromkeys([layers[-1], layers[0]]))):
        with suppress(UnusableLineError):
            if (found := given.read(rest)) and is_sure_client(found.client):
                if is_address(found.client):
                    return found
                entry = entry or found
    if entry is None:
        raise error or _misfit(layers[-1])
    return entry


def _hides_address(entry: Entry) -> bool:
    """Tell whether an address follows the client, which may then be a word of a prefix."""
    return entry.client != "-" and find_address(f"{entry.client} {entry.user}") is not None


def _layers(text: str) -> list[str]:
    layers = [uncoloured(text)]
    with suppress(UnusableLineError):
        while len(layers) <= MOST_ENVELOPES and isinstance(inner := _unwrap(layers[-1]), str):
            layers.append(uncoloured(inner))
    return layers


def _unwrap(text: str) -> Entry | str | None:
    """Open one envelope. A JSON access log's line gives its entry."""
    if text[:2] != '{"' and (header := HEADER.match(text)):
        return text[header.end() :]
    if text.startswith("{"):
        found = read_object(text)
        return found.rstrip("\n") if isinstance(found, str) else found
    if text.startswith(tuple(PADDING)):
        return text.lstrip(PADDING)
    if '"' in text and text.rstrip().endswith("}") and (prefix := _before_json(text)):
        return text[prefix.end() :]
    return None


def _misfit(text: str) -> UnusableLineError:
    return UnusableLineError("error_log" if _is_error(text) else "format")

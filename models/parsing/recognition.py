"""Finding a line's form. Each line is judged alone, so forms may be mixed in any way."""

import re
from contextlib import suppress
from itertools import chain

from footfall.models.parsing.balancers import read_balancer
from footfall.models.parsing.combined import read_combined
from footfall.models.parsing.entries import Entry, UnusableLineError
from footfall.models.parsing.objects import read_object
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
from footfall.models.parsing.times import LOCAL
from footfall.models.parsing.w3c import FIELDS_MARK, Fields

Format = Template | Fields

_is_error = re.compile(rf"{PREFIX}\d{{4}}/\d\d/\d\d \d\d:\d\d:\d\d \[\w++\] ").match
_before_json = re.compile(rf'{PREFIX}(?=\{{ ?+")').match
_before_stamp = re.compile(rf"{PREFIX}(?=\[{LOCAL}\] )").match
_NO_FORMAT = (
    "no known format fits it; pass your log_format, as in nginx.conf, with --format "
    "(or a W3C log's #Fields line)"
)
_BINARY = re.compile(r"[\0-\x08\x0e-\x1a\ufffd]")

# Nginx Proxy Manager's two formats.
_KNOWN = [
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


def format_of(text: str) -> Format:
    """Raises ValueError, naming the cause, for a format that cannot serve."""
    return Fields(text.strip()) if text.lstrip().startswith(FIELDS_MARK) else Template(text)


def recognise(text: str, given: Format | None = None) -> Entry:
    """With a format, only lines in that format fit: bare, after a prefix or in an envelope."""
    if given:
        return _in_format(text, given)
    for _ in range(MOST_ENVELOPES + 1):
        text = uncoloured(text)
        if text[:2] != '{"' and (entry := read_combined(text) or _read_other(text)):
            return entry
        found = _opened(text)
        if isinstance(found, Entry):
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
            return Fields(header).misfit(text)
        except ValueError as error:
            return f"{error}; have the server log that too"
    return {
        "time": "its time cannot be read",
        "client": "its client is no address or host name",
        "too_deep": "its JSON is nested too deep",
    }.get(reason, _NO_FORMAT)


def _read_other(text: str) -> Entry | None:
    if stamp := _before_stamp(text):
        rest = text[stamp.end() :]
        return _KNOWN[0].read(rest) or _KNOWN[1].read(rest)
    return read_balancer(text)


def _in_format(text: str, given: Format) -> Entry:
    """Innermost first, or the format's first variable would take in the envelope's header."""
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
    """Then its client may be a word of a prefix."""
    return entry.client != "-" and find_address(f"{entry.client} {entry.user}") is not None


def _layers(text: str) -> list[str]:
    layers = [uncoloured(text)]
    with suppress(UnusableLineError):
        while len(layers) <= MOST_ENVELOPES and isinstance(inner := _opened(layers[-1]), str):
            layers.append(uncoloured(inner))
    return layers


def _opened(text: str) -> Entry | str | None:
    """What is inside one envelope."""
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

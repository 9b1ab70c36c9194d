"""Finding a line's form. Each line is judged alone, so forms may be mixed in any way."""

import re
from contextlib import suppress

from footfall.models.parsing.combined import read_combined
from footfall.models.parsing.entries import Entry, UnusableLineError
from footfall.models.parsing.objects import read_object
from footfall.models.parsing.templates import Template

# A shipper's envelope around Docker's around syslog's is about as far as it goes.
MOST_ENVELOPES = 4

_ISO = r"\d{4}-\d\d-\d\dT\S++"
_HEADER = re.compile(
    "|".join(
        [
            # RFC 5424
            r'(?:\d++ )?<\d++>1 (?:\S++ ){5}(?:-|(?:\[(?:[^]"]|"(?:[^"\\]|\\.)*+")*+\])++) \ufeff?',
            # CRI
            rf"{_ISO} std(?:out|err) F ",
            # RFC 3164, as sent or as rsyslog and journalctl write it
            rf"(?:<\d++>)?(?:\w{{3}} [ \d]\d [\d:.]++|{_ISO}) (?:[^\s:]++ )?[^\s:]++: ",
            # `docker logs --timestamps` and `docker compose logs`, but not a part of a CRI line
            rf"{_ISO} (?!std(?:out|err) P )|[\w.-]++ ++\| ",
        ]
    ),
    re.ASCII,
)
_ERROR_LOG = re.compile(r"\d{4}/\d\d/\d\d \d\d:\d\d:\d\d \[\w++\] ")
# Zeros are the hole that copytruncate leaves before a writer that does not append.
_PADDING = (" ", "\t", "\ufeff", "\0")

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


def recognise(text: str, template: Template | None = None) -> Entry:
    """With a template, only lines in that format fit, in an envelope or bare."""
    if template:
        return _in_format(text, template)
    for _ in range(MOST_ENVELOPES + 1):
        if text[:1] != "{" and (entry := read_combined(text)):
            return entry
        found = _opened(text) or _KNOWN[0].read(text) or _KNOWN[1].read(text)
        if isinstance(found, Entry):
            return found
        if found is None:
            break
        text = found
    raise _misfit(text)


def _in_format(text: str, template: Template) -> Entry:
    """Innermost first, or the format's first variable would take in the envelope's header."""
    layers = [text]
    with suppress(UnusableLineError):
        while len(layers) <= MOST_ENVELOPES and isinstance(inner := _opened(layers[-1]), str):
            layers.append(inner)
    for layer in reversed(layers):
        if entry := template.read(layer):
            return entry
    raise _misfit(layers[-1])


def _opened(text: str) -> Entry | str | None:
    """What is inside one envelope."""
    if text.startswith("{"):
        found = read_object(text)
        return found.rstrip("\n") if isinstance(found, str) else found
    if text.startswith(_PADDING):
        return text.lstrip("".join(_PADDING))
    return text[header.end() :] if (header := _HEADER.match(text)) else None


def _misfit(text: str) -> UnusableLineError:
    return UnusableLineError("error_log" if _ERROR_LOG.match(text) else "format")

"""Finding a line's form. Each line is judged alone, so forms may be mixed in any way."""

import re

from footfall.models.formats.combined import read_combined
from footfall.models.formats.entries import Entry, UnusableLineError
from footfall.models.formats.objects import read_object
from footfall.models.formats.templates import Template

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
            # `docker logs --timestamps` and `docker compose logs`
            rf"{_ISO} |[\w.-]++ ++\| ",
        ]
    ),
    re.ASCII,
)
_ERROR_LOG = re.compile(r"\d{4}/\d\d/\d\d \d\d:\d\d:\d\d \[\w++\] ")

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
    for _ in range(MOST_ENVELOPES + 1):
        is_object = text.startswith("{")
        if entry := template.read(text) if template else not is_object and read_combined(text):
            return entry
        if is_object:
            found = read_object(text)
            if isinstance(found, Entry) and not template:
                return found
            if not isinstance(found, str):
                break
            text = found.rstrip("\n")
        elif text[:1].isspace() or text.startswith(("\ufeff", "\0")):
            # Zeros are the hole that copytruncate leaves before a writer that does not append.
            text = text.lstrip(" \t\ufeff\0")
        elif header := _HEADER.match(text):
            text = text[header.end() :]
        elif _ERROR_LOG.match(text):
            raise UnusableLineError("error_log")
        elif not template and (entry := _KNOWN[0].read(text) or _KNOWN[1].read(text)):
            return entry
        else:
            break
    raise UnusableLineError("format")

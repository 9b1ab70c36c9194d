"""W3C extended logs, as IIS and CloudFront write them: a `#Fields` header names the columns.

Such a line means nothing without its header. So a source rewrites it as a JSON line, which can be
merged, sent and read alone like any other.
"""

import re
from urllib.parse import unquote

from msgspec import json

from footfall.models.parsing.entries import Entry
from footfall.models.parsing.fields import BY_NAME, entry_of, read_time
from footfall.models.parsing.prefixes import LABELS, PREFIX, uncoloured, without_prefix

FIELDS_MARK = "#Fields:"

# Each column's variable. The first that a log has counts. `cs(Name)` is the header of that name.
_VARIABLES = {
    "date": "date",
    "time": "time",
    "c-ip": "remote_addr",
    "cs-username": "remote_user",
    "cs-method": "request_method",
    "cs-uri-stem": "uri",
    "cs-uri": "uri",
    "cs-uri-query": "args",
    "cs-protocol-version": "server_protocol",
    "cs-version": "server_protocol",
    "sc-status": "status",
    "sc-bytes": "bytes_sent",
    "bytes": "bytes_sent",
    "x-host-header": "host",  # CloudFront's cs(Host) is the name of the distribution
    "cs-host": "host",
    "x-forwarded-for": "http_x_forwarded_for",
    "time-taken": "request_time",
}
_NEEDED = "date", "time", "c-ip", "cs-method", "cs-uri-stem", "sc-status"
_TEXTS = {"http_user_agent", "http_cookie", "http_x_forwarded_for"}
_ENCODED = _TEXTS | {"uri", "args", "http_referer"}
_HEADER_COLUMN = re.compile(r"cs\((.+)\)")
_DIRECTIVE = re.compile(
    rf"(?:(?:\S++ )?+{LABELS})?+{PREFIX}#(?:Fields:(?:[ \t]++[a-zA-Z][\w().-]*+)++|"
    r"Version: [\d.]++|(?:Start-|End-)?Date: [\w :-]++|(?:Software|Remark): [\w .,()/-]++)\s*+"
)
_COLUMN = re.compile(r'"((?:[^"]|"")*+)"(?!\S)|(\S++)')
_WIDTHS = {"date": len("2026-03-01"), "time": len("10:00:00")}
_LOST_SPACE = re.compile(r"(?<![+(])\+|\+(?!http)")


def is_directive(text: str) -> bool:
    """Tell whether this is one of the lines with which a W3C log describes itself."""
    return "#" in text and bool(_DIRECTIVE.fullmatch(uncoloured(text)))


def last_header(lines: list[str], earlier: str) -> str:
    """Find the last `#Fields` header among these lines, or else give the earlier one."""
    return next(filter(_is_header, reversed(lines)), earlier)


class W3cFormat:
    """The format that a header describes. Raises ValueError for one that cannot serve.

    >>> header = "#Fields: c-ip date time cs-method cs-uri-stem sc-status cs(User-Agent)"
    >>> W3cFormat(header).read("::1 2026-03-01 10:00:00 GET / 200 a+(+http://b)").user_agent
    'a (+http://b)'
    """

    def __init__(self, header: str) -> None:
        prefix, _, names = uncoloured(header).partition(FIELDS_MARK)
        self._names = columns = names.lower().split()
        self._has_prefix = bool(prefix.strip("\ufeff"))
        self._is_cloudfront = any(name.startswith(("x-edge-", "x-host-")) for name in columns)
        self._places: dict[str, int] = {}
        for name in *_VARIABLES, *columns:
            sent = _HEADER_COLUMN.fullmatch(name)
            variable = f"http_{sent[1].replace('-', '_')}" if sent else _VARIABLES.get(name)
            if name in columns and variable and variable in BY_NAME:
                self._places.setdefault(variable, columns.index(name))
        if missing := [name for name in _NEEDED if _VARIABLES[name] not in self._places]:
            raise ValueError(f"the {FIELDS_MARK} header lacks {' and '.join(missing)}")
        self.fields = {BY_NAME[variable][0] for variable in self._places}

    def read(self, text: str) -> Entry | None:
        if (values := self.variables(text)) is None:
            return None
        ranked = sorted(values, key=lambda variable: -BY_NAME[variable][1])
        return entry_of({BY_NAME[name][0]: values[name] for name in ranked}, escaped=False)

    def misfit(self, text: str) -> str:
        if (count := len(self._columns(text))) != len(self._names):
            return f"it has {count} columns, and its header names {len(self._names)}"
        return "its date, time, c-ip or sc-status is not what its header says"

    def variables(self, text: str) -> dict[str, str] | None:
        """Give the line's values by nginx's names for them, if it fits."""
        if len(columns := self._columns(text)) != len(self._names):
            return None
        values = {variable: columns[place] for variable, place in self._places.items()}
        values["time"] = f"{values.pop('date')}T{values['time']}"
        if read_time(values["time"]) is None:
            return None
        for variable in _ENCODED & values.keys():
            values[variable] = self._decoded(variable, values[variable])
        if values.get("request_time", "").isdigit():  # IIS counts milliseconds
            values["request_time"] += "ms"
        return values

    def _columns(self, text: str) -> list[str]:
        text, count = uncoloured(text).strip("\ufeff \r"), len(self._names)
        columns = text.split("\t") if text.count("\t") >= count - 1 else text.split()
        if len(columns) > count and '"' in text:
            columns = [bare or quoted.replace('""', '"') for quoted, bare in _COLUMN.findall(text)]
        if self._has_prefix and len(columns) >= count:
            first, *rest = columns[-count:]
            if self._names[0] in _WIDTHS:
                return [first[-_WIDTHS[self._names[0]] :], *rest]
            is_client = self._names[0] == "c-ip"
            return [without_prefix(first) if is_client else re.split("[ :]", first)[-1], *rest]
        return columns

    def _decoded(self, variable: str, text: str) -> str:
        """Give a value as the client sent it.

        CloudFront encodes spaces, and then percent signs. IIS writes a plus for a space, so a
        real plus is known only where robots put it, before their address.
        """
        if self._is_cloudfront:
            text = text.replace("%25", "%")
            return unquote(text).replace("\\x20", " ") if variable in _TEXTS else text
        return _LOST_SPACE.sub(" ", text) if variable in _TEXTS and " " not in text else text


class Rewriter:
    """Rewrites one source's lines, each by the last header before it. Others stay as they are."""

    def __init__(self, header: str = "", *, is_off: bool = False) -> None:
        self._is_off = is_off
        self._adopt("" if is_off else header)

    def rewrite(self, lines: list[str], data: bytes) -> list[str]:
        """Rewrite W3C lines as JSON. `data` are their bytes, in which a header is found sooner."""
        if self._is_off or not (self._format or FIELDS_MARK.encode() in data):
            return lines
        return [self._line(text) for text in lines]

    def _line(self, text: str) -> str:
        if _is_header(text):
            self._adopt(text)
        elif self._format and (values := self._format.variables(text)):
            return json.encode(values).decode()
        return text

    def _adopt(self, header: str) -> None:
        self.header = header
        try:
            self._format: W3cFormat | None = W3cFormat(header) if header else None
        except ValueError:
            self._format = None


def _is_header(text: str) -> bool:
    return FIELDS_MARK in text and is_directive(text)

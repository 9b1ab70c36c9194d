"""A format given as text: nginx's `log_format`, or Apache's `LogFormat`."""

import re
from itertools import takewhile

from msgspec import DecodeError, json

from footfall.models.parsing.combined import QUOTED
from footfall.models.parsing.entries import Entry
from footfall.models.parsing.fields import BY_NAME, FIELDS, entry_of, missing_variables, read_time
from footfall.models.parsing.prefixes import (
    is_sure_client,
    is_usual_address,
    name_in,
    without_prefix,
)

_COMMON = '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent'
_BUILT_IN = {"common": _COMMON, "combined": f'{_COMMON} "$http_referer" "$http_user_agent"'}

_WORD = re.compile(r"""#.*|'((?:[^'\\]|\\.)*+)'|"((?:[^"\\]|\\.)*+)"|([^\s;]++)|;""")
# A directive's arguments without the directive. A format itself may be a row of "$fields".
_QUOTED_WORDS = re.compile(
    rf"""(?:[\w-]++\s++)?+(?:escape=\w++\s++)?+'.*'\s*+;?|"{QUOTED}"(?:\s++[\w-]++)?+;?""",
    re.DOTALL,
)
_VARIABLE = re.compile(r"\$(?:\{(\w++)\}|(\w++))")
_DIRECTIVE = re.compile(r"%[<>!\d,]*+(?:\{([^}]*+)\})?+([a-zA-Z%])")
_APACHE = {
    **dict.fromkeys("ha", "${remote_addr}"),
    **dict.fromkeys("bB", "${body_bytes_sent}"),
    **dict.fromkeys("vV", "${host}"),
    "O": "${bytes_sent}",
    "u": "${remote_user}",
    "t": "[${time_local}]",
    "r": "${request}",
    "s": "${status}",
    "m": "${request_method}",
    "H": "${server_protocol}",
    "U": "${uri}",
    "q": "${is_args}${args}",
    "T": "${request_time}",
    "%": "%",
}

# Any other variable runs up to the text that follows it. These may hold that text, or be followed
# at once by another variable.
_LIST = r"[^\s,]*+(?:(?:, | : )[^\s,]++)*+"
_SHAPES = {
    "time_local": r"\d\d/\w{3}/\d{4}(?::\d\d){3} [+-]\d{4}",
    "time_iso8601": r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:[.,]\d++)?(?:[+-]\d\d:?\d\d|Z)",
    "strftime": r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d++)?(?: ?[+-]\d\d:?\d\d|Z)?|\d{10,16}+",
    "status": r"\d{3}",
    "is_args": r"\??+",
}
_BEFORE_A_VARIABLE = {
    **dict.fromkeys(["uri", "document_uri"], r'[^?\s"]*+'),
    **dict.fromkeys(["host", "http_host", "server_name"], r"[\w.:\[\]-]*+"),
}


class Template:
    """A compiled format. Raises ValueError, naming the cause, for one that cannot serve."""

    def __init__(self, text: str) -> None:
        layout, self._is_json = _layout(_BUILT_IN.get(text.strip(), text.strip()))
        first, *rest = _VARIABLE.split(layout)
        # Each variable, the text after it, and the pattern of both.
        self._steps = [("", first, re.escape(first))]
        best: dict[str, tuple[int, int]] = {}
        self._cookies: list[tuple[str, int]] = []
        for group, at in enumerate(range(0, len(rest), 3), 1):
            name, after = (rest[at] or rest[at + 1]).lower(), rest[at + 2]
            if name == "remote_user" and "time_local" in rest[at + 3 : at + 5]:
                # A stranger chooses the name, and it may hold the text that follows it.
                pattern = f"(?>(.*?){re.escape(after)}(?={_SHAPES['time_local']}))"
            else:
                pattern = _pattern(name, after, is_last=at + 3 == len(rest))
            self._steps.append((name, after, pattern))
            if name in BY_NAME:
                field, rank = BY_NAME[name]
                best[field] = min(best.get(field, (rank, group)), (rank, group))
            elif name.startswith("cookie_"):
                self._cookies.append((name.removeprefix("cookie_"), group))
        if "forwarded" in best:
            best.setdefault("client", best["forwarded"])
        if missing := missing_variables(best):
            raise ValueError(f"the log format lacks {' and '.join(missing)}")
        self.fields = {field: group for field, (_, group) in best.items()}
        # A variable at the very start takes in any prefix that the line has.
        self._opening = next((f for f, at in self.fields.items() if at == 1 and not first), None)
        pattern = "".join(pattern for _, _, pattern in self._steps)
        self._match = re.compile(pattern + r"(?:[ \t][^\r]*+)?+\Z", re.ASCII).match

    def read(self, text: str) -> Entry | None:
        if (match := self._match(text.rstrip("\r"))) is None:
            return None
        fields = {field: match[group] for field, group in self.fields.items()}
        if sent := [f"{n}={match[g]}" for n, g in self._cookies if match[g] not in ("", "-")]:
            fields["cookies"] = "; ".join(sent)
        if self._is_json and "\\" in text:
            try:
                fields = {key: json.decode(f'"{value}"', type=str) for key, value in fields.items()}
            except DecodeError:
                return None
        if self._opening == "client" and not is_usual_address(fields["client"]):
            client = without_prefix(fields["client"])
            fields["client"] = client if is_sure_client(client) else fields["client"]
        elif self._opening == "host":
            fields["host"] = name_in(fields["host"].rpartition(" ")[2])
        return entry_of(fields, escaped=not self._is_json)

    def misfit(self, text: str) -> str:
        """Explain where a line stops fitting. Quotes the format, and nothing of the line."""
        text, done, at = text.rstrip("\r"), "", 0
        for name, after, pattern in self._steps:
            if name == "remote_user" and not re.match(done + pattern, text, re.ASCII):
                pattern = _pattern(name, after, is_last=False)  # without its look ahead
            if (match := re.match(done + pattern, text, re.ASCII)) is None:
                return _stop(text, at, name, after, pattern)
            if name in FIELDS["time"].split() and read_time(match[match.re.groups]) is None:
                return f"at column {at + 1}, ${name} is no time"
            done, at = done + pattern, match.end()
        if not self._match(text):
            return f"at column {at + 1}, the format ends and the line goes on"
        group = self.fields["client"]
        column = match.start(group) + 1 if match else 1
        return f"at column {column}, ${self._steps[group][0]} is no address or host name"


def _stop(text: str, at: int, name: str, after: str, pattern: str) -> str:
    if name and pattern.startswith("(?>"):
        return f"${name} starts at column {at + 1}, and no {after!r} follows it"
    variable = re.compile(pattern.removesuffix(re.escape(after)), re.ASCII).match(text, at)
    if variable is None:
        return f"at column {at + 1}, the format has ${name} and the line does not"
    pairs = zip(text[variable.end() :], after, strict=False)
    same = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
    column = variable.end() + same + 1
    place = f"after ${name}" if name else "first"
    line = "ends" if column > len(text) else "does not"
    return f"at column {column}, the format has {after!r} {place} and the line {line}"


def _layout(text: str) -> tuple[str, bool]:
    """Give the format in nginx's variables, without its directive, and whether it escapes JSON."""
    is_json = False
    words = [match for match in _WORD.finditer(text) if match[0][0] not in "#;"]
    is_directive = text.startswith(("log_format", "LogFormat", "escape=", "#"))
    if is_directive or _QUOTED_WORDS.fullmatch(text):
        is_json = any(word[3] == "escape=json" for word in words)
        layout = (word for word in words if word[3] is None or {"$", "%"} & set(word[3]))
        parts = (word[1] or word[2] or word[3] or "" for word in layout)
        text = re.sub(r"""\\(["'\\])""", r"\1", "".join(parts))
    text = text.replace(r"\t", "\t")
    if "$" not in text:
        text = _DIRECTIVE.sub(_from_apache, text.replace(r"\"", '"'))
    return text, is_json


def _from_apache(directive: re.Match[str]) -> str:
    argument, letter = directive.groups()
    if argument and letter in "iC":
        name = re.sub(r"\W", "_", argument)
        return f"${{{'http' if letter == 'i' else 'cookie'}_{name}}}"
    if argument and letter == "t":
        if argument in ("%d/%b/%Y:%H:%M:%S %z", "%d/%b/%Y:%T %z"):
            return "${time_local}"
        if argument.endswith("_frac"):
            return "${other}"
        if not argument.startswith(("sec", "msec", "usec", "%Y-%m-%d", "%F")):
            raise ValueError(f"the log format's {directive[0]} is not ISO 8601 or an epoch; use %t")
        return "${strftime}"
    return "${other}" if argument and letter == "T" else _APACHE.get(letter, "${other}")


def _pattern(name: str, after: str, *, is_last: bool) -> str:
    """Make one group for the variable, then the text after it. Nothing is ever tried twice."""
    follower = re.escape(after)
    if name in _SHAPES:
        return f"({_SHAPES[name]}){follower}"
    if after.startswith('"'):
        return f"({QUOTED}){follower}"
    if not after:
        if is_last:
            return r"([^\r]*+)"
        if name not in _BEFORE_A_VARIABLE:
            raise ValueError(f"the log format has nothing between ${name} and the next variable")
        return f"({_BEFORE_A_VARIABLE[name]})"
    if after.startswith(" ") and name == "request":
        return rf"(?>(.*? HTTP/[\d.]++|\S*+){follower})"
    if after.startswith(" ") and (name.startswith("upstream_") or "forwarded_for" in name):
        return f"({_LIST}){follower}"
    if after.startswith(":") and name == "remote_addr":
        return rf"(?>(\S*){follower})"
    return f"(?>(.*?){follower})"

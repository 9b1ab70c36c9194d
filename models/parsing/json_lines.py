"""JSON lines: an access log's own objects, or a shipper's envelope around a line."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from msgspec import DecodeError, json

from footfall.models.parsing.entries import Entry, UnusableLineError
from footfall.models.parsing.fields import BY_NAME, entry_of, missing_variables

# Real logs nest three or four objects.
DEEPEST = 16
# Each key repeats its parents' names, which must not multiply the size of a line.
_LONGEST_PREFIX = 64

# Where shippers put the line.
_PAYLOADS = ("message", "log", "MESSAGE", "msg", "line", "body", "textPayload")
# Objects that tell of something other than the request.
_ELSEWHERE = {"upstream", "resp_headers", "kubernetes", "tls", "@metadata", "server", "agent"}
_ELSEWHERE |= {"responseheaders", "cookies"}  # Cloudflare's
# A key that tells who wrote the line, and the unit of that writer's durations. Others use seconds.
_DURATION_UNITS = {
    "DownstreamStatus": "ns",  # Traefik
    "event.duration": "ns",  # Elastic Common Schema
    "response_flags": "ms",  # Envoy
}

_decode = json.Decoder(dict[str, Any]).decode


def read_object(text: str) -> Entry | str | None:
    """Read a JSON line: its entry, or the line that it holds if it is an envelope."""
    escaped = False
    try:
        try:
            tree = _decode(text)
        except DecodeError:
            # Without `escape=json`, nginx writes `\\x22`, which JSON does not know.
            tree, escaped = _decode(text.replace("\\x", "\\\\x")), True
    except DecodeError:
        return None
    except RecursionError:
        raise UnusableLineError("too_deep") from None
    payloads = [tree[key] for key in _PAYLOADS if key in tree]
    for candidate in *(each for each in payloads if isinstance(each, dict)), tree:
        flat = dict(_leaves(candidate, "", 1)) if text.count("{") > 1 else candidate
        if plan := plan_for(tuple(flat)):
            fields = {
                field: (value if type(value := flat[key]) is str else text_of(value)) + unit
                for field, key, unit in plan
            }
            if '"headers"' in text:
                # Headers are listed as sent, so one that is missing was blank.
                fields = {"referer": "", "user_agent": ""} | fields
            return entry_of(fields, escaped=escaped)
    return next((each for each in payloads if isinstance(each, str)), None)


def _leaves(tree: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, object]]:
    if depth > DEEPEST:
        raise UnusableLineError("too_deep")
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key[:_LONGEST_PREFIX]}.", depth + 1)
        elif len(prefix) < _LONGEST_PREFIX:
            yield prefix + key, value


def text_of(value: object) -> str:
    """Give a JSON value as the text that a plain log would have."""
    if isinstance(value, list):  # the values of a header
        return ", ".join(each for each in value if isinstance(each, str))
    return "" if value is None else str(value)


@lru_cache(64)
def plan_for(keys: tuple[str, ...]) -> list[tuple[str, str, str]] | None:
    """Choose each field's key and unit, or give None if these are not an access log's keys."""
    best: dict[str, tuple[tuple[int, int], str]] = {}
    for key in keys:
        for dropped, name in enumerate(_names(key)):
            if name in BY_NAME:
                field, rank = BY_NAME[name]
                best[field] = min(best.get(field, choice := ((dropped, rank), key)), choice)
                break
    if missing_variables(best):
        return None
    unit = next((unit for key, unit in _DURATION_UNITS.items() if key in keys), "")
    return [(field, key, _unit(key, unit)) for field, (_, key) in best.items()]


def _unit(key: str, usual: str) -> str:
    return "ms" if key.endswith("DurationMs") else usual * key.lower().endswith("duration")


def _names(key: str) -> Iterator[str]:
    """`http.request.method` goes by `http_request_method`, `request_method` or `method`."""
    *parents, last = parts = key.lower().replace("-", "_").split(".", DEEPEST)
    is_header = parents and parents[-1] in ("headers", "requestheaders")
    if is_header and not {"response", "res"} & set(parents):
        yield f"http_{last}"  # a stranger names these, and must not pass one off as another field
    elif any(parent in _ELSEWHERE or parent == "headers" for parent in parents):
        yield "_".join(parts)
    else:
        for start in range(len(parts)):
            yield "_".join(parts[start:]).removeprefix("@")

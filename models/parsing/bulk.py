"""Reading many lines at once, if they are in the combined format or are flat JSON objects.

These quick paths vouch only for lines that `recognise` would read in the same way, and leave the
rest to it.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import compress, repeat
from operator import attrgetter
from typing import Any

import numpy as np
from msgspec import DecodeError, defstruct, json

from footfall.models.columns import Column, Texts, together
from footfall.models.parsing.combined import extras_in
from footfall.models.parsing.entries import Entries
from footfall.models.parsing.fields import (
    LOCAL,
    read_time,
    request_line,
    seconds_in,
    size_in,
    status_in,
)
from footfall.models.parsing.json_lines import plan_for, text_of
from footfall.models.parsing.prefixes import split_head, uncoloured

# The keys of JSON lines are taken from the first that has a flat access log's, among so many.
SAMPLE_LINES = 10

_UNUSABLE = -1  # as from `status_in`
_SCALAR: Any = str | int | float | None
_REQUEST_PARTS = ("request", "method", "target", "path", "query", "protocol")
_EXTRAS = {"host": "", "forwarded": "", "purpose": None, "cookies": None}
_EXTRAS |= {"seconds": "", "upstream_seconds": "", "language": "", "fetch_site": ""}
_STAMP_WIDTH = len("[01/Mar/2026:11:00:00 +0100] ")
_is_stamp = re.compile(rf"\[{LOCAL}\] ", re.ASCII).fullmatch
_match_answer = re.compile(r" (\d{3}) (\d++|-) ", re.ASCII).fullmatch
_match_rest = re.compile(r"((?:[ \t][^\r]*+)?+)\r*+").fullmatch


def read_bulk(lines: list[str]) -> tuple[Entries, Column]:
    """Read the lines that a quick path vouches for. Gives their entries and their places."""
    keys = next(filter(None, map(_flat_keys, lines[:SAMPLE_LINES])), None)
    entries, fits = _objects(lines, keys) if keys else _combined(lines)
    places = np.flatnonzero(fits)
    usable = (entries.time != _UNUSABLE) & (entries.status != _UNUSABLE)
    return (entries, places) if usable.all() else (entries[usable], places[usable])


def _combined(lines: list[str]) -> tuple[Entries, Sequence[bool]]:
    """Split all lines that have the usual number of quotes at once, and check each piece once."""
    quotes = np.fromiter(map(str.count, lines, repeat('"')), np.int64, len(lines))
    usual = int(np.bincount(quotes, minlength=1).argmax())
    if usual < 6:
        return Entries.of([]), []
    fits = (quotes == usual).tolist()
    pieces = uncoloured('"'.join(compress(lines, fits))).split('"')
    heads, *middle = (pieces[place :: usual + 1] for place in range(usual + 1))
    request, answer, referer, gap, agent = map(Texts.of, middle[:5])
    rest = Texts.of(list(map('"'.join, zip(*middle[5:], strict=True))) if usual > 6 else middle[5])

    who = Texts.of([head[:-_STAMP_WIDTH] for head in heads])
    host, client, user = who.table(lambda text: split_head(text) or ("",) * 3, *[Texts] * 3)
    status, size = answer.table(_answer, np.int64, np.int64)
    is_plain, *extras = rest.table(_rest, bool, *[Texts] * len(_EXTRAS))
    is_plain &= client.filled & gap.equal(" ")
    for text in referer, agent:
        is_plain &= ~text.map(lambda value: value.endswith("\\"), bool)
    time = np.where(is_plain, _times([head[-_STAMP_WIDTH:] for head in heads]), _UNUSABLE)
    fields = dict(zip(_EXTRAS, extras, strict=True), client=client, user=user)
    if host.filled.any():
        fields["host"] = host.where(host.filled, fields["host"])
    fields |= {"request": request, "referer": referer, "user_agent": agent}
    return _entries(time, status, size, fields, escaped=True), fits


@lru_cache(1 << 15)
def _answer(text: str) -> tuple[int, int]:
    return (int(m[1]), size_in(m[2])) if (m := _match_answer(text)) else (_UNUSABLE, 0)


def _rest(text: str) -> tuple[object, ...]:
    fields = extras_in(match[1]) if (match := _match_rest(text)) else {}
    return bool(match), *map(fields.get, _EXTRAS, _EXTRAS.values())


def _times(stamps: list[str]) -> Column:
    """Read the seconds as digits, and the rest of a stamp once for each run of one minute."""
    texts = np.array(stamps, f"U{_STAMP_WIDTH}")
    digits = texts.view(np.uint32).reshape(len(texts), -1)[:, 19:21]
    tens, ones = (digits - ord("0")).T
    digits[:] = ord("0")
    is_new = np.append(True, texts[1:] != texts[:-1])
    starts = [_time(text[:-1]) if _is_stamp(text) else _UNUSABLE for text in texts[is_new].tolist()]
    minutes = np.array(starts)[is_new.cumsum() - 1]
    is_time = (minutes != _UNUSABLE) & (tens < 6) & (ones < 10)
    return np.where(is_time, minutes + 10 * tens + ones, _UNUSABLE)


def _objects(lines: list[str], keys: tuple[str, ...]) -> tuple[Entries, Sequence[bool]]:
    decode, rows, fits = _decoder(keys).decode, [], []
    for text in lines:
        try:
            rows.append(decode(text))
            fits.append(True)
        except DecodeError:
            fits.append(False)
    if not rows:
        return Entries.of([]), []
    fields = {
        field: _texts(list(map(attrgetter(f"field_{keys.index(key)}"), rows)), unit)
        for field, key, unit in plan_for(keys) or ()
    }
    fields["client"] = fields["client"].recode(lambda client: client or "-")
    if (parts := [name for name in _REQUEST_PARTS if name in fields]) != ["request"]:
        fields["request"] = together(*map(fields.__getitem__, parts)).recode(
            lambda values: request_line(dict(zip(parts, values, strict=True)))
        )
    time, status = fields["time"].map(_time, np.int64), fields["status"].map(status_in, np.int64)
    size = fields["size"].map(size_in, np.int64) if "size" in fields else np.zeros_like(time)
    return _entries(time, status, size, fields, escaped=False), fits


def _entries(
    time: Column, status: Column, size: Column, fields: Mapping[str, Texts], *, escaped: bool
) -> Entries:
    columns: dict[str, Any] = {"time": time, "status": status, "size": size}
    columns["escaped"] = np.full(len(time), escaped)
    for name in set(Entries.__struct_fields__) - columns.keys():
        texts = fields.get(name) or Texts.repeating(_EXTRAS.get(name, ""), len(time))
        columns[name] = texts.map(seconds_in, np.float64) if name.endswith("seconds") else texts
    return Entries(**columns)


def _flat_keys(text: str) -> tuple[str, ...] | None:
    """Give the line's keys, if it is a flat object of an access log with both headers."""
    if text.startswith("{") and text.count("{") == 1:
        with suppress(DecodeError, RecursionError):
            keys = tuple(json.decode(text, type=dict[str, _SCALAR]))
            fields = {field for field, _, _ in plan_for(keys) or ()}
            if {"referer", "user_agent"} <= fields and not any(map(_needs_escape, keys)):
                return keys
    return None


def _needs_escape(key: str) -> bool:
    return not key.isprintable() or '"' in key or "\\" in key or not key


@lru_cache(8)
def _decoder(keys: tuple[str, ...]) -> json.Decoder[Any]:
    names = {f"field_{place}": key for place, key in enumerate(keys)}
    fields = [(name, _SCALAR) for name in names]
    return json.Decoder(defstruct("Line", fields, rename=names, forbid_unknown_fields=True))


def _texts(values: list[Any], unit: str) -> Texts:
    """1 and 1.0 are one key but two texts, so only texts are compared as they are."""
    texts = Texts.of(values)
    if unit or set(map(type, texts.values.tolist())) != {str}:
        return Texts.of([text_of(value) + unit for value in values])
    return texts


def _time(text: str) -> int:
    return read_time(text) or _UNUSABLE

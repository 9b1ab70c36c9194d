"""The intake stage: lines in, requests and rejects out."""

import re
import time
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from msgspec.structs import astuple

from footfall.models.columns import Column
from footfall.models.parsing.advice import Advice, Advisor
from footfall.models.parsing.bulk import read_bulk
from footfall.models.parsing.clients import hashed
from footfall.models.parsing.entries import Entries, Entry, UnusableLineError
from footfall.models.parsing.fields import LOCAL, minute_of
from footfall.models.parsing.formats import format_of, recognise, why_unusable
from footfall.models.parsing.reader import Reader
from footfall.models.parsing.w3c import Rewriter, is_directive
from footfall.models.prediction.profiles import Clusters
from footfall.models.records import Reject
from footfall.models.request import Requests
from footfall.models.time import future_warning
from footfall.streams.network_database import owner_finder
from footfall.streams.settings import Settings
from footfall.streams.stages.base import Output, Stage, Stream
from footfall.streams.stages.site import MOST_SOURCES, InputQuality, by_reason

# nginx takes 8 KiB each for the request line and a header, and may write four bytes for one.
LONGEST_LINE = 64 * 1024  # bytes
USUAL_LINE = 1024  # characters

# Enough of a rejected line to see what is wrong with it.
REJECT_CHARACTERS = 2000

_HEADERS = "http_user_agent", "http_referer", "http_sec_purpose"
_stamp = re.compile(rf"[^[]*+\[{LOCAL}\] ", re.ASCII).match


class Lines(NamedTuple):
    """Consecutive lines of one source."""

    source: str
    first: int  # the number of the first
    lines: list[str]
    log: str = ""  # the log's title, if `source` is no good as one


class Intake(Stage):
    """The intake stage. It keeps no state, and gives each warning once."""

    def __init__(self, settings: Settings, warn: Callable[[str], None] = lambda _: None) -> None:
        privacy, clusters = settings.privacy, Clusters(settings.rules.clusters)
        disguise = partial(hashed, privacy=privacy, clusters=clusters) if privacy.key else None
        owner_of = owner_finder(settings.networks)
        self.reader = Reader(
            settings.pages, settings.proxies, settings.sessions, disguise, owner_of
        )
        self.quoted_characters = 0 if privacy.key else REJECT_CHARACTERS
        self.format = format_of(settings.input.format) if settings.input.format else None
        self._warn = cache(warn)
        self._saw_the_future = self._saw_a_misfit = False
        self._lacks: tuple[str, ...] | None = None
        self._logs: list[str] = []  # already reported to the site stage
        fields = self.format.fields if self.format else None
        self._sample = Advisor(self.reader.trusted, fields)
        self._advice: list[Advice] = []  # yet to be reported
        self._advise([Advice(self._sample.format_advice, is_complete=False)])

    def process(self, batch: list[Lines]) -> Iterator[Output]:
        requests, rejects, lacks = self.read(batch)
        latest = int(requests.time.max(initial=0))
        if not self._saw_the_future and (warning := future_warning(latest, time.time())):
            self._saw_the_future = True
            self._warn(warning)
        yield Stream.REJECTS, rejects
        logs = self._new_logs(batch)
        if rejects or logs or self._advice or lacks not in (None, self._lacks):
            self._lacks = lacks
            yield self._quality(rejects, lacks, logs)
        yield Stream.REQUESTS, [requests] if len(requests) else []

    def read(self, batch: list[Lines]) -> tuple[Requests, list[Reject], tuple[str, ...] | None]:
        """Turn every line that is not empty into a request or a reject.

        Also gives the fields that the last usable line's format lacks.
        """
        lines = [text for run in batch for text in run.lines]
        self.sample(lines)
        entries, places, reasons = self.entries(lines)
        requests, is_usable = self.reader.requests(entries)
        if not is_usable.all():
            reasons |= dict.fromkeys(places[~is_usable].tolist(), "client")
            entries, requests = entries[is_usable], requests[is_usable]
        starts = list(accumulate((len(run.lines) for run in batch), initial=0))
        rejects = []
        for place in sorted(reasons):
            run = bisect_right(starts, place) - 1
            source, number = batch[run].source, batch[run].first + place - starts[run]
            is_misfit = self.format and reasons[place] == "format" and len(entries)
            if is_misfit and not self._saw_a_misfit:
                self._saw_a_misfit = True
                self._warn(f"{source}:{number} does not fit the format: {self.why(lines[place])}")
            text = lines[place][: self.quoted_characters]
            rejects.append(Reject(f"{source}:{number}", source, number, reasons[place], text))
        headers = entries.user_agent[-1:], entries.referer[-1:], entries.purpose[-1:]
        lacks = (name for name, last in zip(_HEADERS, headers, strict=True) if last.equal(None))
        return requests, rejects, tuple(lacks) if len(entries) else None

    def entries(self, lines: list[str]) -> tuple[Entries, Column, dict[int, str]]:
        """Parse lines. Gives their entries, the entries' places, and why the rest failed."""
        usual = lines
        if max(map(len, lines), default=0) > USUAL_LINE:
            usual = [text if len(text) <= USUAL_LINE else "" for text in lines]
        entries, places = read_bulk([] if self.format else usual)
        reasons: dict[int, str] = {}
        if len(places) == len(lines):
            return entries, places, reasons
        odd: dict[int, tuple[object, ...]] = {}
        for place in np.delete(np.arange(len(lines)), places).tolist():
            try:
                odd[place] = astuple(self.entry(lines[place]))
            except UnusableLineError as error:
                if lines[place].strip() and not is_directive(lines[place]):
                    reasons[place] = error.args[0]
        places = np.append(places, np.array(list(odd), np.intp))
        order = places.argsort(kind="stable")
        entries = Entries.joined([entries, Entries.of(list(odd.values()))])
        return entries[order], places[order], reasons

    def entry(self, text: str) -> Entry:
        """Parse one line, or raise UnusableLineError."""
        if len(text) > USUAL_LINE:
            if len(text.encode()) > LONGEST_LINE:
                raise UnusableLineError("too_long")
            self.reader.make_room(len(text))
        return recognise(text, self.format)

    def is_usable(self, text: str) -> bool:
        entry = self._entry_or_none(text)
        return entry is not None and self.reader.client_of(entry.client) is not None

    def why(self, text: str, header: str = "") -> str:
        """Explain why a line is unusable. `header` is the W3C header that it came under."""
        reason = "client"
        try:
            self.entry(text)
        except UnusableLineError as error:
            reason = error.args[0]
        return why_unusable(text, reason, self.format, header)

    def rewriter(self, header: str = "") -> Rewriter:
        """Make one source's rewriter of W3C lines. An explicit format switches it off."""
        return Rewriter(header, is_off=bool(self.format))

    def time_of(self, text: str) -> int | None:
        """Give a line's time quickly, with no promise that the line is usable."""
        if match := _stamp(text):
            with suppress(UnusableLineError):
                return minute_of(match[1], match[3]) + int(match[2])
        return entry.time if (entry := self._entry_or_none(text)) else None

    def sample(self, lines: list[str]) -> None:
        """Warn if the lines so far lack headers, or their clients look like a proxy's."""
        self._advise(self._sample.add(filter(None, map(self._entry_or_none, lines))))

    def finish(self) -> Output:
        """Advise on a sample that the input was too short to fill."""
        self._advise(self._sample.end())
        return self._quality([], None, [])

    def _advise(self, found: Iterable[Advice]) -> None:
        for advice in found:
            if advice.texts or advice.is_complete:
                self._advice.append(advice)
            for text in advice.texts:
                self._warn(text)

    def _new_logs(self, batch: list[Lines]) -> list[str]:
        names = dict.fromkeys(run.log or run.source for run in batch)
        new = [name for name in names if name not in self._logs][: MOST_SOURCES - len(self._logs)]
        self._logs += new
        return new

    def _quality(
        self, rejects: list[Reject], lacks: tuple[str, ...] | None, logs: list[str]
    ) -> Output:
        advice, self._advice = self._advice, []
        return Stream.SITE_EVENTS, [InputQuality(by_reason(rejects), lacks, advice, logs)]

    def _entry_or_none(self, text: str) -> Entry | None:
        with suppress(UnusableLineError):
            return self.entry(text)
        return None

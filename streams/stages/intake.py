"""The intake stage: lines in, requests and rejects out."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from msgspec import Struct

from footfall.models.census.notices import Flow
from footfall.models.formats.entries import Entry, UnusableLineError
from footfall.models.formats.headers import WITHOUT_AGENTS, WITHOUT_REFERERS, header_advice
from footfall.models.formats.recognition import recognise
from footfall.models.formats.templates import Template
from footfall.models.formats.times import LOCAL, minute_of
from footfall.models.privacy import hashed
from footfall.models.proxies import proxy_advice
from footfall.models.reader import Reader
from footfall.models.records import Reject
from footfall.models.requests import Request
from footfall.models.rules.profiles import Clusters
from footfall.streams.settings import Settings

# nginx takes 8 KiB each for the request line and a header, and may write four bytes for one.
LONGEST_LINE = 64 * 1024  # bytes
USUAL_LINE = 1024  # characters

# Enough of a rejected line to see what is wrong with it.
REJECT_CHARACTERS = 2000

# The first lines of a run, in which a proxy and missing headers are looked for.
SAMPLE_LINES = 2000
# Missing headers show sooner, and a quiet site takes days to fill the sample.
EARLY_LINES = 50

_stamp = re.compile(rf"[^[]*+\[{LOCAL}\] ", re.ASCII).match


class Lines(NamedTuple):
    """Consecutive lines of one source."""

    source: str
    first: int  # the number of the first
    lines: list[str]


class Taken(Struct):
    requests: list[Request]
    rejects: list[Reject]
    flow: Flow


class Intake:
    def __init__(self, settings: Settings, warn: Callable[[str], None] = lambda _: None) -> None:
        privacy, clusters = settings.privacy, Clusters(settings.rules.clusters)
        disguise = partial(hashed, privacy=privacy, clusters=clusters) if privacy.key else None
        self.reader = Reader(settings.pages, settings.proxies, settings.sessions, disguise)
        self.quoted_characters = 0 if privacy.key else REJECT_CHARACTERS
        self._template = Template(settings.input.format) if settings.input.format else None
        self._warn = warn
        self._sample: list[Entry] | None = []
        fields = self._template.fields if self._template else ("user_agent", "referer")
        self._doubts_headers = "user_agent" in fields and "referer" in fields
        if "user_agent" not in fields:
            warn(f"the format has no $http_user_agent: {WITHOUT_AGENTS}")
        if "referer" not in fields:
            warn(f"the format has no $http_referer: {WITHOUT_REFERERS}")

    def take(self, batch: list[Lines]) -> Taken:
        requests, rejects = [], []
        for run in batch:
            found, refused = self.read(run)
            requests += found
            rejects += refused
        return Taken(requests, rejects, Flow.of(requests, rejects))

    def read(self, batch: Lines) -> tuple[list[Request], list[Reject]]:
        """Every line that is not empty becomes one or the other."""
        requests, rejects = [], []
        entry_in, request_of = self.entry, self.reader.request
        for number, text in enumerate(batch.lines, batch.first):
            try:
                requests.append(request_of(entry_in(text), number))
            except UnusableLineError as error:
                if text.strip():
                    place = f"{batch.source}:{number}", batch.source, number
                    rejects.append(Reject(*place, error.args[0], text[: self.quoted_characters]))
        self.sample(batch.lines)
        return requests, rejects

    def entry(self, text: str) -> Entry:
        if len(text) > USUAL_LINE:
            if len(text.encode()) > LONGEST_LINE:
                raise UnusableLineError("too_long")
            self.reader.make_room(len(text))
        return recognise(text, self._template)

    def is_usable(self, text: str) -> bool:
        with suppress(UnusableLineError):
            return bool(self.reader.request(self.entry(text), 0))
        return False

    def time_of(self, text: str) -> int | None:
        """Quicker than reading the line, and no promise that it is usable."""
        if match := _stamp(text):
            with suppress(UnusableLineError):
                return minute_of(match[1], match[3]) + int(match[2])
        return entry.time if (entry := self._try(text)) else None

    def sample(self, lines: list[str]) -> None:
        if self._sample is not None:
            self._sample += filter(None, map(self._try, lines[:SAMPLE_LINES]))
            if len(self._sample) >= SAMPLE_LINES:
                self.advise()
            elif len(self._sample) >= EARLY_LINES:
                self._advise_on_headers(self._sample)

    def advise(self) -> None:
        """Warn, once, if the lines so far lack headers, or their clients look like a proxy's."""
        sample, self._sample = (self._sample or [])[:SAMPLE_LINES], None
        self._advise_on_headers(sample)
        if advice := proxy_advice(sample, self.reader.trusted):
            self._warn(advice)

    def _advise_on_headers(self, sample: list[Entry]) -> None:
        if self._doubts_headers and (advice := header_advice(sample)):
            self._doubts_headers = False
            self._warn(advice)

    def _try(self, text: str) -> Entry | None:
        with suppress(UnusableLineError):
            return self.entry(text)
        return None

"""Judging a run's first requests: do they lack headers, or do their clients look like a proxy's?

The sample is judged at fixed sizes, so the advice does not depend on how the lines were batched.
"""

from collections.abc import Container, Iterator
from itertools import islice

from msgspec import Struct

from footfall.models.networks import Networks
from footfall.models.parsing.entries import Entry
from footfall.models.parsing.headers import WITHOUT_AGENTS, WITHOUT_REFERERS, header_advice
from footfall.models.parsing.proxies import SIGN_LINES, proxy_advice

# A quiet site takes days to reach the last size, so the first ones are close together.
SIZES = 25, 50, 75, 100, 150, 250, 500, 1000, 2000
# With fewer requests, the whole sample may be one scanner's, and say nothing of the log's headers.
HEADER_LINES = 50


class Advice(Struct, array_like=True, frozen=True, gc=False):
    texts: tuple[str, ...]
    is_complete: bool  # the sample is large enough to say that nothing else is wrong

    def after(self, earlier: tuple[str, ...]) -> tuple[str, ...]:
        """Give all the advice that holds now. A few lines after a restart withdraw nothing.

        >>> Advice((), False).after(("a proxy",)), Advice((), True).after(("a proxy",))
        (('a proxy',), ())
        """
        return self.texts if self.is_complete else tuple(dict.fromkeys(earlier + self.texts))


class Sample:
    def __init__(self, trusted: Networks, fields: Container[str] | None) -> None:
        """`fields` are those of the log's format, if one is given."""
        self._trusted = trusted
        self._entries: list[Entry] = []
        self._sizes = list(SIZES)  # that are yet to come
        needed = {"user_agent": WITHOUT_AGENTS, "referer": WITHOUT_REFERERS}
        self.format_advice = tuple(
            f"the format has no $http_{name}: {harm}"
            for name, harm in needed.items()
            if fields is not None and name not in fields
        )

    def add(self, entries: Iterator[Entry]) -> Iterator[Advice]:
        """Take as many entries as there is room for, and judge at each size on the way."""
        while self._sizes:
            self._entries += islice(entries, self._sizes[0] - len(self._entries))
            if len(self._entries) < self._sizes[0]:
                return
            del self._sizes[0]
            yield self._judge() if self._sizes else self._conclude()

    def end(self) -> Iterator[Advice]:
        """Judge what there is, since no more will come."""
        if self._entries:
            yield self._conclude()

    def _judge(self) -> Advice:
        entries = self._entries
        proxy = proxy_advice(entries, self._trusted, is_early=True)
        is_in_doubt = not proxy and bool(proxy_advice(entries, self._trusted))
        texts = self._texts(proxy, doubts_headers=len(entries) >= HEADER_LINES)
        return Advice(texts, len(entries) >= SIGN_LINES and not is_in_doubt)

    def _conclude(self) -> Advice:
        texts = self._texts(proxy_advice(self._entries, self._trusted), doubts_headers=True)
        advice = Advice(texts, len(self._entries) >= SIGN_LINES)
        self._entries, self._sizes = [], []
        return advice

    def _texts(self, proxy: str | None, *, doubts_headers: bool) -> tuple[str, ...]:
        headers = doubts_headers and not self.format_advice and header_advice(self._entries)
        return *self.format_advice, *(text for text in (headers, proxy) if text)

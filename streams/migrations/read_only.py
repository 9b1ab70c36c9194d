"""Answering from what format 1 stored, without migrating it."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct, json, msgpack, structs

from footfall.models.erasure import Trace
from footfall.models.links.usage import VIEWERS, Usage
from footfall.models.prediction.audiences import AUDIENCE
from footfall.models.prediction.counts import CountKey, Counts
from footfall.models.prediction.predictor import Book
from footfall.models.robots.context import Address
from footfall.streams.migrations import format1
from footfall.streams.stages.sitemap import PageKey
from footfall.streams.state.store import Saved, Store, Table


class _AddressVerdict(Struct, array_like=True):
    session: str
    host: str
    user_agent: str | None
    start: int
    time: int
    requests: int
    pages: int
    final: bool
    verdict: str
    score: float
    kind: str | None
    actor: str | None
    identity: str | None
    reasons: tuple[str, ...]
    model: str
    features: bytes


def old_sessions(client: str, store: Store) -> Iterator[dict[str, Any]]:
    """Give the fields of a client's sessions. Of two with one id, the later says more."""
    for _, visitor in store.table("visitors", str, format1.OldVisitor).scan():
        if (session := visitor.session) and session.client == client:
            same = "host", "user_agent", "start", "requests", "verdict", "kind"
            fields = {name: getattr(session, name) for name in same}
            yield fields | {"session": session.id, "time": session.end, "final": False}
    address = store.table("addresses", str, Address).peek(client) or Address()
    for verdict in msgpack.decode(address.old_verdicts, type=list[_AddressVerdict]):
        yield {name: value for name, value in structs.asdict(verdict).items() if name != "pages"}


def old_session_ids(saved: Saved, trace: Trace) -> Iterator[str]:
    """Give the ids of a client's sessions whose verdicts are kept with its address."""
    for key, data in saved.scan(prefix := b"addresses/"):
        if trace.is_named(json.decode(key[len(prefix) :])):
            verdicts = msgpack.decode(data, type=Address).old_verdicts
            yield from (each[0] for each in msgpack.decode(verdicts))


def with_audiences(book: Book, usages: Table[PageKey, Usage], size: int) -> Book:
    """Guess from the site map which pages are public. Format 1 counted no audiences."""

    def counts(key: CountKey) -> Counts | None:
        if key[0] != AUDIENCE:
            return book.counts(key)
        if (usage := usages.peek((key[1], key[3][0]))) is None:
            return None
        people = min(size, usage.views) if len(usage.viewers) >= VIEWERS else 1
        return Counts(usage.time, 1, people, dict.fromkeys(map(str, range(people)), 1))

    return book._replace(counts=counts)

"""The verdicts that format 1 kept with each address, before there was an archive."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct, msgpack, structs

from footfall.models.robots.context import Address
from footfall.streams.migrations import format1
from footfall.streams.state.store import Store


class _Judged(Struct, array_like=True):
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
    for _, visitor in store.table("visitors", str, format1.Visitor).scan():
        if (session := visitor.session) and session.client == client:
            same = "host", "user_agent", "start", "requests", "verdict", "kind"
            fields = {name: getattr(session, name) for name in same}
            yield fields | {"session": session.id, "time": session.end, "final": False}
    address = store.table("addresses", str, Address).peek(client) or Address()
    for judged in msgpack.decode(address.old_verdicts, type=list[_Judged]):
        yield {name: value for name, value in structs.asdict(judged).items() if name != "pages"}

"""One client's sessions and their verdicts, from logs or from a state."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from footfall.models.errors import FootfallError
from footfall.models.records import Verdict, utc
from footfall.models.robots.features import unpack
from footfall.models.robots.neighbours import Address, Judged
from footfall.models.sessions.open import Session
from footfall.models.sessions.visitors import Visitor
from footfall.streams.directory import read_states
from footfall.streams.embedded.replay import settled_parts
from footfall.streams.settings import Settings
from footfall.streams.stages.visitors import Headway
from footfall.streams.store import Store

# Features are stored as 32-bit numbers, whose further digits are noise.
DECIMALS = 4


class Account(Struct, kw_only=True):
    """A session as of its latest verdict, or as it stands if it has had none."""

    session: str
    host: str | None
    user_agent: str | None
    start: datetime
    time: datetime
    requests: int
    final: bool
    verdict: str
    score: float | None = None
    kind: str | None = None
    actor: str | None = None
    identity: str | None = None
    reasons: tuple[str, ...] = ()
    model: str | None = None
    features: dict[str, float] = {}


def from_logs(client: str, logs: Sequence[Path], settings: Settings) -> list[Account]:
    """All of its sessions. Every line is read, since its neighbours bear on its verdicts."""
    verdicts: list[Verdict] = []
    snapshots: dict[str, bytes] = {}
    for settled in settled_parts(logs, settings):
        verdicts.extend(each for each in settled.verdicts if each.final and each.client == client)
        snapshots.update({e.id: e.features for e in settled.closed if e.client == client})

    accounts = [_account(each, snapshots[each.session]) for each in verdicts]
    return sorted(accounts, key=lambda account: account.start)


def from_state(client: str, directory: Path, settings: Settings) -> list[Account]:
    """Its last few sessions, and all that are open."""
    key = settings.privacy.fingerprint
    accounts: list[Account] = []
    for store in map(Store, read_states(directory, "visitors")):
        if store.cell("visitors", Headway).key not in (None, key):
            raise FootfallError(
                f"{directory} was made with another privacy.key, or with none; set the same"
            )
        accounts += _remembered(client, store)
    return sorted(accounts, key=lambda account: account.start)


def _remembered(client: str, store: Store) -> Iterator[Account]:
    address = store.table("addresses", str, Address).peek(client) or Address()
    yield from (_account(judged, judged.features) for judged in address.recent)
    told = {judged.session for judged in address.recent}
    # Visitors go by a hash, so there is no asking for those of one client.
    for _, visitor in store.table("visitors", str, Visitor).scan():
        if (session := visitor.session) and session.client == client and session.id not in told:
            yield _open(session)


def _account(judged: Judged | Verdict, snapshot: bytes) -> Account:
    features = unpack(snapshot) if snapshot else {}
    return Account(
        session=judged.session,
        host=judged.host or None,
        user_agent=judged.user_agent,
        start=_moment(judged.start),
        time=_moment(judged.time),
        requests=judged.requests,
        final=judged.final,
        verdict=judged.verdict,
        score=judged.score,
        kind=judged.kind,
        actor=judged.actor,
        identity=judged.identity,
        reasons=judged.reasons,
        model=judged.model,
        features={name: round(value, DECIMALS) for name, value in features.items()},
    )


def _open(session: Session) -> Account:
    return Account(
        session=session.id,
        host=session.host or None,
        user_agent=session.user_agent or None,
        start=utc(session.start),
        time=utc(session.end),
        requests=session.requests,
        final=False,
        verdict=session.verdict,
        kind=session.kind,
    )


def _moment(time: int | datetime) -> datetime:
    return utc(time) if isinstance(time, int) else time

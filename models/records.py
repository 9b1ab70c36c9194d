"""The records that footfall emits. Their fields are a contract: add, but never rename or remove."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, ClassVar

from msgspec import Meta, Struct

Time = Annotated[datetime, Meta(tz=True)]


@lru_cache(1024)
def utc(time: int) -> datetime:
    """Turn seconds since 1970 into a datetime."""
    return datetime.fromtimestamp(time, UTC)


class Record(Struct, gc=False):
    """The base of the records."""

    output: ClassVar[str]  # names its file or topic

    def key(self) -> str:
        """Give the Kafka key. Records with the same key stay in order."""
        return getattr(self, "client", "")


class SessionRecord(Record):
    """A session that has closed."""

    output = "sessions"

    id: str
    client: str
    user_agent: str | None
    start: Time
    end: Time
    requests: int
    bytes: int
    pages: list[str]
    pages_cut: bool
    verdict: str
    host: str | None
    owner: str | None
    kind: str | None
    actor: str | None


class Next(Struct, gc=False):
    """Where a visitor may go, and the rule that says so."""

    pages: tuple[str, ...]
    gap: int
    confidence: float
    support: float
    profile: str
    after: tuple[str, ...]  # the rule's antecedent
    source: str  # the kind of rule

    @property
    def is_next_page(self) -> bool:
        return not self.gap and len(self.pages) == 1


class Prediction(Record):
    """The pages that a visitor is likely to open after a page view."""

    output = "predictions"

    id: str
    session: str
    client: str
    time: Time
    page: str
    next: list[Next]
    host: str | None
    person: float  # the chance that the visitor is one


class VerdictRecord(Record):
    """Whether a session is a robot's or a person's, so far or for good."""

    output = "verdicts"

    id: str
    session: str
    client: str
    user_agent: str | None
    start: Time
    time: Time
    requests: int
    verdict: str
    score: float
    final: bool
    kind: str | None
    reasons: tuple[str, ...]
    model: str
    host: str | None
    actor: str | None
    identity: str | None
    listed: str | None
    owner: str | None
    decided: Time
    certainty: str | None
    purpose: str | None


class Culprit(Struct, gc=False):
    """One user agent, network, path or owner, and its part in a spike."""

    name: str
    requests: int
    bytes: int


class Top(Struct, gc=False):
    """The largest contributors to a spike."""

    agents: list[Culprit]
    networks: list[Culprit]
    paths: list[Culprit]
    owners: list[Culprit] = []


class Leader(Struct, gc=False):
    """The largest actor in a spike. The lists hold only its own requests."""

    name: str
    kind: str  # what the name is: crawler, network, agent, owner or swarm
    requests: int
    bytes: int
    agents: list[Culprit]
    networks: list[Culprit]
    paths: list[Culprit]
    owners: list[Culprit]


class Alert(Record):
    """A robot spike that has begun, changed or ended."""

    output = "alerts"

    id: str
    time: Time
    kind: str
    state: str
    value: float
    baseline: float
    top: Top
    unit: str  # what `value` and `baseline` count in a minute
    start: Time
    leader: Leader | None = None
    end: Time | None = None  # of its last hot half minute so far; an older release has none


class Reject(Record):
    """A line that could not be used."""

    output = "rejects"

    id: str
    source: str
    line: int
    reason: str
    text: str


class Estimate(Struct, gc=False):
    """A figure over the runs of a simulation."""

    mean: float
    deviation: float
    error: float  # the standard error of the mean


class Gain(Struct, gc=False):
    """What a link adds, by simulation."""

    throughput: Estimate
    clicks: Estimate | None  # fewer, for an ant that arrives; None if none did
    seconds: Estimate | None


class Suggestion(Record):
    """A link that the site lacks."""

    output = "links"

    id: str
    time: Time
    rank: int
    target: str
    expected: str
    actual: str
    backtracks: int
    visits: int
    clicks_saved: float
    score: float
    gain: Gain
    host: str | None


# What both runners write as it happens.
OUTPUTS = tuple(kind.output for kind in (SessionRecord, Prediction, VerdictRecord, Alert, Reject))

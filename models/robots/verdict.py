"""The verdict on a session: one record for every stage, for the state and for the archive."""

from enum import IntEnum

from msgspec import Struct

from footfall.models.records import VerdictRecord, utc
from footfall.models.robots.crawlers import Crawler, purpose_of
from footfall.models.traffic.campaigns import GroupKey


class TrafficClass(IntEnum):
    """Whose traffic it is. The numbers are stored."""

    PEOPLE = 0
    DECLARED = 1
    DISGUISED = 2
    MAIL_PROXIES = 3
    UNATTRIBUTABLE = 4


def certainty_of(verdict: str, *, is_sure: bool, final: bool) -> str | None:
    """Give the `certainty` field of a record."""
    if verdict == "undecided":
        return None
    return "sure" if is_sure else "likely" if final else "provisional"


class Verdict(Struct, array_like=True, gc=False, tag=7):
    """A session as of one verdict. Stored as an array: add new fields at the end."""

    session: str = ""
    host: str = ""
    client: str = ""
    user_agent: str | None = None
    start: int = 0
    time: int = 0  # of its last request so far
    requests: int = 0
    size: int = 0
    final: bool = False
    verdict: str = "undecided"
    score: float = 0.5  # from 0, a person, to 1, a robot
    kind: str | None = None
    actor: str | None = None
    identity: str | None = None
    listed: str | None = None
    reasons: tuple[str, ...] = ()
    model: str = ""
    is_sure: bool = False  # enough to act on
    campaign: GroupKey | None = None
    pages: int = 0
    distinct_pages: int = 0
    loaded_assets: bool = False
    browsed: bool = False
    features: bytes = b""  # a snapshot, if the model judged it or it closed with a page view
    owner: str = ""  # of its network
    decided: int = 0  # the log's time then
    has_passed: bool = False  # a challenge
    is_repeat: bool = False  # it is final, and the last one said the same of the same requests

    @property
    def certainty(self) -> str | None:
        return certainty_of(self.verdict, is_sure=self.is_sure, final=self.final)

    @property
    def is_declared(self) -> bool:
        """Whether it is the crawler that it names, as far as anything tells."""
        has_probed = self.kind == "scanner" and self.is_sure
        return self.identity in ("verified", "unverified") and not has_probed

    @property
    def traffic_class(self) -> TrafficClass:
        if self.verdict == "robot":
            return TrafficClass.DECLARED if self.is_declared else TrafficClass.DISGUISED
        if self.verdict == "human":
            return TrafficClass.PEOPLE
        is_proxy = self.kind == "mail_proxy"
        return TrafficClass.MAIL_PROXIES if is_proxy else TrafficClass.UNATTRIBUTABLE

    def record(self) -> VerdictRecord:
        """Give its public form."""
        return VerdictRecord(
            f"{self.session}-v{'final' if self.final else self.requests}",
            self.session,
            self.client,
            self.user_agent or None,
            utc(self.start),
            utc(self.time),
            self.requests,
            self.verdict,
            self.score,
            self.final,
            self.kind,
            self.reasons,
            self.model,
            self.host or None,
            self.actor,
            self.identity,
            self.listed,
            self.owner or None,
            utc(max(self.decided, self.time)),
            self.certainty,
            purpose_of(Crawler(self.actor, self.kind)) if self.actor and self.kind else None,
        )

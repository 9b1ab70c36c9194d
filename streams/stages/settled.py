"""What the visitors stage gives as the log's clock moves on."""

from msgspec import Struct

from footfall.models.census.notices import Notice
from footfall.models.records import Verdict
from footfall.models.rules.context import Click, PageStatus
from footfall.models.sessions import ClosedSession
from footfall.models.traffic.minutes import Minute


class Settled(Struct, gc=False):
    verdicts: list[Verdict] = []
    closed: list[ClosedSession] = []
    minutes: list[Minute] = []
    clicks: list[Click] = []
    statuses: list[PageStatus] = []
    notices: list[Notice] = []

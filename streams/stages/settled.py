"""What the visitors stage gives as the log's clock moves on."""

from msgspec import Struct

from footfall.models.census.notices import Notice
from footfall.models.records import Verdict
from footfall.models.robots.labels import Example
from footfall.models.rules.context import Click, PageStatus
from footfall.models.sessions.closed import ClosedSession
from footfall.models.traffic.minutes import Minute


class Settled(Struct, gc=False):
    verdicts: list[Verdict] = []
    closed: list[ClosedSession] = []
    minutes: list[Minute] = []
    clicks: list[Click] = []
    statuses: list[PageStatus] = []
    notices: list[Notice] = []
    is_last: bool = False  # of the parts of one move

    @property
    def instructive(self) -> list[ClosedSession]:
        """The closed sessions that the rules and the site map learn from."""
        return [session for session in self.closed if session.teaches_rules]

    @property
    def examples(self) -> list[Example]:
        return [example for session in self.closed for example in session.examples]

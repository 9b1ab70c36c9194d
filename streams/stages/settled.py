"""What the visitors stage gives as the log's clock moves on."""

from msgspec import Struct

from footfall.models.census.notices import Notice, Outcomes
from footfall.models.records import Verdict
from footfall.models.robots.labels import Example
from footfall.models.rules.context import Click, PageStatus
from footfall.models.sessions.closed import ClosedSession
from footfall.models.traffic.minutes import Minute
from footfall.streams.stages.rules import Lesson
from footfall.streams.stages.site import News


class Settled(Struct, gc=False):
    verdicts: list[Verdict] = []
    closed: list[ClosedSession] = []
    minutes: list[Minute] = []
    clicks: list[Click] = []
    statuses: list[PageStatus] = []
    notices: list[Notice] = []
    is_last: bool = False  # of the parts of one move

    @property
    def lessons(self) -> list[Lesson]:
        return [*self.clicks, *self.statuses, *self._visits]

    @property
    def news(self) -> list[News]:
        return [*self.counts, *self._visits]

    @property
    def counts(self) -> list[News]:
        """The news for the census and the roster, without that for the site map."""
        visits = self._visits
        return [*self.notices, Outcomes.of(visits)] if visits else [*self.notices]

    @property
    def examples(self) -> list[Example]:
        return [example for session in self.closed for example in session.examples]

    @property
    def _visits(self) -> list[ClosedSession]:
        return [session for session in self.closed if session.teaches_rules]

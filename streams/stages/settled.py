"""What the visitors stage gives as the log's clock moves on."""

from operator import attrgetter

from msgspec import Struct

from footfall.models.census.notices import Notice
from footfall.models.records import Verdict
from footfall.models.robots.labels import Example
from footfall.models.rules.context import Click, PageStatus
from footfall.models.sessions.closed import ClosedSession
from footfall.models.traffic.minutes import Minute
from footfall.streams.stages.rules import Lesson
from footfall.streams.stages.site import News

_teaches = attrgetter("teaches_rules")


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
        return [*self.clicks, *self.statuses, *filter(_teaches, self.closed)]

    @property
    def news(self) -> list[News]:
        return [*self.notices, *filter(_teaches, self.closed)]

    @property
    def examples(self) -> list[Example]:
        return [example for session in self.closed for example in session.examples]

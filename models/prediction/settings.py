"""What rules are counted, kept and used."""

from typing import Annotated, Literal

from msgspec import Meta

from footfall.models.prediction.audiences import PUBLIC_AUDIENCE
from footfall.models.prediction.counts import BOOK_FOLLOWERS
from footfall.models.prediction.patterns import LONGEST_RUN
from footfall.models.prediction.profiles import ClusterSettings, Profile
from footfall.models.settings import Natural, Positive, Section, Share
from footfall.models.time import DAY, END_OF_TIME

Policy = Literal["confidence", "support", "all"]
_Gap = Annotated[int, Meta(ge=0, le=100)]
_Run = Annotated[int, Meta(ge=1, le=LONGEST_RUN)]

# What `preset = "paper"` stands for. A setting given by name still wins.
PAPER = {
    "profile": "global",
    "min_support": 0.01,
    "min_confidence": 0.05,
    "length_filter": True,
    "keep_reloads": True,
}


class RuleSettings(Section, frozen=True):
    """The `rules` settings."""

    preset: Literal["default", "paper"] = "default"
    shapes: Annotated[tuple[tuple[_Run, _Gap, _Run], ...], Meta(min_length=1)] = ((1, 0, 1),)
    profile: Literal["blended", Profile] = "blended"
    policy: Policy = "confidence"
    top: Positive = 3
    # Most pages are in under 1 % of sessions, so any useful floor on support silences them.
    min_support: Share = 0.0
    min_confidence: Share = 0.01
    min_visitors: Annotated[int, Meta(ge=1, le=BOOK_FOLLOWERS)] = PUBLIC_AUDIENCE
    min_person: Share = 0.45
    length_filter: bool = False
    keep_reloads: bool = False
    refresh: Positive = 60  # seconds between re-thresholdings
    half_life: Annotated[int, Meta(ge=3600, le=1000 * 365 * DAY)] = 30 * DAY
    # Of each kind: the blend's and the paper's. A counter takes some 200 bytes on disk.
    most_counters: Positive = 1_000_000
    personal_days: Natural = 90  # after their last use, a visitor's rules are deleted; 0 is never
    clusters: ClusterSettings = ClusterSettings()

    def __post_init__(self) -> None:
        if len(set(self.shapes)) < len(self.shapes):
            raise ValueError("a shape is listed twice")

    def forgets_visitor(self, last_use: int) -> int:
        """Give the time at which a visitor's own rules are deleted."""
        return last_use + self.personal_days * DAY if self.personal_days else END_OF_TIME

"""The settings of link mining, the ant simulation and prefetching."""

from typing import Annotated, Literal

from msgspec import Meta

from footfall.models.settings import Natural, Positive, Section, Share
from footfall.models.time import DAY

Strategy = Literal["first", "benefit", "time"]

_Power = Annotated[float, Meta(ge=0, le=10)]


class LinkSettings(Section, frozen=True):
    """The `links` settings."""

    site: str = ""  # a file of the site's links
    home: str = ""
    content: tuple[str, ...] = ()
    reading_seconds: Positive = 30
    strategy: Strategy = "benefit"
    min_score: Annotated[float, Meta(gt=0)] = 3.0
    min_backtracks: Positive = 4
    min_share: Share = 0.1
    top: Positive = 10
    most_pages: Positive = 20_000
    interval: Positive = 600


class AntSettings(Section, frozen=True):
    """The `ants` settings. The defaults are the paper's, but for `rho`.

    Its 1 would forget the mined shares, and the added link, after the first minute.
    """

    alpha: _Power = 0.5
    beta: _Power = 0.5
    rho: Share = 0.5
    deposit: Annotated[float, Meta(ge=0, le=1e6)] = 1.0
    pheromone: Annotated[float, Meta(ge=0, le=1e6)] = 0.0  # on every link; 0 is the mined shares
    prominence: Annotated[float, Meta(ge=0, le=1e6)] = 1.0
    launch_seconds: Positive = 5
    hop_seconds: Positive = 5
    iteration_seconds: Positive = 60
    seconds: Annotated[int, Meta(ge=1, le=DAY)] = 2460
    runs: Positive = 20
    seed: Natural = 0

    def __post_init__(self) -> None:
        if self.iteration_seconds % self.hop_seconds or self.seconds % self.hop_seconds:
            raise ValueError("seconds and iteration_seconds must be multiples of hop_seconds")
        if self.launch_seconds > self.seconds:
            raise ValueError("no ant would start: launch_seconds is more than seconds")


class PrefetchSettings(Section, frozen=True):
    """The `[prefetch]` section."""

    top: Annotated[int, Meta(ge=1, le=10)] = 2
    min_confidence: Share = 0.2
    exclude: tuple[str, ...] = ()

"""The settings of the exports to nginx."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from footfall.models.robots.crawlers import Crawler, purpose_of
from footfall.models.settings import Positive, Section, check_globs
from footfall.models.time import DAY, MINUTE

Action = Literal["allow", "challenge", "limit", "block"]
Kind = Literal[
    "disguised",
    "scanner",
    "impostor",
    "denied",
    "search_engine",
    "ai_crawler",
    "ai_training",  # these three are its purposes
    "ai_search",
    "ai_user",
    "seo_tool",
    "monitor",
    "feed_reader",
    "link_preview",
    "service",
    "http_library",
    "image_harvester",
    "other",
]

BLOCKED_KINDS = "disguised", "scanner", "impostor", "denied"

# Whoever has one pass can try secrets against it at home, as fast as they like.
SHORTEST_SECRET = 16


class ExportSettings(Section, frozen=True):
    """The `[export]` section: what nginx does with each kind of robot."""

    kinds: dict[Kind, Action] = field(default_factory=dict)
    actors: dict[str, Action] = field(default_factory=dict)
    false_budget: Annotated[float, Meta(gt=0, le=0.5)] = 0.001
    hours: Positive = 24
    most_entries: Positive = 10_000
    most_clients: Positive = 200_000
    contact: Annotated[str, Meta(max_length=200)] = ""

    def action(self, kind: str, actor: str, *, is_declared: bool = False) -> Action:
        """Give the action on a robot. By default a declared one is allowed, whatever its kind."""
        usual: Action = "block" if kind in BLOCKED_KINDS and not is_declared else "allow"
        return self.given(kind, actor) or usual

    def given(self, kind: str, actor: str) -> Action | None:
        """Give the action that is set for an actor, or else for its purpose, or for its kind."""
        kinds: dict[Any, Action] = self.kinds
        by_actor = (action for name, action in self.actors.items() if name.lower() == actor.lower())
        return (
            next(by_actor, None) or kinds.get(purpose_of(Crawler(actor, kind))) or kinds.get(kind)
        )


class ChallengeSettings(Section, frozen=True):
    """The `[challenge]` section."""

    secret: str = ""
    dry_run: bool = False
    pass_seconds: Annotated[int, Meta(ge=1, le=365 * DAY)] = 7 * DAY
    exclude: tuple[str, ...] = ()
    # Per minute. Less than a request a second troubles no server.
    min_newcomers: Positive = 60
    # A swarm that comes back is found again in half a minute, so a scope need not wait long for it.
    calm: Annotated[int, Meta(ge=MINUTE, le=DAY)] = 5 * MINUTE

    def __post_init__(self) -> None:
        if 0 < len(self.secret) < SHORTEST_SECRET:
            raise ValueError(f"the secret needs at least {SHORTEST_SECRET} characters")
        check_globs(self.exclude)

    @property
    def is_on(self) -> bool:
        return bool(self.secret) and not self.dry_run

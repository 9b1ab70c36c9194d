"""Whom the exports act on, and what they leave alone."""

from typing import Annotated, Literal

from msgspec import Meta, field

from footfall.models.sections import Positive, Section, Share

Action = Literal["allow", "limit", "block"]
Kind = Literal[
    "disguised",
    "scanner",
    "impostor",
    "denied",
    "search_engine",
    "ai_crawler",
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


class ExportSettings(Section, frozen=True):
    kinds: dict[Kind, Action] = field(default_factory=dict)
    actors: dict[str, Action] = field(default_factory=dict)
    false_budget: Annotated[float, Meta(gt=0, le=0.5)] = 0.001
    hours: Positive = 24
    most_entries: Positive = 10_000
    most_clients: Positive = 200_000

    def action(self, kind: str, actor: str, *, is_declared: bool = False) -> Action:
        """A declared crawler's kind is only a list's tag, which by itself blocks nobody."""
        usual: Action = "block" if kind in BLOCKED_KINDS and not is_declared else "allow"
        by_actor = (action for name, action in self.actors.items() if name.lower() == actor.lower())
        by_kind = (action for name, action in self.kinds.items() if name == kind)
        return next(by_actor, None) or next(by_kind, usual)


class PrefetchSettings(Section, frozen=True):
    top: Annotated[int, Meta(ge=1, le=10)] = 2
    min_confidence: Share = 0.2
    exclude: tuple[str, ...] = ()

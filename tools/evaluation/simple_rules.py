"""Two rules of thumb for spotting robots, which a model has to beat to be worth having."""

from collections.abc import Iterable, Iterator

from footfall.tools.evaluation.labels import shows_a_page
from footfall.tools.evaluation.terms import Session, Visitor


def no_asset_rule(sessions: Iterable[Session]) -> Iterator[str]:
    """A robot, unless it loads an asset with a referer."""
    return ("human" if session.referred_assets else "robot" for session in sessions)


def memory_rule(sessions: Iterable[Session]) -> Iterator[str]:
    """A robot, unless it loads two, or its visitor did earlier and it has a referer now."""
    remembered: set[Visitor] = set()
    for session in sessions:
        if shows_a_page(session):
            remembered.add(session.visitor)
        human = session.visitor in remembered and any(entry.referred for entry in session.entries)
        yield "human" if human else "robot"

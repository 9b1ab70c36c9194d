"""A log's rule-labelled examples, by our labels and by the paper's, from one reading."""

from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from footfall.models.robots.labels import Example
from footfall.models.robots.sample import Sample
from footfall.models.sessions.closed import ClosedSession
from footfall.streams.embedded.replay import closed_sessions
from footfall.streams.settings import Settings
from footfall.tools.evaluation.labels import is_browser, is_declared


class PaperExample(Example, frozen=True, kw_only=True):
    robots_txt: bool


class Examples(NamedTuple):
    ours: list[Example]  # those that `footfall train` takes
    paper: list[Example]


def examples_of(log: Path, size: int, settings: Settings) -> Examples:
    """At most `size` of each kind, half of each class."""
    ours, paper = ([Sample(size // 2), Sample(size // 2)] for _ in Examples._fields)
    reading = replace(settings, robots=replace(settings.robots, retrain=False))
    for session in closed_sessions([log], reading):
        for example in session.examples:
            ours[example.robot].offer(example)
        if labelled := _by_the_paper(session):
            paper[labelled.robot].offer(labelled)
    return Examples(*(people.examples + robots.examples for people, robots in (ours, paper)))


def _by_the_paper(session: ClosedSession) -> Example | None:
    """A robot fetches robots.txt or is on the list, and any other browser is a person."""
    user_agent = session.user_agent or ""
    if not session.features:
        return None
    robot = session.robots_txt or is_declared(user_agent)
    if not (robot or is_browser(user_agent)):
        return None
    facts = session.id, session.client, session.end, robot, session.features
    return PaperExample(*facts, robots_txt=session.robots_txt)

"""Labels by where a visitor comes from: browsers in the clouds, and readers at home."""

import re
from collections import defaultdict
from collections.abc import Callable, Set
from functools import cache
from pathlib import Path

from footfall.models.addresses import is_hosting
from footfall.models.errors import FootfallError
from footfall.tools.evaluation.rule_labels import LabelledLog, is_browser, loads_assets
from footfall.tools.evaluation.terms import ScorerSession, ScorerVisitor

# A provider with this many evident humans is one that the site's readers use.
FEWEST_HUMANS = 3
# A reader's first page is followed by so many requests with a referer, within so many seconds.
FOLLOWING_REQUESTS, FOLLOWING_SECONDS = 2, 10
# They carry iCloud Private Relay, and rent out servers too.
_RELAY = re.compile("akamai|cloudflare|fastly", re.IGNORECASE)
_NUMBER = re.compile(r"\s*(?:AS)?(\d+)\b", re.IGNORECASE | re.ASCII)


def read_clouds(path: Path) -> set[str]:
    """Read a file whose lines each begin with the number of an autonomous system."""
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except (OSError, ValueError) as error:
        raise FootfallError(f"cannot read the clouds in {path}: {error}") from None
    clouds = set()
    for number, line in enumerate(lines, 1):
        if found := _NUMBER.match(line):
            clouds.add(f"AS{found[1]}")
        elif line.partition("#")[0].strip():
            raise FootfallError(f"{path}:{number}: a line must begin with an AS number")
    if not clouds:
        raise FootfallError(f"{path} names no cloud; give an AS number on each line")
    return clouds


class Origins:
    """Picks sessions by their network's owner. Without `clouds`, footfall's own list is used."""

    def __init__(
        self, log: LabelledLog, owner_of: Callable[[str], str], clouds: Set[str] | None
    ) -> None:
        self._log, self._owner_of, self._clouds = log, cache(owner_of), clouds

    def cloud_browsers(self) -> list[ScorerSession]:
        """Find the sessions of browsers in a cloud that load a page with its assets."""
        return [
            session
            for session in self._log.sessions
            if loads_assets(session) and session.views and is_browser(session.visitor.user_agent)
            if self._is_cloud(self._owner_of(session.visitor.client))
        ]

    def home_readers(self) -> list[ScorerSession]:
        """Find the sessions that have the provider and the user agent of evident humans."""
        humans: defaultdict[str, list[ScorerVisitor]] = defaultdict(list)
        for human in self._log.humans:
            humans[self._owner_of(human.client)].append(human)
        usual = {
            (owner, human.user_agent)
            for owner, own in humans.items()
            if owner and len(own) >= FEWEST_HUMANS
            if not (self._is_cloud(owner) or _RELAY.search(owner))
            for human in own
        }
        return [
            session
            for session in self._log.sessions
            if (self._owner_of(session.visitor.client), session.visitor.user_agent) in usual
            if _is_followed(session)
        ]

    def _is_cloud(self, owner: str) -> bool:
        if self._clouds is None:
            return is_hosting(owner)
        return owner.partition(" ")[0] in self._clouds


def _is_followed(session: ScorerSession) -> bool:
    if not (views := session.views):
        return False
    first = views[0]
    following = (e for e in session.entries if 0 <= e.time - first.time <= FOLLOWING_SECONDS)
    return sum(e.referred for e in following if e is not first) >= FOLLOWING_REQUESTS

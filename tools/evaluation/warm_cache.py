"""The warm-cache test: are people who browse taken for robots once they fetch no assets?"""

from collections.abc import Iterable, Iterator, Set
from zlib import crc32

from footfall.models.columns import together
from footfall.models.request import Requests
from footfall.streams.settings import Settings
from footfall.tools.evaluation.labels import LabelledLog, browses
from footfall.tools.evaluation.outcomes import Outcome, Outcomes
from footfall.tools.evaluation.reading import batches_of, parse
from footfall.tools.evaluation.terms import Visitor, is_asset

# The others keep their assets, or the site would seem to have them on a CDN.
THIRDS = 3


def warm_outcomes(log: LabelledLog, settings: Settings, *, ablates: bool) -> list[Outcome]:
    """Give those of the sessions that browsed, with each third of the humans stripped in turn."""
    found = []
    for third in range(THIRDS):
        chosen = {each for each in log.humans if crc32(" ".join(each).encode()) % THIRDS == third}
        requests = _without_assets(batches_of(parse([log.path], settings), settings), chosen)
        outcomes = Outcomes(requests, settings, ablates=ablates)
        for session in log.sessions:
            if session.visitor in chosen and browses(session):
                # Assets may have bridged a pause, so it may be several sessions now.
                found.append(outcomes.at(session.visitor, session.views[1].time))
    return found


def _without_assets(log: Iterable[Requests], visitors: Set[Visitor]) -> Iterator[Requests]:
    for r in log:
        is_chosen = together(r.client, r.user_agent).map(visitors.__contains__, bool)
        yield r[~(is_chosen & r.path.map(is_asset, bool))]

"""The page that replays a simulation's first run."""

from collections import Counter
from collections.abc import Mapping
from itertools import chain, islice

import numpy as np
from msgspec import Struct

from footfall.models.columns import Floats, Ints
from footfall.models.links.ants import Colony
from footfall.models.links.graph import Site
from footfall.tools.report.page import page

# Only the ants' busiest pages are drawn, since more would be a tangle.
DRAWN_PAGES = 70
# Bounds the file: of a longer run only the start is replayed, and of more ants only some.
MOST_STEPS = 600
MOST_ANTS = 600


class Account(Struct):
    """A simulation in words and figures, which the page and the terminal both show as they are."""

    opening: list[str]
    gain: str | None
    rows: list[list[str]]  # the first is the header
    footnote: str


class Recording:
    """Where the ants were and how the trails grew, in one run."""

    def __init__(self) -> None:
        self.places: list[Ints] = []  # of each ant after each step; -1 where it is not on its way
        self.trails: list[Floats] = []  # the pheromone on each link in each iteration

    def watch(self, colony: Colony) -> None:
        """Record the colony's latest step."""
        self.colony, s = colony, colony.settings
        if colony.step > MOST_STEPS:
            return
        ants = slice(0, colony.ants, -(-colony.ants // MOST_ANTS))
        is_out = colony.is_looking[ants] | (colony.arrivals[ants] == colony.step)
        is_out &= colony.launches[ants] <= colony.step
        self.places.append(np.where(is_out, colony.places[ants], -1))
        if not self.trails or colony.step * s.hop_seconds % s.iteration_seconds == 0:
            self.trails.append(colony.pheromone[0].copy())


def ants_page(
    report: Mapping[str, object],
    account: Account,
    sites: Mapping[str, Site],
    recordings: Mapping[str, Recording],
    demand: Mapping[str, float],
) -> str:
    """Write the page, with the site before and after the change."""
    before, after = sites["before"], sites.get("after", sites["before"])
    changed = [
        (source, to)
        for source, links in before.links.items()
        for to in links.keys() ^ after.links[source].keys()
    ]
    names, depths = list(before.links), after.depths() | before.depths()
    busy = Counter(n for each in recordings.values() for step in each.places for n in step.tolist())
    wanted = [before.home, *chain(*sorted(changed)), *demand]
    ranked = dict.fromkeys([*wanted, *(names[n] for n, _ in busy.most_common() if n >= 0), *depths])
    chosen = set(islice(ranked, DRAWN_PAGES))
    drawn = [name for name in before.depths() | depths if name in chosen]
    numbers = {name: n for n, name in enumerate(drawn)}
    places = np.array([*(numbers.get(name, -1) for name in names), -1])
    settings = recordings["before"].colony.settings
    data = {
        **report,
        "account": account,
        "hop": settings.hop_seconds,
        "iteration": settings.iteration_seconds,
        "page_count": len(names),
        "pages": [
            {"name": name, "depth": depths[name], "target": name in demand} for name in drawn
        ],
        "changed": [[numbers.get(a), numbers.get(b)] for a, b in changed],
        "replays": {name: _replay(each, places) for name, each in recordings.items()},
    }
    return page("ants", "footfall: simulation", data)


def _replay(recording: Recording, places: Ints) -> dict[str, object]:
    sources, ends = places[recording.colony.sources], places[recording.colony.ends]
    drawn = (sources >= 0) & (ends >= 0)
    return {
        "links": np.transpose([sources[drawn], ends[drawn]]).tolist(),
        "trails": [trail[drawn].round(2).tolist() for trail in recording.trails],
        "ants": [places[step].tolist() for step in recording.places],
    }

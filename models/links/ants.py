"""The AntWeb simulation, after Weigang and colleagues.

Ants leave the home page one after another, each looking for its target. At page `i` an ant picks
among the linked pages that it has not seen, in proportion to `tau(i,j)^alpha * eta(j)^beta`, and
with none left it steps back. One that arrives lays pheromone on the links of its route. The ants of
all runs move together, one hop at a time, as rows of arrays.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from footfall.models.columns import Floats, Ints
from footfall.models.errors import FootfallError
from footfall.models.links.graph import Site, Times
from footfall.models.links.settings import AntSettings
from footfall.models.records import Estimate, Gain

Draws = Callable[[int], Floats]  # so many draws from 0 to 1

MOST_BYTES = 1 << 30
# Keeps eta finite for a page that takes no time.
LEAST_SECONDS = 0.01


class Colony:
    """All runs of a simulation. With the same seed, each ant gets the same draws on any site."""

    def __init__(
        self, site: Site, demand: Mapping[str, float], settings: AntSettings, draw: Draws | None
    ) -> None:
        self.settings = s = settings
        self.pages = list(site.links)
        self._draw = draw or np.random.default_rng(s.seed).random
        number = {page: n for n, page in enumerate(self.pages)}
        degrees = [len(links) for links in site.links.values()]
        self.ants = s.seconds // s.launch_seconds  # in each run
        self.steps = s.seconds // s.hop_seconds
        self.step = 0
        count, deepest = s.runs * self.ants, min(self.steps, len(number))
        if count * (len(number) + 4 * deepest + 100) + 40 * s.runs * sum(degrees) > MOST_BYTES:
            raise FootfallError(
                f"{count:,} ants on {len(number):,} pages need over {MOST_BYTES >> 30} GB; "
                "lower ants.runs or ants.seconds"
            )

        # Links, in the order of their pages: those of page n are first[n] to first[n + 1].
        self._first = np.cumsum([0, *degrees])
        self.sources = np.repeat(np.arange(len(number)), degrees)
        self.ends = np.array([number[to] for links in site.links.values() for to in links], int)
        shares = [s.pheromone or share for links in site.links.values() for share in links.values()]
        self.pheromone = np.tile(np.array(shares, float), (s.runs, 1))
        self.deposits = np.zeros_like(self.pheromone)
        self._loads, self._readings = np.array([site.times.get(p, Times()) for p in number]).T
        self._appeal = np.maximum(self._loads + self._readings, LEAST_SECONDS)[self.ends] ** -s.beta
        self._weigh()

        # Ants, run after run.
        self._runs = np.repeat(np.arange(s.runs), self.ants)
        launches = -(-np.arange(1, self.ants + 1) * s.launch_seconds // s.hop_seconds)
        self.launches = np.tile(launches, s.runs)
        bounds = np.cumsum(list(demand.values()))
        wanted = np.searchsorted(bounds[:-1], self._draw(count) * bounds[-1], "right")
        self.targets = np.array([number[page] for page in demand])[wanted]
        self.places = np.full(count, number[site.home])
        self.arrivals = np.zeros(count, int)  # the step, or 0
        self.seconds = self._loads[self.places] + self._readings[self.places]
        self.is_looking = np.ones(count, bool)
        self._seen = np.zeros((count, len(number)), bool)
        self._seen[:, number[site.home]] = True
        self._routes = np.zeros((count, deepest), np.int32)
        self._depths = np.zeros(count, int)

    def hop(self) -> None:
        self.step += 1
        ants = np.flatnonzero(self.is_looking & (self.launches < self.step))
        draws, redraws = (self._draw(len(self.places))[ants] for _ in range(2))
        links = self._pick(ants, draws, redraws)
        self._step_back(ants[links < 0])
        self._follow(ants[links >= 0], links[links >= 0])
        if self.step * self.settings.hop_seconds % self.settings.iteration_seconds == 0:
            self.pheromone = (1 - self.settings.rho) * self.pheromone + self.deposits
            self.deposits = np.zeros_like(self.pheromone)
            self._weigh()

    def _weigh(self) -> None:
        weights = self.pheromone**self.settings.alpha * self._appeal
        pages = np.arange(len(weights))[:, None] * len(self.pages) + self.sources
        self.chances = _normalised(weights.ravel(), pages.ravel()).reshape(weights.shape)
        self._bounds = np.concatenate([[0], np.cumsum(self.chances)])

    def _pick(self, ants: Ints, draws: Floats, redraws: Floats) -> Ints:
        """Pick a link for each ant, or -1. Most take the first that they draw, which is cheap."""
        here, links = self.places[ants], np.full(len(ants), -1)
        first, after = self._first[here], self._first[here + 1]
        able = np.flatnonzero(first < after)
        shift = self._runs[ants[able]] * len(self.ends)
        drawn = _drawn(self._bounds, shift + first[able], shift + after[able], draws[able])
        links[able] = drawn - shift
        again = able[self._seen[ants[able], self.ends[links[able]]]]
        links[again] = self._pick_unseen(ants[again], first[again], after[again], redraws[again])
        return links

    def _pick_unseen(self, ants: Ints, first: Ints, after: Ints, draws: Floats) -> Ints:
        degrees = after - first
        owners = np.repeat(np.arange(len(ants)), degrees)
        links = np.arange(len(owners)) + np.repeat(after - np.cumsum(degrees), degrees)
        unseen = ~self._seen[ants[owners], self.ends[links]]
        owners, links = owners[unseen], links[unseen]
        chances = _normalised(self.chances[self._runs[ants[owners]], links], owners)
        counts = np.bincount(owners, minlength=len(ants))
        ends, able, picked = np.cumsum(counts), counts > 0, np.full(len(ants), -1)
        bounds = np.concatenate([[0], np.cumsum(chances)])
        picked[able] = links[_drawn(bounds, (ends - counts)[able], ends[able], draws[able])]
        return picked

    def _step_back(self, ants: Ints) -> None:
        self.is_looking[ants[self._depths[ants] == 0]] = False  # it has seen all there is
        ants = ants[self._depths[ants] > 0]
        self._depths[ants] -= 1
        self.places[ants] = self.sources[self._routes[ants, self._depths[ants]]]

    def _follow(self, ants: Ints, links: Ints) -> None:
        places = self.places[ants] = self.ends[links]
        self._routes[ants, self._depths[ants]] = links
        self._depths[ants] += 1
        self._seen[ants, places] = True
        has_arrived = places == self.targets[ants]
        self.seconds[ants] += self._loads[places] + self._readings[places] * ~has_arrived
        ants = ants[has_arrived]
        self.is_looking[ants], self.arrivals[ants] = False, self.step
        depths = self._depths[ants]
        rows, hops = np.nonzero(np.arange(depths.max(initial=0)) < depths[:, None])
        laid = self._runs[ants[rows]], self._routes[ants[rows], hops]
        np.add.at(self.deposits, laid, self.settings.deposit / depths[rows])


def _normalised(weights: Floats, groups: Ints) -> Floats:
    """Turn each group's weights into shares: even ones, where all are zero."""
    weights = np.where(np.bincount(groups, weights)[groups] > 0, weights, 1)
    return np.asarray(weights / np.bincount(groups, weights)[groups])


def _drawn(bounds: Floats, first: Ints, after: Ints, draws: Floats) -> Ints:
    """Turn each draw into an index from `first` up to `after`, by the running sums of chances."""
    return np.clip(np.searchsorted(bounds, bounds[first] + draws, "right") - 1, first, after - 1)


class Result(NamedTuple):
    """The result of a simulation. Each array has a row for each run."""

    times: list[int]  # the end of each iteration, and of the run
    throughput: Floats  # ants arrived over ants launched, by each of those times
    clicks: Floats  # the mean of those that arrived, steps back included; nan if none did
    seconds: Floats  # likewise, to load and read the pages on the way

    @property
    def overall(self) -> Floats:
        """The throughput, averaged over time. In the end the ants learn nearly any site."""
        return np.asarray(self.throughput.mean(1))


def simulate(
    site: Site,
    demand: Mapping[str, float],
    settings: AntSettings,
    watch: Callable[[Colony], None] = lambda _: None,
    draw: Draws | None = None,
) -> Result:
    """Run a simulation to its end. `watch` is called after every hop."""
    s, colony = settings, Colony(site, demand, settings, draw)
    while colony.step < colony.steps:
        colony.hop()
        watch(colony)
    arrivals, launches, seconds = (
        each.reshape(s.runs, -1) for each in (colony.arrivals, colony.launches, colony.seconds)
    )
    arrived = arrivals > 0
    times = [*range(s.iteration_seconds, s.seconds, s.iteration_seconds), s.seconds]
    throughput = [
        (arrived & (arrivals * s.hop_seconds <= time)).sum(1) / max(1, time // s.launch_seconds)
        for time in times
    ]
    counts = np.where(arrived.any(1), arrived.sum(1), np.nan)
    clicks, seconds = ((each * arrived).sum(1) / counts for each in (arrivals - launches, seconds))
    return Result(times, np.transpose(throughput), clicks, seconds)


def estimate(values: Floats) -> Estimate | None:
    """Give the mean and spread over the runs that have a value."""
    if not len(values := values[~np.isnan(values)]):
        return None
    deviation = float(values.std(ddof=1)) if len(values) > 1 else 0.0
    figures = float(values.mean()), deviation, deviation / len(values) ** 0.5
    return Estimate(*(round(figure, 4) for figure in figures))


def gain(before: Result, after: Result) -> Gain:
    """Compare two results run by run, since both had the same draws."""
    return Gain(
        estimate(after.overall - before.overall) or Estimate(0, 0, 0),
        estimate(before.clicks - after.clicks),
        estimate(before.seconds - after.seconds),
    )

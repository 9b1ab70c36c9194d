"""What a simulation comes to, and what a change to the site is worth."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from footfall.models.links.ants import Colony, Floats
from footfall.models.links.graph import Site
from footfall.models.links.settings import AntSettings
from footfall.models.records import Estimate, Gain


class Result(NamedTuple):
    """Each array has a row for each run."""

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
) -> Result:
    colony = Colony(site, demand, settings)
    while not colony.is_over:
        colony.hop()
        watch(colony)
    return result_of(colony)


def result_of(colony: Colony) -> Result:
    s = colony.settings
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
    """Over the runs that have a value."""
    if not len(values := values[~np.isnan(values)]):
        return None
    deviation = float(values.std(ddof=1)) if len(values) > 1 else 0.0
    figures = float(values.mean()), deviation, deviation / len(values) ** 0.5
    return Estimate(*(round(figure, 4) for figure in figures))


def gain(before: Result, after: Result) -> Gain:
    """Run by run, since both had the same draws."""
    return Gain(
        estimate(after.overall - before.overall) or Estimate(0, 0, 0),
        estimate(before.clicks - after.clicks),
        estimate(before.seconds - after.seconds),
    )

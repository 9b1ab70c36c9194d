from itertools import pairwise

import numpy as np
import pytest

from footfall.models.errors import FootfallError
from footfall.models.links.ants import gain, simulate
from footfall.models.links.graph import Site, Times
from footfall.models.links.settings import AntSettings
from footfall.models.links.suggestions import best_links

DRAWS = [0.974, 0.182, 0.917, 0.175, 0.435, 0.778, 0.571, 0.210, 0.791, 0.298, 0.322, 0.655]
PAPER = AntSettings(alpha=0.5, beta=0.5, rho=1, pheromone=1)


def site_of(links, **more):
    pages = [*links, *(to for exits in links.values() for to in exits)]
    return Site("/", {page: links.get(page, {}) for page in pages}, **more)


def tree(depth, width):
    links, level = {}, ["/"]
    for _ in range(depth):
        links |= {page: {f"{page}{n}": 1 / width for n in range(width)} for page in level}
        level = [to for page in level for to in links[page]]
    return site_of(links)


def test_the_worked_example():
    def run(site):
        settings, seen = AntSettings(alpha=1, rho=1, seconds=60, runs=1), []
        result = simulate(site, {"T": 1}, settings, seen.append, lambda _: np.array(DRAWS))
        return seen[-1], result.throughput.tolist()

    links = {"/": {"A": 0.3, "B": 0, "C": 0.7}, "A": {"x": 0, "y": 0}, "C": {"T": 1}}
    before, throughput = run(site_of(links))
    assert throughput == [[8 / 12]]
    assert set(before.arrivals - before.launches) >= {2, 8}
    after, throughput = run(site_of(links).with_link("A", "T"))
    assert throughput == [[10 / 12]]
    assert after.pheromone[0, :3].tolist() == [2, 0, 3]
    assert after.chances[0, :3] == pytest.approx([0.4, 0, 0.6])


def test_shorter_routes_raise_throughput_in_the_papers_order_and_the_gap_narrows():
    site = tree(5, 3)
    sites = site, site.with_link("/120", "/00000"), site.with_link("/2", "/00000")
    curves = [simulate(each, {"/00000": 1}, PAPER).throughput.mean(0) for each in sites]
    for worse, better in pairwise(curves):
        assert (better > worse)[[5, 15, 40]].all()
    gaps = (curves[2] - curves[0])[[5, 15, 40]]
    assert gaps[0] > gaps[1] > gaps[2]


def test_an_ant_picks_by_pheromone_and_time_among_the_pages_it_has_not_seen():
    links = {"/": {"a": 1}, "a": {"/": 0.9, "b": 0.08, "c": 0.02}, "b": {}, "c": {}}
    site = site_of(links, times={"b": Times(1, 35), "c": Times(1, 3)})
    settings = AntSettings(seconds=15, launch_seconds=5, runs=8000)
    arrived = 3 * simulate(site, {"b": 1}, settings).throughput.mean()
    b, c = (0.08 / 36) ** 0.5, (0.02 / 4) ** 0.5
    assert arrived == pytest.approx(b / (b + c), abs=0.02)


def test_targets_are_drawn_by_demand_and_an_ant_that_has_seen_all_gives_up():
    site = site_of({"/": {"a": 1}, "island": {}})
    result = simulate(site, {"a": 3, "island": 1}, AntSettings())
    assert result.throughput[:, -1].mean() == pytest.approx(0.75, abs=0.02)
    assert (set(result.clicks), set(result.seconds)) == ({1}, {12})


def test_the_seed_alone_decides():
    runs = [simulate(tree(3, 3), {"/000": 1}, AntSettings(seed=seed)) for seed in (1, 1, 2)]
    assert gain(runs[0], runs[1]).throughput.deviation == 0
    assert gain(runs[0], runs[2]).throughput.deviation > 0


def test_a_prominent_link_is_worth_more():
    site, settings = tree(3, 6), AntSettings(seconds=300)
    plain, banner = (
        simulate(site.with_link("/", "/000", prominence), {"/000": 1}, settings).overall.mean()
        for prominence in (1, 50)
    )
    assert banner > plain + 0.05


def test_the_best_links_serve_the_most_wanted_first_and_skip_what_adds_nothing():
    site = site_of({"/": {"a": 1}, "rare": {}, "common": {}, "island": {}})
    candidates = [("island", "common"), ("a", "rare"), ("a", "common")]
    found = best_links(site, {"rare": 1, "common": 4}, candidates, AntSettings(seconds=300))
    assert list(found) == [("a", "common"), ("a", "rare")]


def test_too_many_ants_are_refused():
    with pytest.raises(FootfallError, match=r"lower ants\.runs"):
        simulate(tree(2, 2), {"/00": 1}, AntSettings(runs=10**6))

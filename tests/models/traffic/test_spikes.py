from random import Random

import pytest

from footfall.models.traffic.minutes import Load, Minute
from footfall.models.traffic.spikes import AlertSettings, SpikeDetector, opens_incident
from footfall.streams.stages.traffic import crawler_name
from tests.bursts import CRAWLER, DISGUISE

HOUR, DAY = 60, 24 * 60  # in minutes


def alerts(rate_at, minutes):
    spikes, settings = SpikeDetector(), AlertSettings()
    return [
        (alert.state, int(alert.time.timestamp()) // 60)
        for n in range(minutes)
        if (rate := rate_at(n))
        for alert in spikes.add(
            Minute(n * 60, (Load(rate // 2), Load(rate // 2))), settings, crawler_name
        )
    ]


@pytest.mark.parametrize(
    ("hours", "fired"),
    [({3, 27, 51, 75}, [3, 27]), ({3, 51}, [3, 51]), ({3, 5}, [3, 5]), ({0}, [])],
    ids=["a nightly crawl becomes usual", "one night does not", "nor one hour", "too early"],
)
def test_the_level_has_a_daily_rhythm(hours, fired):
    found = alerts(lambda n: 200 if n // HOUR in hours else 10, 4 * DAY)
    assert [minute // HOUR for state, minute in found if state == "firing"] == fired


def test_a_lasting_new_level_is_one_incident_that_ends():
    firing, resolved = alerts(lambda n: 500 if n >= 2 * HOUR else 10, DAY)
    assert firing == ("firing", 2 * HOUR + 2)
    assert 4 * HOUR < resolved[1] < 5 * HOUR


def test_an_outage_of_the_log_does_not_lower_the_level():
    assert not alerts(lambda n: 0 if 2 * HOUR < n < 12 * HOUR else 500, DAY)


def actor(agents=1, networks=1, path="/x", agent=DISGUISE, owner="", size=100, is_suspect=False):
    """Makes requests whose names begin with its path, or end with it if they are agents."""

    def request(pick):
        name = agent if agents == 1 else f"{agent} {pick(agents)}{path}"
        return name, f"{path}-{pick(networks)}", f"{path}/{pick(9999)}", owner, size, is_suspect

    return request


BOT, SCRAPER, SWARM = actor(1, 3, "/bot", CRAWLER), actor(), actor(64, 5000)


def incident(*phases, people=0, seed=0):
    """Give the records and the last state. A phase is its minutes, and each actor's rate."""
    spikes, dice, found = SpikeDetector(), Random(seed), []
    minutes = [{BOT: 2}] * HOUR + [rates for count, rates in phases for _ in range(count)]
    for n, rates in enumerate(minutes):
        requests = [each(dice.randrange) for each, rate in rates.items() for _ in range(rate)]
        dice.shuffle(requests)
        minute = Minute(n * 60, people=people)
        for place, (*_, size, is_suspect) in enumerate(requests):
            (minute.suspects if is_suspect else minute.robots)[place % 2].add(1, size)
        minute.add_names(requests)
        found += spikes.add(minute, AlertSettings(), crawler_name)
    now = spikes.now
    return [*found, *spikes.finish()], now


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("rates", "kind", "name"),
    [
        ({actor(3, 50, agent=CRAWLER): 600, actor(path="/o"): 300}, "crawler", "GPTBot"),
        ({SCRAPER: 600, actor(1, 500, "/o"): 300}, "network", "/x-0"),
        ({actor(500, 1): 600, BOT: 300}, "network", "/x-0"),
        ({actor(1, 5000): 600, BOT: 300}, "agent", DISGUISE),
        ({actor(1, 8): 600, BOT: 200}, "agent", DISGUISE),
        ({actor(64, 5000, owner="AS1"): 600, BOT: 300}, "owner", "AS1"),
        ({SWARM: 600, actor(1, 1, "/o", CRAWLER, "AS2"): 100}, "swarm", "swarm"),
        ({SWARM: 600, actor(path="/o"): 200}, "swarm", "swarm"),
        ({actor(size=10**8): 6, BOT: 40}, "network", "/x-0"),
    ],
)
def test_the_leader_is_one_actor_with_its_own_names(rates, kind, name, seed):
    (firing, resolved), now = incident((30, rates), seed=seed)
    rate = next(iter(rates.values()))
    for alert, minutes in (firing, 2), (now, 2), (resolved, 30):
        leader, top = alert.leader, alert.top
        assert (leader.kind, leader.name) == (kind, name)
        assert leader.requests == pytest.approx(rate * minutes, rel=0.25)
        assert all(each.name.startswith("/x") for each in leader.networks + leader.paths)
        assert leader.paths[0].requests < 10
        for names in "agents", "networks", "paths", "owners":
            first, own = getattr(top, names)[:1], getattr(leader, names)[:1]
            assert [each.name for each in first] == [each.name for each in own]


def test_suspects_who_are_as_many_as_people_do_not_lead():
    rates = {actor(1, 5000, is_suspect=True): 600, BOT: 200}
    assert incident((5, rates), people=600)[1].leader.name == "GPTBot"
    assert incident((5, rates))[1].leader.name == DISGUISE


@pytest.mark.parametrize(
    ("old", "new"),
    [(BOT, SCRAPER), (SCRAPER, BOT), (SCRAPER, SWARM), (SWARM, SCRAPER), (actor(1, 500), SCRAPER)],
)
def test_an_actor_four_times_larger_takes_over(old, new):
    (first, second, resolved), now = incident((30, {old: 100}), (9, {old: 100, new: 400}))
    assert [each.id for each in (first, second, now, resolved)] == [
        "robot_spike-3600-firing",
        "robot_spike-3600-firing-5520",
        "robot_spike-3600-firing-5520",
        "robot_spike-3600-resolved",
    ]
    assert list(map(opens_incident, (first, second, resolved))) == [True, False, False]
    assert first.leader.name != second.leader.name == now.leader.name
    assert (first.value, second.value, now.value) == (100, 500, 500)


@pytest.mark.parametrize(
    "phases",
    [
        [(3, {BOT: 300, SCRAPER: 250}), (3, {BOT: 250, SCRAPER: 300})] * 9,
        [(5, {BOT: 100}), (1, {BOT: 100, SCRAPER: 2000}), (5, {BOT: 100})],
        [(5, {BOT: 100}), (5, {BOT: 900})],
        *([(60, {actor(n, m): 300})] for n, m in [(1, 2), (1, 3), (1, 4), (3, 500), (4, 4)]),
    ],
)
def test_no_clear_takeover_is_no_record(phases):
    assert [each.state for each in incident(*phases)[0]] == ["firing", "resolved"]


def test_actors_that_take_turns_do_not_flood():
    assert len(incident(*[(3, {BOT: 200}), (3, {SCRAPER: 200})] * 15)[0]) <= 4

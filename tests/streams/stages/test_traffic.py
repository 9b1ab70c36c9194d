import json

import pytest

from footfall.streams.stages import traffic
from tests.bursts import CRAWLER, DISGUISE, HOUR, crawler, images, on_a_site, people, scraper, swarm
from tests.harness import MIDNIGHT, Bench, footfall, line, records, seconds, write_log

START = 4007


def states(bench):
    return [alert["state"] for alert in bench.out["alerts"]]


def meanings(bench):
    return {key: sign.meaning for key, sign in bench.pipeline.traffic.labels.items()}


@pytest.mark.parametrize(
    ("burst", "agent"), [(crawler, CRAWLER), (scraper, DISGUISE), (swarm, DISGUISE)]
)
def test_a_burst_fires_once_within_three_minutes_and_resolves(burst, agent):
    firing, resolved = Bench().feed(*on_a_site(burst(START))).out["alerts"]
    assert (firing["state"], resolved["state"]) == ("firing", "resolved")
    assert START < seconds(firing["time"]) <= START + 180
    assert firing["value"] == pytest.approx(100, rel=0.2)
    assert firing["baseline"] == pytest.approx(2, abs=1)
    assert firing["top"]["agents"][0]["name"] == agent
    assert resolved["start"] == firing["start"]


@pytest.mark.parametrize(
    "burst",
    [
        crawler(START, 60, 2000),
        crawler(START, rate=40),
        people(START, rate=300),
        people(START, rate=100) + swarm(START, rate=100),
        images(START, rate=300),
    ],
    ids=["short", "below the floor", "a rush", "a rush with warm caches", "a newsletter"],
)
@pytest.mark.slow
def test_these_are_no_spikes(burst):
    assert not states(Bench().feed(*on_a_site(burst)).flush())


def test_late_lines_are_no_spike():
    assert not states(Bench().feed(*on_a_site(), *crawler(START)).flush())


def test_few_requests_for_many_bytes_are_a_spike():
    heavy = [text.replace(" 200 100 ", " 200 50000000 ") for text in crawler(START, rate=4)]
    assert Bench().feed(*on_a_site(heavy)).out["alerts"][0]["unit"] == "bytes"


def test_a_crawler_that_pauses_is_one_incident():
    bench = Bench().feed(*on_a_site(crawler(START), crawler(START + 1200)))
    assert states(bench) == ["firing", "resolved"]


@pytest.mark.parametrize("end", [lambda p: p.flush(), lambda p: p.tick(HOUR)])
def test_a_flush_or_a_quiet_source_resolves(end):
    bench = Bench().feed(*on_a_site(crawler(2 * HOUR - 600)))
    assert len(bench.pipeline.traffic.firing) == 1
    end(bench.pipeline)
    assert states(bench) == ["firing", "resolved"]
    assert not bench.pipeline.traffic.firing


def test_a_firing_alert_follows_its_culprit_and_rate(tmp_path):
    lines = on_a_site(crawler(2 * HOUR - 900, 900), scraper(2 * HOUR - 400, 400, 400))
    bench = Bench().feed(*lines).restart()
    first, second = bench.out["alerts"]
    assert (first["leader"]["name"], second["leader"]["name"]) == ("GPTBot", "192.0.2.0/24")
    [now] = bench.pipeline.traffic.firing
    assert (now.id, now.top.agents[0].name) == (second["id"], DISGUISE)
    assert now.value == pytest.approx(500, rel=0.05)
    assert now.time.timestamp() - MIDNIGHT > seconds(second["time"])
    log = write_log(tmp_path / "access.log", lines)
    assert json.loads(footfall("run", log, "--out", tmp_path, "--json").stdout)["alerts"] == 1
    assert len(records(tmp_path, "alerts")) == 3


def test_batches_and_restarts_change_nothing():
    lines = on_a_site(swarm(START), images(START), crawler(START + 300, 300, 400))
    whole, parts = Bench().feed(*lines), Bench()
    for start in range(0, len(lines), 293):
        parts.feed(*lines[start : start + 293]).restart()
    assert parts.pipeline.traffic.alerts == whole.pipeline.traffic.alerts != []
    assert parts.pipeline.traffic.labels == whole.pipeline.traffic.labels != {}


@pytest.mark.parametrize(
    ("burst", "expected"),
    [
        (swarm(START, rate=3), {("agent", DISGUISE): "campaign", ("folder", "/c/"): "campaign"}),
        (swarm(START, rate=1), {}),
        (scraper(START), {}),
        (
            [line(START + n, "/", f"203.0.113.{n}", f"{DISGUISE}.{n}") for n in range(30)],
            {("network", "203.0.113.0/24"): "campaign"},
        ),
        (images(START), {("agent", "Mozilla/5.0"): "mail_proxy"}),
        (images(START, different=1000), {}),
        (images(START, agent=DISGUISE) + people(START, agent=DISGUISE), {}),
    ],
    ids=["swarm", "too few", "one address", "network", "newsletter", "harvest", "shared agent"],
)
def test_signs(burst, expected):
    assert meanings(Bench().feed(*on_a_site(burst))) == expected


@pytest.mark.parametrize(
    "later", [people(2 * HOUR, rate=10, agent=DISGUISE), people(2 * HOUR, 27 * HOUR, 1)[::30]]
)
def test_a_campaign_lapses_when_people_share_its_agent_or_it_ends(later):
    bench = Bench().feed(*on_a_site(swarm(START, rate=3)))
    assert ("agent", DISGUISE) in meanings(bench)
    assert ("agent", DISGUISE) not in meanings(bench.feed(*later))


def test_a_mail_proxy_is_never_a_campaign():
    bench = Bench().feed(*on_a_site(images(600, rate=5, agent=DISGUISE), swarm(START)))
    assert meanings(bench)["agent", DISGUISE] == "mail_proxy"


def test_labels_are_bounded(monkeypatch):
    monkeypatch.setattr(traffic, "MOST_LABELS", 1)
    assert len(meanings(Bench().feed(*on_a_site(swarm(START))))) == 1


def test_a_run_writes_and_counts_its_alerts(tmp_path):
    log = write_log(tmp_path / "access.log", on_a_site(crawler(START)))
    assert json.loads(footfall("run", log, "--out", tmp_path, "--json").stdout)["alerts"] == 1
    assert len(records(tmp_path, "alerts")) == 2

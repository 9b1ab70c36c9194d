"""Which scopes begin, how narrow they are, and when they end."""

import pytest

from footfall.models.defence.defence import Defence
from footfall.models.defence.scopes import Newcomer
from footfall.models.defence.settings import ChallengeSettings
from footfall.models.defence.swarms import Window
from footfall.streams.stages.base import Stream
from tests import bursts, hostile
from tests.harness import BROWSER, SECRET, Bench, line, time_of
from tests.swarms import AGENTS, Swarm, site_lines, start
from tests.visits import GOOGLEBOT

NEW = "198.51.100.200"
ONE = AGENTS["one"]


def on_the_site(*settings):
    return Bench(SECRET, *settings).feed(*site_lines(-3600, 0))


def conditions(bench):
    return [scope.conditions for scope in bench.view().blocklist().scopes]


def share_met(bench, swarm):
    blocklist, members = bench.view().blocklist(), [swarm.member() for _ in range(200)]
    return sum(bool(blocklist.challenge(*who, path)) for path, *who in members) / 200


def in_order(*lines):
    return sorted(lines, key=time_of)


def test_a_scope_is_as_narrow_as_its_swarm_and_takes_the_place_of_wider_ones():
    bench = on_the_site().feed(*Swarm(ONE).lines(0, 60))
    assert conditions(bench) == [{"agent": tuple(ONE), "folder": ("/archive/",)}]


def test_it_names_many_agents_only_once_it_has_seen_them_all():
    swarm = Swarm(AGENTS["64"])
    bench = on_the_site().feed(*swarm.lines(0, 60))
    assert conditions(bench) == [{"folder": ("/archive/",), "claim": ("browser",)}]
    [later] = conditions(bench.feed(*swarm.lines(60, 900, 429)))
    assert set(later["agent"]) == set(AGENTS["64"])


def test_it_widens_when_the_swarm_moves():
    bench, moved = on_the_site().feed(*Swarm(ONE).lines(0, 300)), Swarm(AGENTS["64"], ["/new/"])
    assert share_met(bench, moved) < 0.1
    assert share_met(bench.feed(*moved.lines(300, 330)), moved) == 1


def test_it_narrows_again_after_another_burst_has_widened_it():
    swarm, burst = Swarm(ONE), Swarm(AGENTS["64"], [f"/{n}/" for n in range(50)])
    bench = on_the_site().feed(*in_order(*swarm.lines(0, 130), *burst.lines(100, 115)))
    assert conditions(bench) == [{"claim": ("browser",), "depth": ("deep",)}]
    assert conditions(bench.feed(*swarm.lines(130, 300, 429)))[0]["folder"] == ("/archive/",)


def test_a_swarm_that_walks_through_the_folders_is_held():
    bench = on_the_site()
    for step in range(30):
        swarm = Swarm(AGENTS["64"], [f"/{step}/"])
        assert step < 4 or share_met(bench, swarm) == 1
        bench.feed(*swarm.lines(15 * step, 15 * step + 15, 429 if step >= 4 else 200))


def test_refusals_keep_it_on_across_a_restart_and_it_ends_after_them():
    swarm = Swarm(AGENTS["the readers' three"])
    bench = on_the_site().feed(*swarm.lines(0, 60)).restart().feed(*swarm.lines(60, 1500, 429))
    assert share_met(bench, swarm) == 1
    assert conditions(bench.feed(*site_lines(1500, 2100))) == []
    assert [text.split()[3] for text in bench.streams[Stream.SCOPES] if "swarm" in text] == [
        "begins:",
        "ends:",
    ]


def test_it_ends_on_a_quiet_log():
    bench = on_the_site().feed(*Swarm(ONE).lines(0, 60))
    bench.pipeline.tick(240)
    assert conditions(bench)
    bench.pipeline.tick(480)
    assert not conditions(bench)
    assert "ends: swarm" in bench.streams[Stream.SCOPES][-1]


def test_where_a_batch_ends_changes_no_scope():
    lines = Swarm(AGENTS["64"]).lines(0, 200)
    whole, cut = on_the_site().feed(*lines), on_the_site()
    for first in range(0, len(lines), 23):
        cut.feed(*lines[first : first + 23])
    assert cut.view().scopes() == whole.view().scopes() != []


@pytest.mark.parametrize(
    "lines",
    [
        pytest.param(bursts.people(start(), 120, 300), id="a rush of people"),
        pytest.param(
            in_order(*bursts.people(start(), 120, 300), *bursts.swarm(start(), 120, 150)),
            id="some of them with warm caches",
        ),
        pytest.param(Swarm(AGENTS["64"], [f"/{n}/" for n in range(50)]).lines(0, 12), id="a burst"),
        pytest.param(Swarm([GOOGLEBOT]).lines(0, 300), id="a search engine"),
        pytest.param(Swarm(["pip/25.0"]).lines(0, 100), id="a program that many use"),
    ],
)
def test_what_is_no_swarm(lines):
    bench = on_the_site().feed(*lines, *site_lines(300, 330))
    assert not [scope for scope in bench.view().scopes() if scope.cause != "campaign"]


def test_readers_who_meet_the_sites_own_limit_are_no_swarm():
    readers = [f"198.51.{n}.7" for n in range(60)]
    lines = [text for client in readers for text in hostile.reader(start(), client, "/", "/a")]
    lines += [
        line(start() + t, "/a/b", each, status=429)
        for t in range(20, 200, 5)
        for each in readers[t // 5 % 4 :: 4]
    ]
    assert not on_the_site().feed(*in_order(*lines)).view().scopes()


@pytest.mark.parametrize("lags", [(0, 0, 0, 60), (0, 60, 60, 60), (0, 0, 0, 900)])
def test_partitions_that_lag_hide_no_swarm(lags):
    defence, members = Defence(), [Newcomer(BROWSER, f"192.0.{n}.0/24", "/a/") for n in range(4)]
    for time in range(1000, 1120, 5):
        for lag in lags:
            defence.add(Window(time - lag, 0, 4, members), ChallengeSettings())
    assert [scope.cause for scope in defence.scopes.values()] == ["swarm"]


def test_a_slow_campaign_has_a_scope_while_its_members_come():
    def members(first, count, status=200):
        return [line(start() + first + 20 * n, *swarm.member(), status) for n in range(count)]

    swarm = Swarm(ONE, [f"/{n}/" for n in range(999)])
    bench = on_the_site().feed(*members(0, 30))
    assert conditions(bench) == [{"agent": tuple(ONE)}]
    assert conditions(bench.feed(*members(600, 80, 429))) == [{"agent": tuple(ONE)}]
    assert conditions(bench.feed(*site_lines(2200, 3500))) == []


def test_a_campaign_in_one_network_has_that_for_its_scope():
    lines = [line(start() + 9 * n, f"/{n}/", f"203.0.7.{n}", AGENTS["64"][n]) for n in range(40)]
    blocklist = on_the_site().feed(*lines).view().blocklist()
    assert blocklist.challenge("203.0.7.250", BROWSER, "/")
    assert not blocklist.challenge("203.0.8.250", BROWSER, "/")
    assert not blocklist.challenge("203.0.7.250", "pip/25.0", "/")
    assert not blocklist.find("203.0.7.250", BROWSER)


@pytest.mark.parametrize(("policy", "is_met"), [("{}", True), ('{GPTBot="allow"}', False)])
def test_a_spikes_leader_is_challenged_unless_the_policy_allows_it(policy, is_met):
    lines = bursts.on_a_site(bursts.crawler(2 * 3600 - 600))
    blocklist = Bench(SECRET, f"export.actors={policy}").feed(*lines).view().blocklist()
    assert bool(blocklist.challenge("192.0.2.99", bursts.CRAWLER, "/c/x")) == is_met
    assert not blocklist.challenge(NEW, BROWSER, "/c/x")


def test_a_reader_from_before_is_no_newcomer():
    bench = Bench(SECRET).feed(
        *in_order(
            *site_lines(-3600, 0), *hostile.reader(start() - 99, NEW, "/", "/a", agent=ONE[0])
        )
    )
    blocklist = bench.feed(*Swarm(ONE).lines(0, 60)).view().blocklist()
    met = [
        bool(blocklist.challenge(client, ONE[0], "/archive/1")) for client in (NEW, "192.0.2.201")
    ]
    assert met == [False, True]


@pytest.mark.parametrize(
    ("settings", "said"), [([], None), ([SECRET, "challenge.dry_run=true"], "(dry run) begins")]
)
def test_without_a_secret_or_in_a_dry_run_nobody_is_challenged(settings, said):
    bench = Bench(*settings).feed(*site_lines(-3600, 0), *Swarm(ONE).lines(0, 60))
    assert bench.view().scopes()
    assert not conditions(bench)
    assert said in bench.streams[Stream.SCOPES][-1] if said else not bench.streams[Stream.SCOPES]


def challenged(*after, settings=(SECRET,)):
    """The verdicts and examples of a visitor that is challenged at 100 s, and then does this."""
    lines = *hostile.reader(0, "198.51.100.1", "/", "/a"), line(100, "/a", NEW, status=429), *after
    bench = Bench(*settings).feed(*lines).flush()
    examples = [each for each in bench.streams[Stream.EXAMPLES] if each.client == NEW]
    return [each for each in bench.out["verdicts"] if each["client"] == NEW], examples


PASS = line(101, "/_footfall/pass?/a", NEW, status=303).replace("GET", "POST")


def test_failing_is_evidence_but_never_enough_to_block():
    verdicts, examples = challenged()
    assert [(v["verdict"], v["certainty"]) for v in verdicts] == [
        ("robot", "provisional"),
        ("robot", "likely"),
    ]
    assert not examples
    assert [each["verdict"] for each in challenged(settings=())[0]] == ["undecided"]


def test_passing_is_evidence_but_no_label():
    assert challenged(PASS, line(101, "/a", NEW))[0][-1]["verdict"] == "undecided"
    verdicts, examples = challenged(PASS, *hostile.reader(101, NEW, "/a", "/b"))
    assert (verdicts[-1]["verdict"], examples) == ("human", [])


def test_a_robot_that_passes_is_judged_by_its_conduct():
    verdicts, _ = challenged(PASS, *(line(101 + n, f"/{n}", NEW) for n in range(40)))
    assert (verdicts[-1]["verdict"], verdicts[-1]["certainty"]) == ("robot", "sure")

import random
from contextlib import suppress
from itertools import groupby, repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.models.sessions.visitor import MOST_PAGES
from footfall.streams.stages.intake import Lines
from tests.bursts import swarm
from tests.harness import Bench, line, seconds, time_of
from tests.hostile import reader

HOUR = 3600
OTHER = "198.51.100.9"


def visit(*times):
    return [line(time, f"/{time}") for time in times]


def test_thirty_minutes_of_silence_end_a_session():
    assert Bench().feed(*visit(0, 1799, 3599)).flush().spans() == [(0, 1799, 2), (3599, 3599, 1)]


def test_a_request_a_day_after_the_start_opens_a_new_session():
    bench = Bench().feed(*visit(*range(0, 25 * HOUR, 1200))).flush()
    assert bench.spans() == [(0, 24 * HOUR - 1200, 72), (24 * HOUR, 24 * HOUR + 2400, 3)]


def test_tumbling_windows_follow_the_clock():
    bench = Bench("sessions.mode=tumbling").feed(*visit(1700, 1801, 1799, 3599, 3600)).flush()
    assert bench.spans() == [(1700, 1799, 2), (1801, 3599, 2), (3600, 3600, 1)]


def test_a_visitor_is_a_client_and_a_user_agent_and_a_dash_is_nobody():
    lines = line(0), line(1, agent="Other/1.0"), line(2, client=OTHER), line(3, client="-"), line(4)
    assert sorted(Bench().feed(*lines).flush().spans()) == [(0, 4, 2), (1, 1, 1), (2, 2, 1)]


def test_a_session_closes_when_the_clock_less_the_lateness_passes_its_timeout():
    bench = Bench().feed(line(0), line(1919, client=OTHER))
    assert bench.spans() == []
    assert bench.feed(line(1920, client=OTHER)).spans() == [(0, 0, 1)]


def test_a_late_line_joins_two_sessions_and_the_older_id_stays():
    [alone] = Bench().feed(line(0)).flush().sessions
    [joined] = Bench().feed(*visit(0, 1830, 1790)).flush().sessions
    assert (joined["id"], joined["pages"]) == (alone["id"], ["/0", "/1790", "/1830"])


def test_within_a_second_the_referer_orders_the_pages():
    lines = line(0, "/b", referer="https://example.org/first"), line(0, "/first")
    for order in lines, lines[::-1]:
        assert Bench().feed(*order).flush().sessions[0]["pages"] == ["/first", "/b"]


def brute_force(hits, mode):
    for client, group in groupby(sorted(hits), lambda hit: hit[0]):
        sessions = []
        for _, time in group:
            last = sessions[-1] if sessions else None
            if last and (
                time - last[-1] < 1800 if mode == "idle" else time // 1800 == last[0] // 1800
            ):
                last.append(time)
            else:
                sessions.append([time])
        yield from ((client, [f"/{time}" for time in times]) for times in sessions)


@pytest.mark.parametrize("mode", ["idle", "tumbling"])
@given(
    st.lists(
        st.tuples(
            st.sampled_from([0, 1, 50, 100, 1700, 1799, 1800]), st.integers(0, 120), st.booleans()
        ),
        max_size=25,
    )
)
def test_lines_out_of_order_give_the_sessions_of_a_sorted_log(mode, steps):
    now, arrivals = 0, []
    for gap, delay, other in steps:
        now += gap
        arrivals.append((now + delay, OTHER if other else "192.0.2.1", now))
    bench = Bench(f"sessions.mode={mode}")
    for _, client, time in sorted(arrivals):
        bench.feed(line(time, f"/{time}", client)).restart()
    found = sorted((s["client"], s["pages"]) for s in bench.flush().sessions)
    assert found == sorted(brute_force([hit[1:] for hit in arrivals], mode))
    assert len({s["id"] for s in bench.sessions}) == len(found)


@pytest.mark.slow
def test_shuffled_traffic_gives_the_same_sessions_and_nearly_the_same_verdicts(traffic):
    dice, ordered = random.Random(1), traffic[: len(traffic) // 3]
    shuffled = sorted(ordered, key=lambda text: time_of(text) + dice.uniform(0, 120))

    def sessions(lines):
        found = Bench().feed(*lines).flush().sessions
        return {str(s | {"id": "", "verdict": ""}): s["verdict"] for s in found}

    found, expected = sessions(shuffled), sessions(ordered)
    assert found.keys() == expected.keys()
    # Counts follow the order of arrival, so assets that overtake their page vouch for less.
    changes = [{found[key], expected[key]} for key in found if found[key] != expected[key]]
    assert len(changes) < 0.02 * len(found)
    assert {"human", "robot"} not in changes


def test_an_endless_session_stops_growing():
    bench = Bench()

    def state_size(first):
        bench.feed(*(line(n // 4, f"/{n:06}") for n in range(first, first + 6000))).restart()
        return sum(len(value or b"") for value in bench.saved.values())

    early = state_size(0)
    assert [state_size(first) for first in (6000, 12000)][-1] < early * 1.1
    [session] = bench.flush().sessions
    assert (session["requests"], session["pages_cut"]) == (18000, True)
    assert session["pages"] == [f"/{n:06}" for n in range(MOST_PAGES)]


def test_a_quiet_source_closes_sessions_and_makes_no_line_late():
    bench = Bench().feed(line(0))
    bench.pipeline.tick(2 * HOUR)
    assert bench.spans() == [(0, 0, 1)]
    bench.feed(*visit(0, 700, 600, 2000)).flush()
    assert bench.spans() == [(0, 0, 1), (0, 2000, 4)]
    assert bench.pipeline.visitors.progress.late == 0
    assert len({s["id"] for s in bench.sessions}) == 2


def test_an_hour_of_old_lines_among_new_ones_still_makes_whole_sessions():
    bench = Bench().feed(*visit(2 * HOUR, 2 * HOUR + 1))
    for n in range(10):
        bench.feed(line(HOUR + n * 60), line(2 * HOUR + 60 + n * 60))
    assert sorted(bench.flush().spans()) == [(HOUR, HOUR + 540, 10), (2 * HOUR, 2 * HOUR + 600, 12)]
    assert bench.pipeline.visitors.progress.late == 10


def test_a_declared_robot_is_told_early_and_once_more_at_the_close():
    bench = Bench().feed(*(line(n, agent="Googlebot/2.1") for n in range(20))).flush()
    told = [(v["verdict"], v["requests"], v["final"]) for v in bench.out["verdicts"]]
    assert told == [("robot", 1, False), ("robot", 20, True)]


def test_a_log_without_agents_makes_no_robots():
    bench = Bench().feed(*(line(n, f"/{n}", agent=None) for n in range(50))).flush()
    assert [s["verdict"] for s in bench.sessions] == ["undecided"]


def test_a_prediction_waits_for_nothing_and_robots_get_none():
    bench = Bench("rules.min_visitors=1").feed(line(0, "/a", agent=None), line(9, "/b", agent=None))
    bench.feed(line(HOUR, "/a", OTHER), line(HOUR, "/a", agent="Googlebot/2.1"))
    [prediction] = bench.out["predictions"]
    assert (prediction["client"], seconds(prediction["time"])) == (OTHER, HOUR)
    assert [entry["pages"] for entry in prediction["next"]] == [["/b"]]
    assert prediction["session"] in {s["id"] for s in bench.flush().sessions}


def test_a_cap_forgets_those_who_left_first_and_nobody_who_is_here():
    clients = [f"10.0.{n}.1" for n in range(60)]
    bench = Bench("sessions.most_visitors=20").feed(line(0, client="192.0.2.1"))
    for n, client in enumerate(clients):
        bench.feed(line(HOUR + n * 600, client=client), line(HOUR + n * 600, client="192.0.2.1"))
    evicted = bench.restart().store.evicted
    assert min(evicted[table] for table in ("visitors", "addresses", "networks")) > 30
    assert len(list(bench.saved.scan(b"visitors.v2/"))) <= 25
    assert [s["requests"] for s in bench.flush().sessions if s["client"] == "192.0.2.1"] == [1, 60]


def test_a_restart_at_any_pause_of_a_long_move_changes_nothing(monkeypatch):
    monkeypatch.setattr("footfall.streams.stages.sessions.PART_CLOSES", 7)
    monkeypatch.setattr("footfall.streams.stages.visitors.PART_REQUESTS", 11)
    crowd = [line(n * 9, client=f"10.0.{n}.1") for n in range(100)]
    lines = [*crowd, *(line(2 * HOUR + n * 50, f"/{n}") for n in range(9))]
    bench, pauses = Bench(), []

    def crash():
        pauses.append(len(bench.sessions))
        raise InterruptedError

    bench.pause = crash
    with pytest.raises(InterruptedError):
        bench.restart().feed(*lines)
    while not bench.sessions[100:]:
        with suppress(InterruptedError):
            bench.restart().flush()
    assert len(pauses) > 5
    assert bench.out == Bench().feed(*lines).flush().out


def test_a_guessed_step_is_not_taken_again_when_its_leap_is_confirmed():
    dice, now, lines = random.Random(2), 0, []
    for n in range(60):
        now += dice.choice([3, 20, 45, 200])
        lines += reader(now, f"192.0.{n}.1", "/", f"/{dice.randrange(4)}")
    lines.sort(key=time_of)
    piecemeal = Bench()
    for start in range(0, len(lines), 9):
        piecemeal.feed(*lines[start : start + 9])
    assert piecemeal.flush().out == Bench().feed(*lines).flush().out


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.long) for n in (1, 2))])
def test_where_batches_and_parts_end_changes_nothing(traffic, monkeypatch, seed):
    """With a campaign, lines out of order and late lines."""
    dice = random.Random(seed)
    lines = traffic[:1500] + swarm(time_of(traffic[700]), seconds=240, rate=60)
    delays = [0] * 20 + [5, 100, 2000]
    lines.sort(key=lambda text: time_of(text) + dice.choice(delays))

    def outputs(sizes):
        bench, start = Bench(), 0
        while start < len(lines):
            bench.pipeline.read([Lines("log", 1, lines[start : (start := start + next(sizes))])])
            bench.restart()
        return bench.flush().out

    whole = outputs(repeat(len(lines)))
    assert any(each["actor"] and "campaign" in each["actor"] for each in whole["verdicts"])
    monkeypatch.setattr("footfall.streams.stages.sessions.PART_CLOSES", 20)
    assert outputs(iter(lambda: dice.choice([1, 7, 150]), 0)) == whole


def test_pages_that_visitors_land_on_from_other_sites_are_no_fragments():
    arrivals = (
        line(60 * n, "/post", f"192.0.{n}.1", referer="http://a.example/") for n in range(20)
    )
    assert [each["pages"] for each in Bench().feed(*arrivals).flush().sessions] == [["/post"]] * 20


@pytest.mark.parametrize(("days", "most"), [(40, 1000), (1, 2)])
def test_late_lines_of_a_forgotten_visitor_repeat_no_id(days, most):
    others = [line(days * 24 * HOUR + 700 * n, client=f"10.0.{n}.1") for n in range(200)]
    bench = Bench(f"sessions.most_visitors={most}").feed(*visit(0, 1), *others, line(0)).flush()
    assert len({each["id"] for each in bench.sessions}) == len(bench.sessions) == 202

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from threading import Event

import pytest
from msgspec import msgpack
from msgspec.structs import replace

from footfall.models.errors import FootfallError
from footfall.models.records import Alert, Culprit, Leader, SessionRecord, Top, utc
from footfall.models.request import LARGEST_SUM
from footfall.models.robots.verdict import Verdict
from footfall.models.sessions.closed import Clicks, Prefetches
from footfall.models.time import DAY, END_OF_TIME
from footfall.streams.archive import summaries, writer
from footfall.streams.archive.groups import costliest
from footfall.streams.archive.manifest import manifest_in
from footfall.streams.archive.reader import ArchiveReader
from footfall.streams.archive.rows import AlertRow, CarriedCost, Merge, OutcomeRow, SessionPages
from footfall.streams.archive.selection import Selection
from footfall.streams.archive.statistics import outcomes, span, spikes
from footfall.streams.state.directory import open_state
from footfall.streams.state.store import Store
from tests.cluster import PATIENCE
from tests.harness import MIDNIGHT
from tests.streams.archive.traffic import (
    Run,
    counted,
    expected,
    requests,
    resolved,
    selecting,
    steps,
)

ROBOT = Verdict(
    "s", client="192.0.2.1", time=MIDNIGHT, final=True, verdict="robot", kind="other", requests=1
)
LASTING = "class", "hour", "kind", "actor"


@pytest.fixture
def spilling(monkeypatch):
    """Every third commit or so writes files."""
    monkeypatch.setattr(writer, "TAIL_COMMITS", 2)


@pytest.fixture(params=[1 << 20, 1], ids=["tail", "files"])
def run(request, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "TAIL_BYTES", request.param)
    return Run(tmp_path / "it's [a=*]")


def fed(run, given):
    rows = []
    for now, more in given:
        run.commit(more, now)
        rows += more
    return rows


def lasting(sums):
    return {key: value for key, value in sums.items() if key[0] in LASTING}


def listed(run):
    return {file.name for file in manifest_in(Store(run.saved), run.folder).files}


def groups_of(run, dimension):
    with selecting(run.reader) as selected:
        return {each.name: each for each in costliest(selected, dimension, 10)}


@pytest.mark.usefixtures("spilling")
def test_its_figures_are_the_sums_of_its_rows_and_small_files_are_merged(tmp_path):
    rows = fed(run := Run(tmp_path), steps(26))
    assert counted(run.reader) == expected(rows)
    verdicts, costs = resolved(rows)
    assert sorted(run.ask("SELECT path, bytes, session, verdict FROM requests"), key=str) == sorted(
        (
            (
                path,
                size,
                session or None,
                verdicts[session].verdict if session in verdicts else None,
            )
            for _, path, _, size, _, session, _ in costs
            if path
        ),
        key=str,
    )
    assert run.ask("SELECT count(*) FROM sessions") == [(sum(v.final for v in verdicts.values()),)]
    assert run.files() == listed(run)
    assert sum(name.startswith("requests") for name in run.files()) <= 3  # of 8


def test_a_final_verdict_wins_then_the_most_requests_then_the_later(run):
    early = replace(ROBOT, final=False, requests=2)
    run.commit([requests([MIDNIGHT]), early])
    for verdict, winner in [
        (replace(early, requests=1, kind="fewer"), "other"),
        (replace(early, kind="later"), "later"),
        (replace(ROBOT, kind="final"), "final"),
        (replace(early, requests=9, kind="more"), "final"),
    ]:
        run.commit([verdict])
        assert run.ask("SELECT kind FROM requests") == [(winner,)]


def test_a_row_is_named_and_explained_by_most_of_its_requests(run):
    """Neither by its last session nor by its largest."""
    for n, (count, actor, reason) in enumerate(
        [(3, "You", "7 pages"), (2, "You", "1,200 pages"), (4, "You", "odd"), (6, "Headless", "no")]
    ):
        verdict = replace(ROBOT, session=f"s{n}", actor=actor, reasons=(reason,))
        run.commit([requests([MIDNIGHT + n] * count, f"s{n}"), verdict])
    for dimension in "client", "network":
        [group] = groups_of(run, dimension).values()
        assert (group.requests, group.time, group.main.requests) == (15, MIDNIGHT + 3, 9)
        assert (group.main.actor, group.main.reasons) == ("other You", ("7 pages",))


@pytest.mark.usefixtures("spilling")
def test_summaries_give_the_answers_of_the_requests_for_any_selection(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "MERGED_ROWS", 350)  # so some are merged after their summaries
    monkeypatch.setattr(summaries, "LEAST_ROWS", 1)
    run, rows = Run(tmp_path), []
    for step in steps(30, seconds=3600):
        rows += fed(run, [step])
        run.archive.await_summaries()
    run.commit()
    assert run.files() == listed(run)
    assert max(len(file.covers) for file in manifest_in(Store(run.saved), run.folder).files) > 1
    assert run.ask("SELECT count(DISTINCT session IS NULL) FROM stored_by_path") == [(2,)]
    assert sum(name.startswith("by_minute") for name in run.files()) > 2
    period = MIDNIGHT + 2 * 3600 + 1, MIDNIGHT + 28 * 3600
    for selection in [
        Selection(),
        Selection(*period),
        Selection(*period, who="robots"),
        Selection(actor="http_library curl"),
        Selection(period[0], period[0] + 3600),
        Selection(*period, network="192.0.1.0/24", path="/3"),
    ]:
        assert counted(run.reader, selection) == expected(rows, selection) != {}, selection

    run.commit(now=MIDNIGHT + 30 * DAY + 5 * 3600)  # the first hours expire
    assert lasting(counted(run.reader)) == lasting(expected(rows))
    run.archive.await_summaries()
    run.commit()
    assert lasting(counted(run.reader)) == lasting(expected(rows))


def test_summaries_neither_stop_the_writer_nor_keep_what_has_expired(tmp_path, monkeypatch, caplog):
    def slowly(*arguments):
        may_go_on.wait(PATIENCE)
        raise FootfallError("no room")

    monkeypatch.setattr(writer, "TAIL_BYTES", 1)
    monkeypatch.setattr(summaries, "LEAST_ROWS", 1)
    monkeypatch.setattr(summaries, "write_tables", slowly)
    run, may_go_on = Run(tmp_path), Event()
    run.commit([requests([MIDNIGHT, MIDNIGHT + DAY]), ROBOT], MIDNIGHT)
    run.commit(now=MIDNIGHT + 30 * DAY + 3600)
    assert run.files() > listed(run)
    may_go_on.set()
    run.archive.close()
    assert run.files() == listed(run)
    assert "a summary failed: no room" in caplog.text


def test_a_few_wrong_dates_do_not_stretch_the_period(run):
    run.commit([requests([0, *range(MIDNIGHT, MIDNIGHT + 30), MIDNIGHT + 9999 * DAY])])
    with selecting(run.reader, Selection(client="192.0.2.1")) as selected:
        assert span(selected) == (MIDNIGHT, MIDNIGHT + 30)


def test_a_spike_outlives_its_alerts_without_its_network(run):
    top = Top([], [Culprit("192.0.2.0/24", 1, 2)], [])
    leader = Leader("192.0.2.0/24", "network", 1, 2, [], top.networks, [], [])
    start, end, time = (utc(MIDNIGHT + seconds) for seconds in (0, 90, 990))
    alert = Alert("a", time, "spike", "resolved", 2, 1, top, "bytes", start, leader, end)
    run.commit([AlertRow(alert), AlertRow(replace(alert, state="firing", time=start, end=start))])
    for name in "192.0.2.0/24", None:
        with selecting(run.reader) as selected:
            [spike] = spikes(selected, [])
        assert (spike.end - spike.start, spike.is_firing) == (90, False)
        assert (spike.leader, spike.network, spike.leader_kind) == (name, name, "network")
        run.commit(now=MIDNIGHT + 99 * DAY)


def test_the_outcomes_of_a_period_outlive_its_requests(run):
    run.commit([OutcomeRow(MIDNIGHT + 1800 * n, "", 3, 2, 1, 4, 40, 1, 10) for n in range(4)])
    for _ in range(2):
        with selecting(run.reader, Selection(MIDNIGHT, MIDNIGHT + 3600)) as selected:
            assert outcomes(selected) == (Clicks(6, 4, 2), Prefetches(8, 80, 2, 20))
        run.commit(now=MIDNIGHT + 99 * DAY)


def test_any_text_is_kept_but_no_query_string(run):
    text = "/'\"\0\\\n; --é\U0001f600\uffff"
    top = Top([Culprit(text, 1, 2)], [], [Culprit("/p?secret", 1, LARGEST_SUM)])
    leader = Leader(text, "agent", 1, LARGEST_SUM, top.agents, [], top.paths, [])
    alert = Alert("a", utc(MIDNIGHT), "spike", "firing", 2, 1, top, "bytes", utc(MIDNIGHT), leader)
    rare = [
        requests([MIDNIGHT] * 2500, "t", agent=None),
        requests([MIDNIGHT], path=text, agent=text),
    ]
    verdict = replace(ROBOT, actor=text, reasons=(text,), features=b"\0\xff")
    pages = SessionPages("s", MIDNIGHT, [text, "/p?secret"], False)
    run.commit([*rare, rare[0], verdict, pages, AlertRow(alert)])
    found = run.ask("SELECT time, user_agent, actor FROM requests WHERE path = ?", text)
    assert found == [(datetime.fromisoformat("2025-06-01"), text, text)]
    names = ", ".join(f'"{name}"' for name in SessionRecord.__struct_fields__)
    assert run.ask(f"SELECT reasons, {names} FROM sessions")[0][::8] == ([text], [text, "/p"])
    names = ", ".join(f'"{name}"' for name in Alert.__struct_fields__)
    [row] = run.ask(f"SELECT {names} FROM alerts")
    assert [row[6][each][0]["name"] for each in ("agents", "paths")] == [text, "/p"]
    assert (row[9]["name"], row[9]["paths"][0]["name"]) == (text, "/p")
    assert groups_of(run, "actor")[f"other {text}"].main.reasons == (text,)
    assert counted(run.reader, Selection(path=text))["path", text]["requests"] == 1
    assert not any(b"secret" in value for value in run.saved.values() if value)


def test_sums_do_not_overflow(run):
    run.commit([*[CarriedCost(MIDNIGHT, "s", 1, LARGEST_SUM, 0, 0)] * 2, ROBOT])
    assert groups_of(run, "kind")["other"].size == LARGEST_SUM
    run.commit(now=MIDNIGHT + 99 * DAY)
    assert groups_of(run, "kind")["other"].size == LARGEST_SUM


def test_merges_in_a_circle_lose_no_request(run):
    run.commit([requests([MIDNIGHT]), Merge(MIDNIGHT, "s", "t"), Merge(MIDNIGHT, "t", "s")])
    assert run.ask("SELECT session FROM requests") == [("s",)]


def test_an_idle_commit_writes_nothing(run):
    run.commit([requests([MIDNIGHT]), ROBOT], MIDNIGHT)
    files = run.files()
    run.restart()
    assert (run.commit([requests([])], MIDNIGHT + DAY), run.files()) == ({}, files)


def test_a_long_batch_does_not_wait_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "MOST_BYTES", 10_000)
    (run := Run(tmp_path)).archive.add([requests([MIDNIGHT], path="/" * 10_000)])
    run.archive.close()
    assert run.files()
    assert run.ask("FROM requests") == []


@pytest.mark.usefixtures("spilling")
def test_old_rows_expire_and_their_totals_stay(tmp_path):
    given = list(steps(12, seconds=4 * 3600))
    rows = fed(run := Run(tmp_path, retention_days=1), given)
    assert lasting(counted(run.reader)) == lasting(expected(rows))
    cutoff = given[-1][0] - DAY
    kept = sum(time >= cutoff for time, path, *_ in resolved(rows)[1] if path)
    assert run.ask("SELECT count(*) FROM requests") == [(kept,)]
    assert run.ask('SELECT min(epoch("end")) >= ? FROM sessions', cutoff) == [(True,)]

    run.commit(now=cutoff + 9 * DAY)
    assert {name.partition("-")[0] for name in run.files()} == {"totals", "carried"}
    assert "192.0" not in str(run.ask("FROM stored_totals") + run.ask("FROM stored_carried"))
    assert groups_of(run, "actor")["http_library curl"].main.identity == "unverified"


def test_neither_a_wrong_date_nor_a_flush_expires_anything(run):
    run.commit([requests([MIDNIGHT, MIDNIGHT + 9999 * DAY])], MIDNIGHT)
    run.commit(now=END_OF_TIME)
    assert run.ask("SELECT count(*) FROM requests") == [(2,)]


@pytest.mark.usefixtures("spilling")
def test_the_cap_takes_the_oldest_and_their_totals_stay(tmp_path):
    given = list(steps(20))
    rows = fed(run := Run(tmp_path, most_bytes=30_000), given)
    assert lasting(counted(run.reader)) == lasting(expected(rows))
    assert sum(f.stat().st_size for f in tmp_path.iterdir() if "-00000000-" not in f.name) <= 30_000
    times = [time for (time,) in run.ask("SELECT DISTINCT epoch(time) FROM requests ORDER BY 1")]
    assert 3 < len(times) < 20
    assert times == [now for now, _ in given[-len(times) :]]


@pytest.mark.usefixtures("spilling")
@pytest.mark.parametrize("step", ["add", "before_commit", "commit"])
def test_a_crash_after_any_step_neither_loses_nor_repeats_a_row(tmp_path, monkeypatch, step):
    monkeypatch.setattr(writer, "MOST_BYTES", 6000)
    run, rows = Run(tmp_path, retention_days=1), []
    for now, more in steps(8, seconds=6 * 3600):
        run.archive.add(more)
        run.archive.on_watermark(now)
        if step != "add":
            run.archive.before_commit()
        if step == "commit":
            run.saved.update(run.store.changes())
        run.archive.close()  # its thread would die with the process
        run.restart()
        assert run.files() == listed(run)
        if step != "commit":
            run.commit(more, now)
        rows += more
    assert lasting(counted(run.reader)) == lasting(expected(rows))


def test_files_outlive_their_readers_in_any_process(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "TAIL_BYTES", 1)
    script = """
import pathlib, sys
from footfall.streams.archive.reader import ArchiveReader
with ArchiveReader.of_directory(pathlib.Path(sys.argv[1])).connect() as db:
    print(flush=True), input()
    print(db.execute("SELECT count(path) FROM requests").fetchone()[0])
"""
    with open_state(tmp_path) as database:
        (run := Run(tmp_path / "archive", database)).commit([requests([MIDNIGHT] * 3), ROBOT])
        files, stale = run.files(), ArchiveReader.of_directory(tmp_path)
        command, pipe = [sys.executable, "-c", script, tmp_path], subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe) as child:
            child.stdout.readline()
            run.commit(now=MIDNIGHT + 99 * DAY)
            assert child.communicate(b"\n")[0] == b"3\n"
        run.commit()
        assert not files & run.files()
        assert counted(stale)["kind", "other"]["requests"] == 3


@pytest.mark.usefixtures("spilling")
def test_a_reader_beside_the_writer_sees_whole_commits(tmp_path):
    given = [(0, [requests([MIDNIGHT + n] * 2)]) for n in range(20)]
    with open_state(tmp_path) as database, ThreadPoolExecutor() as pool:
        writing = pool.submit(fed, run := Run(tmp_path / "archive", database), given)
        while not writing.done():
            seen = run.ask("SELECT second(time), count(*) FROM requests GROUP BY 1 ORDER BY 1")
            assert seen == [(n, 2) for n in range(len(seen))]
        writing.result()


def test_a_lost_file_or_a_newer_format_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "TAIL_BYTES", 1)
    (run := Run(tmp_path)).commit([ROBOT])
    (tmp_path / run.files().pop()).unlink()
    for words in "is damaged", "upgrade footfall":
        for attempt in run.restart, lambda: run.ask("FROM requests"):
            with pytest.raises(FootfallError, match=words):
                attempt()
        run.saved[b"archive"] = msgpack.encode({"version": 2})

from itertools import permutations

import pytest

from tests.harness import footfall, line, write_log
from tests.streams.sources.reading import PACKERS, append, numbered, pack, text_of


@pytest.mark.parametrize("kind", PACKERS)
def test_an_archive_is_known_by_its_content_and_may_have_several_members(reader, tmp_path, kind):
    members = [PACKERS[kind](text_of(numbered(*span))) for span in [(0, 300), (300, 400)]]
    (tmp_path / "log").write_bytes(b"".join(members))
    assert reader.start(tmp_path / "log").read() == numbered(400)
    assert not reader.feed.problems


@pytest.mark.parametrize("kind", PACKERS)
def test_an_archive_cut_short_is_reported_and_read_on_once_whole(reader, tmp_path, kind):
    lines, log = numbered(3000), tmp_path / f"log.{kind}"
    packed = PACKERS[kind](text_of(lines))
    log.write_bytes(packed[: len(packed) * 3 // 4])
    start = reader.start(log).read()
    assert "cut short" in reader.feed.problems[0]
    log.write_bytes(packed)
    assert start + reader.start(log).read() == lines


@pytest.mark.parametrize("order", [*permutations(["a.log", "a.log.1", "a.log.2.gz"]), ["."]])
def test_rotated_files_are_read_oldest_first(reader, tmp_path, order):
    for name, start in ("a.log.2", 0), ("a.log.1", 50), ("a.log", 100):
        write_log(tmp_path / name, numbered(start, start + 50))
    pack(tmp_path / "a.log.2")
    assert reader.start(*(tmp_path / name for name in order)).read() == numbered(150)


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("batch_bytes", [700, 1 << 18])
def test_two_servers_are_interleaved(reader, tmp_path, batch_bytes, restarts):
    lines = numbered(200)
    write_log(tmp_path / "b", lines[::3])
    pack(write_log(tmp_path / "a", [text for n, text in enumerate(lines) if n % 3]))
    found = []
    reader.start(tmp_path, batch_bytes=batch_bytes)
    while batch := reader.batch():
        found += batch
        if restarts:
            reader.start(tmp_path, batch_bytes=batch_bytes)
    assert found == lines


@pytest.mark.parametrize("place", [0, 20])
def test_a_line_dated_years_ahead_does_not_hold_up_its_file(reader, tmp_path, place):
    odd, stray = numbered(1, 100, 2), line(10**9)
    write_log(tmp_path / "a", numbered(0, 100, 2))
    write_log(tmp_path / "b", [*odd[:place], stray, *odd[place:]])
    found = reader.start(tmp_path).read()
    found.remove(stray)
    assert found == numbered(100)


def test_what_is_no_access_log_is_left_out_of_a_folder(reader, tmp_path):
    write_log(tmp_path / "access.log", numbered(3))
    write_log(tmp_path / "empty.log", [])
    write_log(tmp_path / "error.log", ["2025/06/01 00:00:00 [notice] 1#1: start worker processes"])
    assert reader.start(tmp_path).read() == numbered(3)
    [warning] = reader.warnings
    assert "error.log is left out" in warning
    assert not reader.feed.problems


def test_a_quiet_hour_beside_an_error_log_is_no_error(reader, tmp_path):
    write_log(tmp_path / "access.log", [])
    write_log(tmp_path / "error.log", ["2025/06/01 00:00:00 [notice] 1#1: start worker processes"])
    pack(write_log(tmp_path / "access.log.1", numbered(3)))
    assert reader.start(tmp_path).read() == numbered(3)
    assert reader.start(tmp_path).read() == []
    assert not reader.feed.problems


@pytest.mark.parametrize("size", [1, 50])
@pytest.mark.parametrize("kind", PACKERS)
def test_an_hourly_job_over_a_folder_reads_each_line_once(reader, tmp_path, kind, size):
    log, lines = tmp_path / "access.log", numbered(9 * size)
    hours = (lines[start : start + size] for start in range(0, len(lines), size))
    for day in range(3):
        before, last, after = next(hours), next(hours), next(hours)
        append(log, text_of(before))
        assert reader.start(tmp_path).read() == before
        append(log, text_of(last))
        pack(log.rename(tmp_path / f"day-{day}"), kind)
        write_log(log, after)
        assert reader.start(tmp_path).read() == last + after
    assert reader.start(tmp_path).read() == []
    assert (reader.feed.skipped, reader.feed.problems) == (len(lines), [])


@pytest.mark.parametrize("copied", [1, 40, 100])
def test_a_copy_is_not_read_twice(reader, tmp_path, copied):
    write_log(tmp_path / "a", numbered(copied))
    pack(write_log(tmp_path / "b", numbered(100)))
    write_log(tmp_path / "c", numbered(copied))
    assert reader.start(tmp_path).read() == numbered(100)


def test_logs_that_only_start_alike_are_both_read(reader, tmp_path):
    for client in "192.0.2.8", "192.0.2.9":
        lines = [line(0), *numbered(1, 50, client=client)]
        assert reader.start(write_log(tmp_path / "a", lines)).read() == lines


def test_a_half_written_line_waits_for_the_next_run(reader, tmp_path):
    log, data = tmp_path / "a", text_of(numbered(3))
    append(log, data[:-30])
    assert reader.start(log).read() == numbered(2)
    append(log, data[-30:])
    assert reader.start(log).read() == numbered(2, 3)


def test_a_run_says_what_it_skipped(tmp_path):
    footfall("run", write_log(tmp_path / "a", numbered(5)), "--state", tmp_path / "state")
    result = footfall("run", write_log(tmp_path / "b", numbered(8)), "--state", tmp_path / "state")
    assert "Skipped 5 lines" in result.stderr

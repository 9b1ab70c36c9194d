import json
import shutil
import subprocess

import pytest

from footfall.streams.sources import feed, following
from tests.cluster import until
from tests.harness import FOOTFALL, line, records, write_log
from tests.streams.sources.reading import PACKERS, append, numbered, pack, text_of


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(feed, "QUIET_SECONDS", 0)


def rename(log):
    return log.rename(f"{log}.1")


def copytruncate(log):
    copy = shutil.copy(log, log.with_name(f"{log.name}-20250601"))
    log.write_bytes(b"")
    return copy


ROTATIONS = {
    "rename": rename,
    "rename, compress": lambda log: pack(rename(log)),
    "copytruncate": copytruncate,
    "copytruncate, compress": lambda log: pack(copytruncate(log), "zst"),
}


@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarted"])
@pytest.mark.parametrize("end", [65, 300], ids=["shorter", "longer"])
@pytest.mark.parametrize("name", ["access.log", "."])
@pytest.mark.parametrize("rotation", ROTATIONS)
def test_rotation_loses_and_repeats_nothing(reader, tmp_path, rotation, name, end, restart):
    log = write_log(tmp_path / "access.log", numbered(50))
    assert reader.start(tmp_path / name, follow=True).read() == numbered(50)
    append(log, text_of(numbered(50, 60)))
    ROTATIONS[rotation](log)
    append(log, text_of(numbered(60, end)))
    if restart:
        reader.start(tmp_path / name, follow=True)
    assert reader.read() == numbered(50, end)
    assert reader.start(tmp_path / name, follow=True).read() == []
    assert not reader.warnings


@pytest.mark.parametrize("rotation", ROTATIONS)
def test_rotation_in_the_middle_of_a_backlog(reader, tmp_path, rotation):
    log = write_log(tmp_path / "access.log", numbered(500))
    first = reader.start(log, follow=True).batch()
    ROTATIONS[rotation](log)
    append(log, text_of(numbered(500, 1200)))
    assert first + reader.read() == numbered(1200)


@pytest.mark.parametrize("rotate", [rename, lambda log: log.unlink()], ids=["renamed", "removed"])
def test_a_server_may_write_on_to_the_old_file(reader, tmp_path, rotate):
    log = write_log(tmp_path / "access.log", numbered(5))
    assert reader.start(log, follow=True).read() == numbered(5)
    with log.open("ab") as old:
        rotate(log)
        assert reader.read() == []
        old.write(text_of(numbered(5, 8)))
    write_log(log, numbered(8, 10))
    assert reader.read() == numbered(5, 10)


@pytest.mark.parametrize("kind", PACKERS)
def test_an_archive_may_be_met_while_it_is_written(reader, tmp_path, kind):
    log, lines = write_log(tmp_path / "access.log", numbered(5)), numbered(3000)
    found, packed = reader.start(log, follow=True).read(), PACKERS[kind](text_of(lines))
    log.write_bytes(b"")
    for part in packed[:1], packed[1:40], packed[40:-400], packed[-400:]:
        append(tmp_path / f"access.log.1.{kind}", part)
        found += reader.read()
    assert (found, reader.warnings) == (lines, [])


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("whole", [0, 3])
@pytest.mark.parametrize("missing", [1, 30])
def test_a_half_written_line_waits(reader, tmp_path, missing, whole, restart):
    log, data = tmp_path / "access.log", text_of(numbered(whole + 1))
    append(log, data[:-missing])
    assert reader.start(log, follow=True).read() == numbered(whole)
    append(log, data[-missing:])
    if restart:
        reader.start(log, follow=True)
    assert reader.read() == numbered(whole, whole + 1)


def test_the_unfinished_line_of_a_removed_file_is_read_in_the_end(reader, tmp_path, monkeypatch):
    log = tmp_path / "access.log"
    log.write_text(f"{line(0)}\n{line(1)}")
    assert reader.start(log, follow=True).read() == [line(0)]
    log.unlink()
    monkeypatch.setattr(following, "LINGER_SECONDS", -1)
    assert reader.read() == [line(1)]


def test_files_rotated_before_the_start_are_not_read(reader, tmp_path):
    old = write_log(tmp_path / "access.log.1", numbered(5))
    log = write_log(tmp_path / "access.log", numbered(5, 9))
    assert reader.start(log, follow=True).read() == numbered(5, 9)
    pack(old.rename(tmp_path / "access.log.2"))
    assert reader.read() + reader.start(log, follow=True).read() == []


def test_unreadable_first_lines_are_read_once_and_reported_once(reader, tmp_path):
    log = write_log(tmp_path / "access.log", [])
    reader.start(log, follow=True)
    for text in "starting", "started", line(0), line(1):
        append(log, text_of([text]))
        assert reader.read() == [text]
    assert len(reader.warnings) == 1


def test_a_followed_folder_says_once_what_it_leaves_out(reader, tmp_path):
    reader.start(tmp_path, follow=True)
    for _ in range(2):
        append(tmp_path / "access.log", b"a|b|c\n")
        assert reader.read() == []
    [warning] = reader.warnings
    assert "access.log is left out" in warning


async def test_the_command_follows_through_a_rotation_and_a_restart(tmp_path):
    log, out = write_log(tmp_path / "access.log", []), tmp_path / "out"
    rejects = out / "rejects.jsonl"
    command = [*FOOTFALL, "run", log, "--follow", "--out", out, "--state", tmp_path / "s", "--json"]

    async def write(start):
        """The reject shows how far the command has read."""
        append(log, text_of([*numbered(start, start + 10), f"mark-{start}"]))
        await until(lambda: rejects.exists() and f"mark-{start}" in rejects.read_text(), "a mark")

    for start in 0, 20:
        with subprocess.Popen(command, stdout=subprocess.PIPE) as run:
            try:
                await write(start)
                pack(log.rename(f"{log}.{start}"))
                await write(start + 10)
            finally:
                run.terminate()
            assert json.loads(run.stdout.read())["requests"] == 20
        assert run.returncode == 0
    assert [r["text"] for r in records(out, "rejects")] == [f"mark-{n}" for n in (0, 10, 20, 30)]

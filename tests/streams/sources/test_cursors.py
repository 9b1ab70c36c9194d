import pytest

from footfall.streams.sources.cursors import Cutter
from tests.harness import footfall, line, records, write_log
from tests.streams.sources.reading import append, numbered, text_of

LIMIT = 64 * 1024


@pytest.mark.parametrize("letter", ["x", "é"])
@pytest.mark.parametrize("excess", [0, 1, 10**6])
def test_a_line_over_64_kib_is_rejected_alone(tmp_path, letter, excess):
    room, width = LIMIT + excess - len(line(1, agent="")), len(letter.encode())
    long = line(1, agent=letter * (room // width) + "x" * (room % width))
    footfall("run", write_log(tmp_path / "log", [line(0), long, line(2)]), "--out", tmp_path)
    rejects = [(r["line"], r["reason"]) for r in records(tmp_path, "rejects")]
    assert rejects == ([(2, "too_long")] if excess else [])
    assert sum(s["requests"] for s in records(tmp_path, "sessions")) == 3 - len(rejects)


def test_a_gigabyte_with_no_newline_is_not_held():
    cutter, megabyte = Cutter(), b"x" * (1 << 20)
    for _ in range(1024):
        assert cutter.add(megabyte) is None
        assert len(cutter.rest().data) < 2 * LIMIT
    block = cutter.add(b"\nnext\n")
    assert len(block.data) + block.dropped == (1 << 30) + 6
    assert block.lines()[1:] == ["next"]


@pytest.mark.parametrize("before", [0, 2, 40])
@pytest.mark.parametrize("ended", [True, False])
def test_reading_resumes_after_an_endless_line(reader, tmp_path, before, ended):
    log, data = tmp_path / "log", text_of([*numbered(before), "x" * 500_000, *numbered(50, 60)])
    cut = data.index(b"x\n") + (2 + len(line(50, "/50")) + 1 if ended else -1000)
    append(log, data[:cut])
    found = reader.start(log).read()
    append(log, data[cut:])
    found += reader.start(log).read()
    assert found.pop(before).startswith("x" * (LIMIT + 1))
    assert found == numbered(before) + numbered(50, 60)
    assert reader.start(log).read() == []

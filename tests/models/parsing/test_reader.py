import json
import tracemalloc

import pytest

from footfall.models.parsing import reader
from footfall.streams.stages.intake import Intake
from tests.harness import configured, footfall, line, read_line, records, write_log

DAY = 86400


def visit(time, *paths, client="192.0.2.1", host=""):
    for step, path in enumerate(paths):
        for target in path, "/a.css":
            text = line(time + 20 * step, target, client, referer="https://example.org/")
            yield f"{host} {text}".strip()


def rules(state, *arguments):
    return json.loads(footfall("rules", "--state", state, "--json", *arguments).stdout)


@pytest.mark.parametrize(
    ("logged", "host"), [("Example.ORG.:443", "example.org"), ("_", ""), ("[::1]:80", "[::1]")]
)
def test_a_host_has_one_spelling(logged, host):
    assert read_line(f"{logged} {line(0)}").host == host


def test_sites_do_not_mix(tmp_path):
    lines = [
        text
        for time in (0, 9000, 18000)
        for at, site in enumerate("ab")
        for text in visit(time + 60 * at, "/", f"/{site}", host=f"{site}.example")
    ]
    state, out = tmp_path / "state", tmp_path / "out"
    footfall("run", write_log(tmp_path / "log", lines), "--out", out, "--state", state, "--flush")
    expected = {("a.example", "/a"), ("b.example", "/b")}
    assert {(r["host"], *r["pages"]) for r in rules(state) if r["confidence"] == 1} == expected
    assert {(s["host"], *s["pages"][1:]) for s in records(out, "sessions")} == expected
    predicted = [each for each in records(out, "predictions") if each["page"] == "/"]
    assert {(p["host"], *n["pages"]) for p in predicted for n in p["next"]} == expected
    assert {v["host"] for v in records(out, "verdicts")} == {"a.example", "b.example"}


@pytest.mark.parametrize(("days", "kept"), [(90, False), (200, True), (0, True)])
def test_personal_rules_expire(tmp_path, days, kept):
    lines = [text for day in range(6) for text in visit(day * DAY, "/", "/mine")]
    lines += [t for day in range(7, 120, 5) for t in visit(day * DAY, "/", client="192.0.2.2")]
    log, state = write_log(tmp_path / "log", lines), tmp_path / "state"
    footfall("run", log, "--state", state, "--flush", "--set", f"rules.personal_days={days}")
    assert bool(rules(state, "--profile", "personal")) == kept
    assert rules(state)


def test_an_agent_is_cut():
    assert len(read_line(line(0, agent="a" * 3000)).user_agent) == 2000


def test_long_lines_do_not_pile_up_in_caches(monkeypatch):
    monkeypatch.setattr(reader, "CACHE_CHARACTERS", 100_000)
    intake = Intake(configured())
    tracemalloc.start()
    for number in range(200):
        assert intake.is_usable(line(0, f"/{number:020000}", agent=f"{number:020000}"))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 2_000_000

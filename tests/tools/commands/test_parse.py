import json

import pytest

from tests.harness import BROWSER, ROOT, footfall, line, write_log

FORMS = ROOT / "tests" / "log-forms"
EXPECTED = [json.loads(text) for text in (FORMS / "expected.jsonl").read_bytes().splitlines()]
PIPE = (
    "log_format pipe '$time_iso8601|$remote_addr|$host|$request_method|$request_uri|$status|"
    "$body_bytes_sent|$request_time|$http_referer|$http_user_agent';"
)


def parsed(*arguments):
    return [json.loads(text) for text in footfall("parse", *arguments).stdout.splitlines()]


@pytest.mark.parametrize("name", sorted(path.name for path in FORMS.glob("*.log")))
def test_every_form_means_what_is_expected(name):
    flags = ["--format", PIPE] if name == "pipe.log" else []
    assert parsed(FORMS / name, *flags) == [each for each in EXPECTED if each["file"] == name]


def test_bytes_that_are_not_utf8(tmp_path):
    start = b'{"msec":1772359200,"ip":"::1","request":"GET /","status":200,"ua":"'
    agents = [b"a\xff", rb"\x22\xC3\xBC"]
    (tmp_path / "log").write_bytes(b"".join(start + agent + b'"}\n' for agent in agents))
    assert [each["user_agent"] for each in parsed(tmp_path / "log")] == ["a\ufffd", '"ü']


@pytest.mark.parametrize("first", ["# a note", '0 "-" "torn"', '{"level":"info"}', "\x16\x03"])
def test_an_odd_first_line_is_only_named(tmp_path, first):
    log = write_log(tmp_path / "log", [first, f"example.org {line(0)}"])
    assert "log:1 is rejected (format)" in footfall("parse", log).stderr
    assert [(r["line"], r["host"], r["page"]) for r in parsed(log, "--all")] == [
        (2, "example.org", "/")
    ]


@pytest.mark.parametrize("command", ["run", "parse"])
def test_when_nothing_fits_the_line_and_the_flag_are_shown(command):
    said = footfall(command, FORMS / "pipe.log", status=1).stderr
    assert "|192.0.2.10|" in said
    assert "--format" in said


@pytest.mark.parametrize("path", sorted((FORMS / "more").glob("*.log")), ids=lambda path: path.name)
def test_one_visit_is_the_same_in_every_other_form(path):
    result = footfall("parse", path, '--set=proxies.trusted=["private"]')
    names = "time", "client", "method", "path", "status", "user_agent"
    assert [tuple(map(json.loads(text).get, names)) for text in result.stdout.splitlines()] == [
        (f"2025-03-03T10:00:{second}Z", "192.0.2.10", "GET", page, 200, BROWSER)
        for second, page in [("00", "/"), ("01", "/s.css"), ("20", "/guides/")]
    ]
    assert not result.stderr


def test_a_line_that_does_not_fit_a_given_format_says_where(tmp_path):
    layout = '$remote_addr - $remote_user [$time_iso8601] "$request" $status'
    for command in "run", "parse":
        said = footfall(command, FORMS / "combined.log", "--format", layout, status=1).stderr
        assert "at column 17, the format has $time_iso8601 and the line does not" in said
        assert "--format" not in said
    log = write_log(tmp_path / "log", [line(0), line(1).replace("2025", "25")])
    said = footfall("run", log, "--format", "combined").stderr
    assert "log:2 does not fit the format: at column 16, the format has $time_local" in said

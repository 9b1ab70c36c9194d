"""A W3C log's line is read by the last header before it, however it arrives."""

import json
import subprocess

import pytest

from footfall.streams.kafka.lines import lines_in
from footfall.streams.stages.intake import Intake, Lines
from tests.harness import FOOTFALL, MIDNIGHT, configured, footfall, line, write_log
from tests.streams.sources.reading import append, pack, text_of

# Both have as many columns, so a line under the wrong one could pass unnoticed.
HEADERS = [
    "#Fields: date time c-ip s-ip cs-method cs-uri-stem sc-status",
    "#Fields: date time s-ip c-ip sc-status cs-method cs-uri-stem",
]


def w3c(seconds, first=0):
    """The header changes every seven lines."""
    lines = []
    for count, second in enumerate(seconds):
        header = HEADERS[(first + count // 7) % 2]
        lines += ["#Software: IIS", "#Version: 1.0", header] * (count % 7 == 0)
        values = {"date": "2025-06-01", "time": f"00:{second // 60:02}:{second % 60:02}"}
        values |= {"c-ip": "192.0.2.1", "s-ip": "10.0.0.5", "sc-status": "200"}
        values |= {"cs-method": "GET", "cs-uri-stem": f"/{second}"}
        lines.append(" ".join(values[name] for name in header.split()[1:]))
    return lines


def seconds_in(lines, *assignments):
    requests, rejects, _ = Intake(configured(*assignments)).read([Lines("log", 1, lines)])
    assert not rejects
    rows = list(requests.rows())
    assert all((r.client, r.page) == ("192.0.2.1", f"/{r.time - MIDNIGHT}") for r in rows)
    return [r.time - MIDNIGHT for r in rows]


@pytest.mark.parametrize("batch_bytes", [2000, 3000, 1 << 18])
def test_several_logs_are_merged_with_a_restart_after_every_batch(reader, tmp_path, batch_bytes):
    write_log(tmp_path / "a", w3c(range(0, 90, 3)))
    pack(write_log(tmp_path / "b", w3c(range(1, 90, 3), first=1)))
    write_log(tmp_path / "c", [line(second, f"/{second}") for second in range(2, 90, 3)])
    found = []
    while batch := reader.start(tmp_path, batch_bytes=batch_bytes).batch():
        found += batch
    assert (seconds_in(found), reader.warnings) == (list(range(90)), [])


def test_a_followed_log_is_read_from_its_first_directive_on(reader, tmp_path):
    log, found = write_log(tmp_path / "log", []), []
    reader.start(log, follow=True)
    for text in w3c(range(8)):
        append(log, text_of([text]))
        found += reader.batch()
    assert seconds_in(found + reader.read()) == list(range(8))


def test_pipes_are_told_apart_by_more_than_their_directives(tmp_path):
    for seconds, new in (range(9), 9), (range(12), 3), (range(20, 25), 5):
        command = [*FOOTFALL, "run", "-", "--state", tmp_path, "--json"]
        summary = json.loads(subprocess.check_output(command, input=text_of(w3c(seconds))))
        assert (summary["lines"], summary["requests"]) == (new, new)


async def test_sent_lines_need_no_header(cluster, tmp_path):
    for count in 9, 20:
        log = write_log(tmp_path / "log", w3c(range(count)))
        cluster.send(log, "--state", tmp_path / "state")
    messages = await cluster.messages("raw")
    found = [text for each in messages for text in lines_in(each.value, has_format=False)]
    assert seconds_in(found) == list(range(20))


def test_a_shipper_sends_the_header_in_the_message_or_it_is_given_as_the_format():
    assert seconds_in(lines_in(text_of(w3c(range(9))), has_format=False)) == list(range(9))
    assert seconds_in(w3c(range(7))[3:], f"input.format={HEADERS[0]}") == list(range(7))


@pytest.mark.parametrize(
    ("columns", "values", "expected"),
    [
        ("cs(User-Agent)", "A/1+(b;++http://c)", {"user_agent": "A/1 (b; +http://c)"}),
        ("cs(User-Agent)", '"A ""b"" C++"', {"user_agent": 'A "b" C++'}),
        ("x-edge-location cs(User-Agent)", "A A%2520(b;%20+c)", {"user_agent": "A (b; +c)"}),
        ("x-edge-location cs-uri-query", "A q=a%2520b", {"query": "q=a%20b"}),
        ("cs(Host) x-host-header", "d1.example.net example.org", {"host": "example.org"}),
        ("time-taken cs-username", "15 Jo", {"seconds": 0.015, "user": "Jo"}),
    ],
)
def test_a_value_is_read_as_its_server_writes_it(tmp_path, columns, values, expected):
    *_, header, text = w3c([0])
    log = write_log(tmp_path / "log", [f"\ufeff{header} {columns}\r", f"{text} {values}\r"])
    assert json.loads(footfall("parse", log, "--all").stdout).items() >= expected.items()

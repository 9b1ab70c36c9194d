import pytest

from footfall.models.addresses import network_of
from tests.harness import footfall, line, read_line, records, write_log

KEY = f"privacy.key={'k' * 16}"
CLIENTS = ["198.51.100.7", "2001:db8:77::1", "pc.isp.example"]
TRACES = [b"198.51.", b"2001:db8", b"isp.example"]


@pytest.mark.parametrize(
    ("peer", "forwarded", "client"),
    [
        ("10.0.0.1", "192.0.2.7", "192.0.2.7"),
        ("10.0.0.1", "203.0.113.1, 192.0.2.7, 10.0.0.2", "192.0.2.7"),
        ("10.0.0.1", "<script>, 192.0.2.7:443", "192.0.2.7"),
        ("unix:", "[2001:DB8::1]:443", "2001:db8::1"),
        ("::ffff:10.0.0.1", "192.0.2.7", "192.0.2.7"),
        ("10.0.0.1", "192.0.2.7, unknown", "10.0.0.1"),
        ("10.0.0.1", "-", "10.0.0.1"),
        ("192.0.2.1", "192.0.2.7", "192.0.2.1"),
    ],
)
def test_the_client_is_the_rightmost_address_not_trusted(peer, forwarded, client):
    text = f'{line(0, client=peer)} "{forwarded}"'
    assert read_line(text, 'proxies.trusted=["private"]').client == client


@pytest.fixture
def log(tmp_path):
    lines = [
        line(day * 9000 + step * 20, path, client)
        for day in range(5)
        for step, path in enumerate(["/", "/a.css", "/next"])
        for client in CLIENTS
    ]
    return write_log(tmp_path / "log", [*lines, "198.51.100.7 torn", "198.51.100.7 unfinished"])


@pytest.mark.parametrize("flush", [[], ["--flush"]])
def test_no_address_is_left_anywhere(tmp_path, log, flush):
    out, state = tmp_path / "kept" / "out", tmp_path / "kept" / "state"
    result = footfall("run", log, "--out", out, "--state", state, "--set", KEY, *flush)
    kept = [path.read_bytes() for path in out.parent.rglob("*") if path.is_file()]
    kept += [result.output.encode(), footfall("parse", log, "--set", KEY).output.encode()]
    assert not [trace for trace in [*TRACES, b"k" * 16] if trace in b"".join(kept)]
    assert len({each["client"] for each in records(out, "sessions")}) == len(CLIENTS)
    assert {each["text"] for each in records(out, "rejects")} == {""}


def test_a_log_that_does_not_fit_is_not_quoted(tmp_path):
    log = write_log(tmp_path / "log", ["198.51.100.7|x"] * 3)
    assert "198.51." not in footfall("run", log, "--set", KEY, status=1).output


@pytest.mark.parametrize(
    ("first", "second"), [(KEY, f"{KEY}2"), (KEY, "privacy.key="), ("privacy.key=", KEY)]
)
def test_state_refuses_another_key(tmp_path, log, first, second):
    run = "run", log, "--state", tmp_path / "state", "--set"
    footfall(*run, first)
    assert "another privacy.key" in footfall(*run, second, status=1).stderr


def test_a_short_key_is_refused(log):
    assert "16 characters" in footfall("run", log, "--set", "privacy.key=abc", status=2).stderr


def test_hashed_neighbours_share_a_network():
    a, b, c = (read_line(line(0, client=f"10.0.{n}"), KEY).client for n in ("0.1", "0.2", "1.1"))
    assert a != b
    assert network_of(a) == network_of(b) != network_of(c)

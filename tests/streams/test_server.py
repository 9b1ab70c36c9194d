import json
import re
import shutil
import signal
import socket
import subprocess
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection

import pytest
from prometheus_client.parser import text_string_to_metric_families

from footfall.models.errors import FootfallError
from footfall.models.robots.features import scale
from footfall.models.robots.training import is_held_out
from footfall.streams import server
from footfall.streams.model_store import load_model
from footfall.streams.server import serve
from footfall.streams.settings import HttpSettings
from footfall.streams.stages.base import Stream
from footfall.streams.summary import Status, Summary
from footfall.tools.api.routing import THREADS, Route, Router
from tests.cluster import PATIENCE, free_port, until
from tests.harness import FOOTFALL, ROOT, Bench, line, records, time_of
from tests.live import Port

API = Router([])
AUTH = [Route("/v1/auth", lambda client, user_agent="": [client, user_agent])]


def get(port, path, host="127.0.0.1"):
    with closing(HTTPConnection(host, port, timeout=PATIENCE)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def samples(text):
    """By name without the prefix, then by label values in the order of the labels' names."""
    return {
        (s.name.removeprefix("footfall_"), *(s.labels[key] for key in sorted(s.labels))): s.value
        for family in text_string_to_metric_families(text)
        for s in family.samples
        if s.name.startswith("footfall_")
    }


@contextmanager
def serving(summary=None, status=None, api=API):
    with serve(port := free_port(), HttpSettings(), summary or Summary(), status or Status(), api):
        yield port


def scrape(summary=None, status=None):
    with serving(summary, status) as port:
        return get(port, "/metrics")[1]


@pytest.fixture(scope="module")
def closed(traffic):
    return Bench().feed(*traffic[: len(traffic) // 3]).flush().streams[Stream.SESSIONS]


@pytest.fixture(scope="module")
def busy(closed):
    """A page of metrics in which every one is known."""
    summary, now = Summary(requests=90, rejects=Counter(format=7, time=3), late=2), time.time()
    summary.add(Stream.SESSIONS, closed)
    status = Status(True, 5, int(now) - 86_400, now - 3600, 12, {"visitors": 3}, load_model(), [])
    status.consumer_lag = {"intake": 40}
    return scrape(summary, status)


def test_readiness_follows_the_status_and_health_does_not():
    status = Status()
    with serving(status=status) as port:
        assert [get(port, path)[0] for path in ("/healthz", "/readyz", "/")] == [200, 503, 404]
        status.ready = True
        assert get(port, "/readyz?from=probe")[0] == 200


def test_a_busy_port_is_named_and_is_free_again_afterwards():
    arguments = HttpSettings(), Summary(), Status(), API
    with serving() as port:
        get(port, "/healthz")
        refusal = pytest.raises(FootfallError, match=f"port {port} of 127.0.0.1: .* in use")
        with refusal, serve(port, *arguments):
            pass
    with serve(port, *arguments):
        assert get(port, "/healthz")[0] == 200


def test_an_ipv6_address_can_be_bound(ipv6_port):
    port = ipv6_port
    with serve(port, HttpSettings("::1"), Summary(), Status(), API):
        assert get(port, "/healthz", "::1")[0] == 200


def connect(port, sent=b""):
    connection = socket.create_connection(("127.0.0.1", port), PATIENCE)
    connection.sendall(sent)
    return connection


def test_idle_and_slow_clients_cost_no_thread_and_hold_up_no_other():
    with serving(api=Router(AUTH)) as port, ExitStack() as stack:
        before = set(threading.enumerate())
        for sent in [b"", b"GET /healthz HTTP/1.0\r\n"] * 150:
            last = stack.enter_context(connect(port, sent))
        assert get(port, "/healthz")[0] == 200
        assert set(threading.enumerate()) <= before
        assert get(port, "/v1/auth?client=a")[0] == 200
        last.sendall(b"\r\n")
        assert last.recv(100).startswith(b"HTTP/1.0 200")


@pytest.mark.parametrize("sent", [b"", b"GET /healthz HTTP/1.0\r\n"])
def test_an_idle_connection_is_closed(sent, monkeypatch):
    monkeypatch.setattr(server, "IDLE_SECONDS", 0.1)
    with serving() as port, connect(port, sent) as idle:
        assert idle.recv(100) == b""


def test_slow_routes_have_a_bounded_pool_and_hold_up_no_other():
    started, may_answer = threading.Semaphore(0), threading.Event()
    report = Route("/v1/report", lambda: started.release() or may_answer.wait(PATIENCE), slow=True)
    with serving(api=Router([*AUTH, report])) as port, ExitStack() as stack:
        stack.callback(may_answer.set)
        request = b"GET /v1/report HTTP/1.0\r\n\r\n"
        waiting = [stack.enter_context(connect(port, request)) for _ in range(3 * THREADS)]
        assert all(started.acquire(timeout=PATIENCE) for _ in range(THREADS))
        for path in "/v1/auth?client=a", "/healthz", "/metrics":
            assert get(port, path)[0] == 200
        assert not started.acquire(blocking=False)
        may_answer.set()
        assert all(each.recv(100).startswith(b"HTTP/1.0 200") for each in waiting)


@pytest.mark.parametrize(
    ("sent", "read"),
    [(b"a\x01\x7fb", "a??b"), (b"\xc3\xa9\xff", "é\ufffd"), (b"a" * 30_000, "a" * 30_000)],
    ids=["controls", "not UTF-8", "long"],
)
def test_any_user_agent_that_nginx_passes_on_is_answered(sent, read):
    with serving(api=Router(AUTH)) as port:
        response = Port(port).get("/v1/auth", {"User-Agent": sent}, client="a")
    assert json.loads(response.body) == ["a", read]


def test_a_malformed_request_gets_400_and_is_not_logged(caplog):
    with serving() as port, connect(port, b"GET / HTTP/1.0\r\nno colon\r\n\r\n") as client:
        assert client.recv(100).startswith(b"HTTP/1.0 400")
    assert not caplog.records


def test_what_is_not_known_has_no_sample():
    names = {name for name, *_ in samples(scrape())}
    assert {name for name in names if not name.endswith("_total")} == {"ready", "open_sessions"}


@pytest.mark.slow
def test_metrics_give_the_summary_and_the_status(busy):
    found = samples(busy)
    expected = {
        ("lines_total",): 100,
        ("rejects_total", "format"): 7,
        ("rejects_total", "time"): 3,
        ("late_lines_total",): 2,
        ("ready",): 1,
        ("open_sessions",): 5,
        ("rules",): 12,
        ("consumer_lag_messages", "intake"): 40,
        ("model_info", load_model().version): 1,
    }
    assert {key: found[key] for key in expected} == expected
    assert found["event_time_lag_seconds",] // 3600 == 24
    assert found["checkpoint_age_seconds",] // 3600 == 1


@pytest.mark.slow
def test_closed_sessions_are_counted_by_verdict_and_kind(busy, closed):
    found, groups = samples(busy), {(s.kind, s.verdict) for s in closed}
    assert {("search_engine", "robot"), ("disguised", "robot"), (None, "human")} <= groups
    for kind, verdict in groups:
        own = [s for s in closed if (s.kind, s.verdict) == (kind, verdict)]
        labels = kind or "none", verdict
        assert found["sessions_total", *labels] == len(own)
        assert found["requests_total", *labels] == sum(s.requests for s in own)
        assert found["response_bytes_total", *labels] == sum(s.size for s in own)


@pytest.mark.slow
def test_clicks_and_hits_leave_robots_out(busy, closed):
    found, clicks = samples(busy), [s.clicks for s in closed if s.verdict != "robot"]
    assert found["clicks_total",] == sum(each.total for each in clicks)
    assert found["hits_total", "first"] == sum(each.first for each in clicks)
    assert found["hits_total", "listed"] == sum(each.listed for each in clicks)


@pytest.mark.slow
def test_the_models_error_gives_each_class_of_held_out_examples_equal_weight(busy, closed):
    examples = [each for s in closed for each in s.examples if is_held_out(each.client)]
    means = []
    for robot in False, True:
        scores = load_model().scores(scale([e.features for e in examples if e.robot is robot]))
        means.append(sum((score - robot) ** 2 for score in scores) / len(scores))
    assert samples(busy)["model_error",] == pytest.approx((sum(means) / 2) ** 0.5, abs=1e-3)


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs Prometheus's promtool")
@pytest.mark.slow
def test_promtool_finds_no_fault(busy):
    subprocess.run(["promtool", "check", "metrics"], input=busy.encode(), check=True)


@pytest.mark.slow
def test_the_manual_names_every_metric_and_no_other(busy):
    manual = (ROOT / "docs" / "production.md").read_text()
    assert set(re.findall(r"footfall_(\w+)", manual)) == {name for name, *_ in samples(busy)}


@pytest.mark.slow
async def test_a_run_on_a_live_pipe_serves_its_counts_until_sigterm(traffic, tmp_path):
    port, mark = free_port(), "from-the-traffic"
    lines = [line(time_of(traffic[0]), f"/{mark}", agent=f"curl/8 {mark}"), *traffic[:3000]]
    command = [*FOOTFALL, "run", "-", "--port", str(port), "--json", "--out", tmp_path]
    command += ["--state", tmp_path / "state"]

    def has_counted(count):
        with suppress(ConnectionError):
            return samples(get(port, "/metrics")[1])["lines_total",] == count

    async def write(texts, total):
        process.stdin.write("".join(f"{text}\n" for text in texts).encode())
        process.stdin.flush()
        await until(lambda: has_counted(total), "the lines")

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            await write(lines, len(lines))
            # A line is counted before it is dealt with, so one more shows that the rest are done.
            await write([mark], len(lines) + 1)
            text = get(port, "/metrics")[1]
            assert get(port, "/readyz")[0] == 200
            process.send_signal(signal.SIGTERM)
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()
        summary = json.load(process.stdout)

    found = samples(text)
    assert mark not in text
    assert found["rejects_total", "format"] == 1
    assert found["predictions_total",] == len(records(tmp_path, "predictions")) > 0
    assert found["lines_total",] == summary["lines"]
    assert found["open_sessions",] > 0
    assert found["rules",] > 0

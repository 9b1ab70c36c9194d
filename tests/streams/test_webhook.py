import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Event, Thread

import pytest

from footfall.models.errors import FootfallError
from footfall.models.records import Alert, Top, utc
from footfall.streams import webhook
from tests.bursts import crawler, on_a_site
from tests.harness import configured, footfall, records, write_log

ALERT = Alert("a", utc(0), "robot_spike", "firing", 9, 1, Top([], [], []), "requests", utc(0))


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.awake.wait()
        self.server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(self.server.answers.pop(0) if self.server.answers else 204)
        self.send_header("Location", "/moved")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(webhook, "PAUSES", (0, 0))
    with HTTPServer(("127.0.0.1", 0), Receiver) as made:
        made.posts, made.answers, made.awake = [], [], Event()
        made.url = f"http://127.0.0.1:{made.server_port}/secret"
        made.awake.set()
        Thread(target=made.serve_forever, args=[0.01]).start()
        yield made
        made.awake.set()
        made.shutdown()


@pytest.mark.parametrize(
    ("answers", "posts", "warned"),
    [([503, 429], 3, 0), ([500] * 9, 3, 1), ([404], 1, 1), ([302], 1, 1)],
)
def test_only_passing_failures_are_retried(server, answers, posts, warned):
    server.answers, warnings = answers, []
    with webhook.webhook(server.url, warnings.append) as post:
        post(ALERT)
    assert (len(server.posts), len(warnings)) == (posts, warned)
    assert "secret" not in str(warnings)


def test_a_stuck_receiver_blocks_nothing_and_the_queue_is_bounded(server, monkeypatch):
    monkeypatch.setattr(webhook, "MOST_WAITING", 2)
    server.awake.clear()
    warnings = []
    with webhook.webhook(server.url, warnings.append) as post:
        for _ in range(10):
            post(ALERT)
        server.awake.set()
    assert len(server.posts) == 10 - len(warnings) <= 3


def test_a_run_posts_what_it_writes(server, tmp_path):
    log = write_log(tmp_path / "access.log", on_a_site(crawler(4000)))
    footfall("run", log, "--out", tmp_path, f"--set=alerts.webhook={server.url}")
    assert server.posts == records(tmp_path, "alerts") != []


@pytest.mark.parametrize("url", ["hook", "ftp://127.0.0.1/", "http://", "http://127.0.0.1/a b"])
def test_a_webhook_must_be_an_http_url(url):
    with pytest.raises(FootfallError, match="webhook must be"):
        configured(f"alerts.webhook={url}")

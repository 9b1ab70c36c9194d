import json
import shutil
import subprocess
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Event, Thread
from urllib.request import urlopen

import pytest
from msgspec.structs import replace

from footfall.models.errors import FootfallError
from footfall.models.records import Alert, Culprit, Leader, Top, utc
from footfall.models.traffic.spikes import AlertSettings
from footfall.tools import webhook
from tests.bursts import crawler, on_a_site
from tests.cluster import free_port, until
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


def posting(url, warn, form="json"):
    return closing(webhook.Webhook(AlertSettings(webhook=url, webhook_format=form), warn))


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(webhook, "RETRY_PAUSES", (0, 0))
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
    with posting(server.url, warnings.append) as post:
        post(ALERT)
    assert (len(server.posts), len(warnings)) == (posts, warned)
    assert "secret" not in str(warnings)


def test_a_stuck_receiver_blocks_nothing_and_the_queue_is_bounded(server, monkeypatch):
    monkeypatch.setattr(webhook, "MOST_WAITING", 2)
    server.awake.clear()
    warnings = []
    with posting(server.url, warnings.append) as post:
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


def test_a_run_posts_in_the_format_that_is_set(server, tmp_path):
    log = write_log(tmp_path / "access.log", on_a_site(crawler(4000)))
    footfall("run", log, f"--set=alerts.webhook={server.url}", "--set=alerts.webhook_format=slack")
    assert [post["blocks"][1]["text"]["text"] for post in server.posts] == ["Leader: GPTBot"] * 2


def test_an_unknown_format_is_refused():
    with pytest.raises(FootfallError, match="webhook_format"):
        configured("alerts.webhook_format=teams")


def led_by(name, **changes):
    names = [Culprit(name, 1, 1)]
    leader = Leader(name, "agent", 1, 1, names, names, names, names)
    return replace(ALERT, leader=leader, **changes)


@pytest.mark.parametrize(
    "name", ["<!channel> <@U1> <https://a.example|b> *c*\n\u202e", "&" * 5000, "\0" * 5000, ""]
)
def test_in_slack_a_strangers_text_stays_text(server, name):
    with posting(server.url, pytest.fail, "slack") as post:
        post(led_by(name))
        post(ALERT)
    message, plain = server.posts
    assert message["text"] == plain["text"]
    assert message["unfurl_links"] is message["unfurl_media"] is False
    assert len(message["blocks"]) == 6
    for block in message["blocks"]:
        text = block["text"].pop("text")
        assert block == {"type": "section", "text": {"type": "plain_text", "emoji": False}}
        assert 0 < len(text) <= 3000
        assert text.isprintable()
        assert not any(each in text for each in ("<", ">", "://"))


@pytest.fixture
def alertmanager(tmp_path, monkeypatch):
    """Gives its URL for alerts. Left to itself, it would end each at once."""
    if not (program := shutil.which("prometheus-alertmanager")):
        pytest.skip("needs prometheus-alertmanager")
    monkeypatch.setattr(webhook, "RENEWAL_SECONDS", 0.05)
    config, address = tmp_path / "alertmanager.yml", f"127.0.0.1:{free_port()}"
    config.write_text("global: {resolve_timeout: 1ms}\nroute: {receiver: a}\nreceivers: [name: a]")
    options = f"--config.file={config}", f"--storage.path={tmp_path}", "--cluster.listen-address="
    with subprocess.Popen([program, *options, f"--web.listen-address={address}"]) as process:
        yield f"http://{address}/api/v2/alerts"
        process.terminate()


def active(url):
    with suppress(OSError), urlopen(url, timeout=5) as page:
        return json.load(page)


async def leaders_become(url, *names):
    def leaders():
        found = active(url)
        return found and [each["annotations"]["leader"] for each in found]

    await until(lambda: leaders() == list(names), f"the leaders {names}")
    return active(url)


@pytest.mark.parametrize("days", [-400, 0, 1], ids=["an old log", "now", "a clock that is ahead"])
async def test_alertmanager_has_one_alert_until_it_is_resolved(alertmanager, days):
    time, warnings = datetime.now(UTC) + timedelta(days), []
    await leaders_become(alertmanager)
    with posting(alertmanager, warnings.append, "alertmanager") as post:
        post(led_by("a", start=time, time=time))
        [first] = await leaders_become(alertmanager, "a")
        post(led_by("b", start=time, time=time))
        [second] = await leaders_become(alertmanager, "b")
        assert first["fingerprint"] == second["fingerprint"]
        post.watch(lambda: [led_by("b", start=time, time=time)])
        await until(lambda: active(alertmanager)[0]["endsAt"] > second["endsAt"], "a renewal")
        post(led_by("b", start=time, time=time, state="resolved"))
    assert active(alertmanager) == warnings == []


async def test_alertmanager_is_told_of_what_fires_and_ends_it_when_nobody_does(
    alertmanager, monkeypatch
):
    monkeypatch.setattr(webhook, "LEASE", timedelta(seconds=2))
    await leaders_become(alertmanager)
    with posting(alertmanager, pytest.fail, "alertmanager") as post:
        post.watch(lambda: [led_by("from before a restart")])
        assert await leaders_become(alertmanager, "from before a restart")
        post.watch(lambda: None)
        assert await leaders_become(alertmanager) == []


async def test_renewals_warn_once_and_do_not_revive_what_is_resolved(server, monkeypatch):
    monkeypatch.setattr(webhook, "RENEWAL_SECONDS", 0.01)
    server.answers, warnings, asked = [400] * 3, [], []
    with posting(server.url, warnings.append, "alertmanager") as post:
        post.watch(lambda: asked.append(1) or [ALERT])
        await until(lambda: len(server.posts) > 3, "renewals")
        post(replace(ALERT, state="resolved"))
        asked.clear()
        await until(lambda: len(asked) > 3, "more rounds")
    assert "resolved" in server.posts[-1][0]["annotations"]["summary"]
    assert len(warnings) == 1

"""Posting alerts as JSON, to Slack or to Alertmanager, on a thread beside the stream."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from html import escape
from http.client import HTTPException
from queue import Empty, Queue
from threading import Event, Thread
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

import msgspec

from footfall.models.records import Alert
from footfall.models.tokens import masked
from footfall.models.traffic.spikes import AlertSettings, opens_incident
from footfall.tools.terminal import printable

# Weeks of alerts. Past this, the receiver is gone and new ones are dropped.
MOST_WAITING = 100
TIMEOUT_SECONDS = 10
# Long enough in all for a receiver to restart.
RETRY_PAUSES = (0.5, 2, 8, 30, 120)
# How long an exit waits for what is not delivered yet.
SHUTDOWN_SECONDS = 5
# How often a firing alert is reposted to Alertmanager, as Prometheus does.
RENEWAL_SECONDS = 60
# Alertmanager ends a firing alert this long after it was last sent: time enough for a restart.
LEASE = timedelta(minutes=5)
# An end time in the future, by Alertmanager's clock, would not resolve the alert.
CLOCK_SKEW = timedelta(minutes=1)
# Escaped, a name is at most five times as long. A section in Slack takes 3,000 characters.
LONGEST_NAME = 300

_FAILURES = OSError, HTTPException, UnicodeError


class _NoRedirects(HTTPRedirectHandler):
    def redirect_request(self, *_: object, **__: object) -> None:
        """Refuse: urllib would follow with a GET, and lose the alert."""


class Webhook:
    """Posts each alert that it is called with, if a URL is set. Warnings omit the secret URL."""

    def __init__(self, settings: AlertSettings, warn: Callable[[str], None]) -> None:
        self._url, self._format, self._warn = settings.webhook, settings.webhook_format, warn
        self._waiting: Queue[Alert | None] = Queue()
        self._abandoned = Event()
        self._last: Alert | None = None  # taken from the queue
        self._firing: Callable[[], list[Alert] | None] = list
        self._is_failing = False  # the last renewal failed
        self._thread = Thread(target=self._run, name="webhook", daemon=True)
        if self._url:
            self._thread.start()

    def watch(self, firing: Callable[[], list[Alert] | None]) -> None:
        """Keep the alerts that `firing` returns alive in Alertmanager. Another thread calls it.

        So renewals carry the current rate, survive a restart, and end if another worker takes over.
        """
        self._firing = firing

    def __call__(self, alert: Alert) -> None:
        if not self._url:
            return
        if self._waiting.qsize() < MOST_WAITING:
            self._waiting.put(alert)
        else:
            self._warn(f"alerts.webhook is too far behind; {alert.id} is not posted")

    def close(self) -> None:
        """Wait a little for undelivered alerts, then give them up."""
        if not self._url:
            return
        self._waiting.put(None)
        self._thread.join(SHUTDOWN_SECONDS)
        if self._thread.is_alive():
            self._abandoned.set()
            self._warn("alerts.webhook has not taken every alert; the alerts output has them all")

    def _run(self) -> None:
        import tenacity  # a run without a webhook need not load it

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_is_retryable),
            wait=tenacity.wait_chain(*map(tenacity.wait_fixed, RETRY_PAUSES)),
            stop=tenacity.stop_after_attempt(len(RETRY_PAUSES) + 1),
            sleep=tenacity.sleep_using_event(self._abandoned),
            reraise=True,
        )
        while (alert := self._next()) and not self._abandoned.is_set():
            self._last = alert
            try:
                retrying(self._deliver, alert)
            except _FAILURES as error:
                self._warn_of(alert, error)

    def _next(self) -> Alert | None:
        """Wait for a record, and meanwhile keep Alertmanager's alert from ending."""
        timeout = RENEWAL_SECONDS if self._format == "alertmanager" else None
        while True:
            try:
                return self._waiting.get(timeout=timeout)
            except Empty:
                self._renew()

    def _renew(self) -> None:
        """Repost the firing alerts, with no retry. Warn only of the first failure in a row."""
        last = self._last
        for alert in self._firing() or ():
            if last and last.state == "resolved" and last.start == alert.start:
                continue  # `_firing` lags behind the records
            try:
                self._deliver(alert)
                self._is_failing = False
            except _FAILURES as error:
                if not self._is_failing:
                    self._warn_of(alert, error)
                self._is_failing = True

    def _warn_of(self, alert: Alert, error: Exception) -> None:
        cause = f"it answered {error.code}" if isinstance(error, HTTPError) else ascii(error)
        self._warn(f"alerts.webhook did not take {alert.id}: {cause}")

    def _body(self, alert: Alert) -> object:
        if self._format == "alertmanager":
            return _alertmanager_body(alert, datetime.now(UTC))
        return _slack_body(alert) if self._format == "slack" else alert

    def _deliver(self, alert: Alert) -> None:
        headers = {"Content-Type": "application/json", "User-Agent": "footfall"}
        request = Request(self._url, msgspec.json.encode(self._body(alert)), headers)
        if not self._abandoned.is_set():
            try:
                build_opener(_NoRedirects).open(request, timeout=TIMEOUT_SECONDS).close()
            except HTTPError as error:
                error.close()
                raise


def _is_retryable(error: BaseException) -> bool:
    return not isinstance(error, HTTPError) or error.code >= 500 or error.code in (408, 429)


def _slack_body(alert: Alert) -> object:
    """Make a Slack message. Text from the log goes only into `plain_text` blocks."""
    headline = _headline(alert)
    lines = [f"{label.capitalize()}: {name}" for label, name in _culprits(alert).items()]
    texts = [escape(line, quote=False).replace("://", "[:]//") for line in (headline, *lines)]
    return {
        "text": headline,  # for notifications, and read as markup
        "blocks": [
            {"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}}
            for text in texts
        ],
        "unfurl_links": False,
        "unfurl_media": False,
    }


def _alertmanager_body(alert: Alert, now: datetime) -> object:
    """Make a body for /api/v2/alerts. Labels identify an alert, so they must never change."""
    end = now + LEASE if alert.state == "firing" else min(alert.time, now - CLOCK_SKEW)
    labels = {
        "alertname": "FootfallRobotSpike",
        "kind": alert.kind,
        "severity": "warning",
        "start": f"{alert.start:%Y-%m-%dT%H:%M:%SZ}",
    }
    annotations = {
        "summary": _headline(alert),
        "id": alert.id,
        "value": str(alert.value),
        "baseline": str(alert.baseline),
        "unit": alert.unit,
    }
    return [
        {
            "labels": labels,
            "annotations": annotations | _culprits(alert),
            "startsAt": min(alert.start, now, end),  # the log's clock may be ahead
            "endsAt": end,
        }
    ]


def _headline(alert: Alert) -> str:
    """Describe an alert in one sentence, with no text from the log."""
    phase = "firing" if opens_incident(alert) else "still firing"
    return (
        f"Robot spike {phase if alert.state == 'firing' else alert.state}: "
        f"{alert.value:,.0f} {alert.unit} a minute, usually {alert.baseline:,.0f}. "
        f"It began at {alert.start:%Y-%m-%d %H:%M} UTC."
    )


def _culprits(alert: Alert) -> dict[str, str]:
    """Name the leading actor, and its top user agent, network, owner and path."""
    top = alert.leader or alert.top
    lists = {"agent": top.agents, "network": top.networks, "owner": top.owners, "path": top.paths}
    names = {"leader": alert.leader.name} if alert.leader else {}
    names |= {label: culprits[0].name for label, culprits in lists.items() if culprits}
    if "path" in names:
        names["path"] = masked(names["path"])
    return {label: printable(name, LONGEST_NAME) or "(none)" for label, name in names.items()}

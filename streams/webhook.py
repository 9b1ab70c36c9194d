"""Posting alerts to a URL from a thread of its own, so that the stream never waits for it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.client import HTTPException
from queue import Queue
from threading import Event, Thread
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

import msgspec

from footfall.models.records import Alert

# Weeks of alerts. Past this, the receiver is gone and new ones are dropped.
MOST_WAITING = 100
ANSWER_SECONDS = 10
# Between attempts: long enough in all for a receiver to restart.
PAUSES = (0.5, 2, 8, 30, 120)
# How long an exit waits for what is not delivered yet.
PARTING_SECONDS = 5


@contextmanager
def webhook(url: str, warn: Callable[[str], None]) -> Iterator[Callable[[Alert], None]]:
    """Gives a function that posts an alert. Without a URL, it does nothing."""
    if not url:
        yield lambda _: None
        return
    courier = _Courier(url, warn)
    courier.start()
    try:
        yield courier.post
    finally:
        courier.close()


class _NoRedirects(HTTPRedirectHandler):
    def redirect_request(self, *_: object, **__: object) -> None:
        """urllib would follow with a GET, and lose the alert."""


class _Courier(Thread):
    """Its warnings leave the URL out, which often holds a secret."""

    def __init__(self, url: str, warn: Callable[[str], None]) -> None:
        super().__init__(name="webhook", daemon=True)
        self._url = url
        self._warn = warn
        self._waiting: Queue[Alert | None] = Queue()
        self._abandoned = Event()

    def post(self, alert: Alert) -> None:
        if self._waiting.qsize() < MOST_WAITING:
            self._waiting.put(alert)
        else:
            self._warn(f"alerts.webhook is too far behind; {alert.id} is not posted")

    def close(self) -> None:
        self._waiting.put(None)
        self.join(PARTING_SECONDS)
        if self.is_alive():
            self._abandoned.set()
            self._warn("alerts.webhook has not taken every alert; the alerts output has them all")

    def run(self) -> None:
        import tenacity  # a run without a webhook need not load it

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_may_pass),
            wait=tenacity.wait_chain(*map(tenacity.wait_fixed, PAUSES)),
            stop=tenacity.stop_after_attempt(len(PAUSES) + 1),
            sleep=tenacity.sleep_using_event(self._abandoned),
            reraise=True,
        )
        while (alert := self._waiting.get()) and not self._abandoned.is_set():
            try:
                retrying(self._deliver, alert)
            except HTTPError as error:
                self._warn(f"alerts.webhook did not take {alert.id}: it answered {error.code}")
            except (OSError, HTTPException, UnicodeError) as error:
                self._warn(f"alerts.webhook did not take {alert.id}: {error!a}")

    def _deliver(self, alert: Alert) -> None:
        headers = {"Content-Type": "application/json", "User-Agent": "footfall"}
        request = Request(self._url, msgspec.json.encode(alert), headers)
        if not self._abandoned.is_set():
            build_opener(_NoRedirects).open(request, timeout=ANSWER_SECONDS).close()


def _may_pass(error: BaseException) -> bool:
    """Whether to retry. Any other refusal below 500 would only be repeated."""
    if not isinstance(error, HTTPError):
        return True
    error.close()
    return error.code >= 500 or error.code in (408, 429)

"""Stopping in good order."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

_STDERR = 2


@contextmanager
def stop_requests() -> Iterator[Event]:
    """An event that Ctrl-C or SIGTERM sets. A second signal has its usual effect."""
    stop = Event()
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def request(*_: object) -> None:
        stop.set()
        restore()

    for number in usual:
        signal.signal(number, request)
    try:
        with surviving_reloads():
            yield stop
    finally:
        restore()


@contextmanager
def surviving_reloads() -> Iterator[None]:
    """Let SIGHUP pass, unless it means that the terminal is gone: then it stops as SIGTERM does.

    logrotate sends it to have files reopened, which they are in any case.
    """
    had_terminal = os.isatty(_STDERR)

    def hang_up(*_: object) -> None:
        if had_terminal and not os.isatty(_STDERR):
            signal.raise_signal(signal.SIGTERM)

    usual = signal.signal(signal.SIGHUP, hang_up)
    try:
        yield
    finally:
        signal.signal(signal.SIGHUP, usual)

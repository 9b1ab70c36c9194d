"""Setting the process up for a long run: its garbage collector and its signals."""

import atexit
import gc
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

_STDERR = 2


def tune_garbage_collector() -> None:
    """Collect seldom: the stages make millions of objects, and no cycles."""
    gc.set_threshold(100_000, 100)  # survivors are state, and seldom worth a second look
    atexit.register(gc.freeze)  # the collections at exit take a sixth of a short run


@contextmanager
def stop_requests(reload: Event | None = None) -> Iterator[Event]:
    """Give an event that Ctrl-C or SIGTERM sets. A second signal has its usual effect."""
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
        with reload_requests(reload or Event()):
            yield stop
    finally:
        restore()


@contextmanager
def reload_requests(reload: Event) -> Iterator[None]:
    """Have SIGHUP set an event, unless it means that the terminal is gone: then it is a SIGTERM."""
    had_terminal = os.isatty(_STDERR)

    def hang_up(*_: object) -> None:
        if had_terminal and not os.isatty(_STDERR):
            signal.raise_signal(signal.SIGTERM)
        else:
            reload.set()

    usual = signal.signal(signal.SIGHUP, hang_up)
    try:
        yield
    finally:
        signal.signal(signal.SIGHUP, usual)

"""Answers that take a scan of the state, and are asked for often."""

import time
from collections.abc import Callable
from threading import Lock
from typing import Generic, TypeVar

# Making an answer again takes at most about this part of the processor from the pipeline.
SHARE = 0.05

T = TypeVar("T")


class Cached(Generic[T]):
    def __init__(
        self, make: Callable[[], T], seconds: float, share: Callable[[], float] = lambda: SHARE
    ) -> None:
        self._make, self._seconds, self._share = make, seconds, share
        self._lock = Lock()
        self._values: list[T] = []
        self._until = 0.0

    def __call__(self) -> T:
        """While one thread makes it anew, the others get the old one."""
        if time.monotonic() >= self._until and self._lock.acquire(blocking=not self._values):
            try:
                if time.monotonic() >= self._until:
                    began = time.thread_time()
                    self._values = [self._make()]
                    rest = max(self._seconds, (time.thread_time() - began) / self._share())
                    self._until = time.monotonic() + rest
            finally:
                self._lock.release()
        return self._values[0]

    def expire(self) -> None:
        """Have the next call make it anew."""
        with self._lock:
            self._until = 0.0

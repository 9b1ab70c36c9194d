"""Receiving what nginx's `access_log syslog:` sends: a UDP datagram for each line."""

import socket
from contextlib import suppress
from queue import Empty, Queue
from threading import Thread

from footfall.models.errors import FootfallError
from footfall.streams.stages.intake import LONGEST_LINE, Lines

# UDP has no way to say "wait", so a thread takes datagrams while the pipeline is busy. Past this
# many they queue in the kernel, which drops what does not fit.
WAITING_LINES = 100_000
KERNEL_BYTES = 8 << 20
BATCH_LINES = 2000


class SyslogReceiver:
    """Listens on a UDP port, and queues the lines."""

    def __init__(self, host: str, port: int) -> None:
        self._name = f"syslog:{port}"
        self._count = 0
        self._queue: Queue[bytes] = Queue(WAITING_LINES)
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        try:
            self._socket.bind((host, port))
        except OSError as error:
            self._socket.close()
            raise FootfallError(f"cannot receive syslog on {host}:{port}: {error}") from None
        with suppress(OSError):
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, KERNEL_BYTES)
        Thread(target=self._listen, daemon=True).start()

    def receive(self, patience: float) -> list[Lines]:
        """Take what has arrived, waiting up to `patience` seconds for the first line."""
        lines: list[str] = []
        with suppress(Empty):
            while len(lines) < BATCH_LINES:
                datagram = self._queue.get(timeout=0 if lines else patience)
                lines += datagram.decode("utf-8", "replace").rstrip("\n\0").split("\n")
        first, self._count = self._count + 1, self._count + len(lines)
        return [Lines(self._name, first, lines)] if lines else []

    def close(self) -> None:
        self._socket.close()

    def _listen(self) -> None:
        with suppress(OSError):
            while True:
                self._queue.put(self._socket.recv(LONGEST_LINE))

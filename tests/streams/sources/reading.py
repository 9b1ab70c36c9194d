"""A feed with no pipeline behind it."""

import bz2
import gzip
import io
import lzma

from xopen import xopen

from footfall.streams.sources.feed import Feed, Inputs
from footfall.streams.sources.log_files import Growth
from footfall.streams.stages.intake import Intake
from footfall.streams.state.store import Store
from tests.harness import Memory, configured, line


def _zstandard(data):
    packed = io.BytesIO()
    with xopen(packed, "wb", format="zst", threads=0) as stream:
        stream.write(data)
    return packed.getvalue()


PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": _zstandard}


def numbered(*span, client="192.0.2.1"):
    return [line(second, f"/{second}", client) for second in range(*span)]


def text_of(lines):
    return "".join(f"{text}\n" for text in lines).encode()


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def pack(path, kind="gz"):
    path.with_name(f"{path.name}.{kind}").write_bytes(PACKERS[kind](path.read_bytes()))
    path.unlink()


class Reader:
    """Each `start` is a new command on the same state."""

    def __init__(self):
        self.warnings, self.feed = [], None
        self._saved = Memory()

    def start(self, *paths, follow=False, batch_bytes=4096, growth=Growth.LATER):
        self.close()
        self._store, intake = Store(self._saved), Intake(configured())
        inputs, warn = Inputs(paths, follow), self.warnings.append
        self.feed = Feed(inputs, self._store, intake, batch_bytes, warn, growth)
        self._batches = iter(self.feed)
        return self

    def batch(self):
        lines = [text for run in next(self._batches, []) for text in run.lines]
        self._saved.update(self._store.changes())
        return lines

    def read(self):
        """Up to the end, or to a quiet moment."""
        return [text for lines in iter(self.batch, []) for text in lines]

    def close(self):
        if self.feed:
            self.feed.close()

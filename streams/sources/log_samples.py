"""A bounded sample of a log, read without a state."""

import select
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from xopen import xopen

from footfall.models.errors import FootfallError
from footfall.streams.sources.cursors import Block, name_of
from footfall.streams.sources.following import files_in
from footfall.streams.sources.pipes import is_pipe, open_pipe, title_of
from footfall.streams.sources.refusals import refusal_of
from footfall.streams.stages.intake import Intake

# Some 4,000 lines.
SAMPLE_BYTES = 1 << 20
# Of a folder, the newest so many are tried.
MOST_FILES = 50
# A pipe that has given something and is then quiet for this long has given its sample.
PATIENCE_SECONDS = 2


class LogSample(NamedTuple):
    """Some lines of one log."""

    name: str
    lines: list[str]
    part: str = ""  # "first" or "newest", unless they are all that the log has
    header: str = ""  # of a W3C log


def files_to_sample(path: Path) -> list[Path]:
    """Give a file itself, or a folder's newest files that are not empty."""
    if not path.is_dir():
        return [path]
    files = sorted(files_in(path), key=lambda file: file.stat().st_mtime, reverse=True)
    return [file for file in files if file.stat().st_size][:MOST_FILES]


def sample_of(path: Path, intake: Intake) -> LogSample:
    """Sample a log. Its newest lines are preferred, since they show the present format."""
    name, is_plain, is_piped = title_of(name_of(path)), True, is_pipe(path)
    try:
        if is_piped:
            data = b"".join(_piped(path))
        else:
            with path.open("rb") as file, xopen(file, "rb", threads=0) as stream:
                data, is_plain = stream.read(SAMPLE_BYTES), stream is file
    except Exception as error:  # each decompressor has errors of its own
        raise FootfallError(f"{name} cannot be read: {error}") from None
    if refusal := refusal_of(data, is_unpacked=not is_plain):
        raise FootfallError(f"{name} {refusal}")
    part, rewriter = "first" * (len(data) >= SAMPLE_BYTES), intake.rewriter()
    lines = rewriter.rewrite(_whole_lines(data), data)
    if part and is_plain and not is_piped and not rewriter.header:
        with path.open("rb") as file:
            file.seek(-SAMPLE_BYTES, 2)
            part, lines = "newest", _whole_lines(file.read(SAMPLE_BYTES))[1:] or lines
    return LogSample(name, lines, part, rewriter.header)


def _whole_lines(data: bytes) -> list[str]:
    """Give the lines, without a last one that is cut off or still being written."""
    return Block(data[: data.rfind(b"\n") + 1] or data).lines()


def _piped(path: Path) -> Iterator[bytes]:
    with open_pipe(path) as pipe:
        size, patience = 0, None
        while size < SAMPLE_BYTES and select.select([pipe], [], [], patience)[0]:
            if not (data := pipe.read(SAMPLE_BYTES)):
                return
            size, patience = size + len(data), PATIENCE_SECONDS
            yield data

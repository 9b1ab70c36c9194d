"""What cannot be read is named, with a way out that works."""

import gzip
import io
import os
import re
import subprocess
import tarfile
import zipfile
from random import Random

import pytest

from tests.harness import footfall, write_log
from tests.streams.sources.reading import PACKERS, numbered, text_of

LOG = text_of(numbered(20))


def tarred(mode="w", layout=tarfile.PAX_FORMAT):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode=mode, format=layout) as archive:
        (member := tarfile.TarInfo("access.log")).size = len(LOG)
        archive.addfile(member, io.BytesIO(LOG))
    return packed.getvalue()


def zipped():
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("access.log", LOG)
    return packed.getvalue()


ENCODINGS = ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
# The content, and what is said of it.
FILES = {
    **{name: (LOG.decode().encode(name), f"is in {name[:6].upper()}; ") for name in ENCODINGS},
    "cr": (LOG.replace(b"\n", b"\r"), "CR for line ends"),
    "tar": (tarred(layout=tarfile.GNU_FORMAT), "is a tar archive"),
    "tar.gz": (tarred("w:gz"), "is a tar archive"),
    "zip": (zipped(), "is a zip archive"),
    "7z": (b"7z\xbc\xaf\x27\x1c\0\4", "is a 7z archive"),
    "lz4": (b"\x04\x22\x4d\x18\x64\x40", "is compressed with LZ4"),
    "twice": (gzip.compress(gzip.compress(LOG)), "still compressed with gzip"),
    "utf-16.gz": (gzip.compress(LOG.decode().encode("utf-16")), "UTF-16 inside; unpack"),
    "binary": (Random(0).randbytes(5000), "is binary data"),
    "error": (b"2025/06/01 00:00:00 [error] 7#7: *1 open() failed\n", "nginx's error log"),
    "w3c": (b"#Fields: date time cs-method cs-uri-stem sc-status\nx\n", "header lacks c-ip"),
}
PIPED = {name: FILES[name] for name in [*ENCODINGS, "cr", "tar", "zip", "binary", "error", "w3c"]}
PIPED |= {kind: (packer(LOG), "is still compressed") for kind, packer in PACKERS.items()}


def is_plain(message):
    return message.isprintable() and "\\x" not in message and "--format" not in message


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_named_for_what_it_is_and_costs_no_other(reader, tmp_path, name):
    (odd := tmp_path / "odd").write_bytes(FILES[name][0])
    other = write_log(tmp_path / "access.log", numbered(50, 60))
    assert [text for text in reader.start(odd, other).read() if "GET" in text] == numbered(50, 60)
    [problem] = reader.feed.problems
    reader.start(tmp_path).read()
    warning = reader.warnings[-1]
    for message in problem, warning, footfall("check", odd, status=1).stdout.splitlines()[-1]:
        assert FILES[name][1] in message
        assert is_plain(message)


@pytest.mark.parametrize("name", PIPED)
def test_so_is_a_pipe(reader, tmp_path, name):
    os.mkfifo(pipe := tmp_path / "pipe")
    (tmp_path / "odd").write_bytes(PIPED[name][0])
    with subprocess.Popen("cat odd > pipe", shell=True, cwd=tmp_path):
        lines = [text for batch in reader.start(pipe).feed for run in batch for text in run.lines]
    [problem] = reader.feed.problems
    assert PIPED[name][1] in problem
    assert is_plain(problem)
    assert not any("GET" in text for text in lines)


@pytest.mark.parametrize("name", [*ENCODINGS, "cr"])
def test_the_way_out_gives_the_log(reader, tmp_path, name):
    (tmp_path / "FILE").write_bytes(FILES[name][0])
    reader.start(tmp_path / "FILE").read()
    [command] = re.findall(r"as: (.*) \| footfall", reader.feed.problems[0])
    assert subprocess.check_output(command, shell=True, cwd=tmp_path) == LOG


def test_so_does_that_of_an_archive(reader, tmp_path):
    (tmp_path / "FILE").write_bytes(FILES["tar.gz"][0])
    (tmp_path / "DIR").mkdir()
    reader.start(tmp_path / "FILE").read()
    subprocess.check_call(reader.feed.problems[0].split("`")[1], shell=True, cwd=tmp_path)
    assert reader.start(tmp_path / "DIR").read() == LOG.decode().splitlines()


def test_a_followed_file_is_refused_once(reader, tmp_path):
    log = write_log(tmp_path / "log", [])
    reader.start(log, follow=True)
    for times in 1, 2:
        log.write_bytes(FILES["utf-16"][0] * times)
        assert reader.batch() == []
    assert ["is in UTF-16" in warning for warning in reader.warnings] == [True]

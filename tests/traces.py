"""A client that gets into every part of the state, and a search for what is left of it."""

import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from zlib import crc32

import duckdb
from msgspec import msgpack

from footfall.streams.state.database import Snapshot
from tests.bursts import CRAWLER, DISGUISE, on_a_site
from tests.harness import BROWSER, MIDNIGHT, line, read_line, time_of
from tests.visits import HOUR, SITE, browsing, hit

AGENTS = BROWSER, CRAWLER, "curl/8.5.0", DISGUISE
END = 4 * HOUR


def lines_of(client, *neighbours):
    """It and its neighbours read, return, probe, crawl and prefetch, and are there at the end."""
    lines = [line(HOUR + n // 3, f"/c/{n}", client, CRAWLER) for n in range(900)]
    for who in *neighbours, client:
        for start in -HOUR, 0, HOUR, END - HOUR - 100:
            lines += browsing(start, client=who)
            lines += [hit(start + 41, "/news/part", SITE + "/news/today", who)]
        lines += [line(t, "/.env", who, AGENTS[2], 404) for t in (-9, -8, END - 5)]
    lines = on_a_site(lines, hours=END // HOUR)
    lines = sorted(
        [*lines, *(line(END - t, "/bare", client, DISGUISE) for t in (30, 1))], key=time_of
    )
    prefetch = {
        "time_iso8601": datetime.fromtimestamp(MIDNIGHT + END, UTC).isoformat(),
        "remote_addr": client,
        "request": "GET /next HTTP/2.0",
        "status": 200,
        "http_user_agent": BROWSER,
        "http_sec_purpose": "prefetch",
    }
    return [f"{client} sent no request", *lines, json.dumps(prefetch)]


def needle(client, *settings):
    """Matches its name, the keys of its visitors, and its checksum."""
    requests = [read_line(line(0, "/", client, agent), *settings) for agent in AGENTS]
    return needle_of(requests[0].client, [each.visitor for each in requests])


def needle_of(name, visitors):
    own = name.partition(".")[0] if name.endswith(".hashed") else name
    # In MessagePack a digit may follow as the next value, but then a length comes before.
    whole = re.escape(msgpack.encode(name)), rb"(%b)(?![0-9])" % re.escape(own.encode())
    checksum = re.escape(msgpack.encode(crc32(name.encode())))
    return re.compile(b"|".join([*whole, checksum, *(each.encode() for each in visitors)]))


def entries(database):
    return dict(Snapshot(database).scan(b""))


def traces(directory, needle):
    """Name each table, archive table and kind of file in which the needle is."""
    while directory.exists():
        with suppress(FileNotFoundError):  # a running process has just replaced one
            return _traces(directory, needle)
    raise FileNotFoundError(directory)


def _traces(directory, needle):
    found = set()
    for current in directory.glob("*/CURRENT"):
        for key, value in entries(current.parent).items():
            if needle.search(key) or needle.search(value):
                found.add(key.partition(b"/")[0].decode())
    for path in filter(lambda each: each.is_file(), directory.rglob("*")):
        if path.suffix == ".parquet":
            rows = duckdb.read_parquet(str(path)).fetchall()
            found |= (
                {f"{path.name.split('-')[0]}.parquet"} if needle.search(b"%a" % rows) else set()
            )
        # Compression may cut a longer name short, so there only one with its length counts.
        matches = needle.finditer(path.read_bytes())
        if any(path.suffix not in (".sst", ".parquet") or not each[1] for each in matches):
            found.add(f"bytes of {path.parent.name}/{path.suffix or path.name}")
    return found

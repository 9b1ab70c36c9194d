"""One cluster, through an erasure with a worker down, and a rebuild from the topics."""

import asyncio
import json
import shutil
import time
from unittest.mock import patch

from footfall.streams.kafka import forget
from tests.cluster import until
from tests.harness import MIDNIGHT, footfall, line
from tests.releases.release import KEY
from tests.traces import END, lines_of, needle, traces

CLIENT, OTHER = "office1", "office10"
# It has the client's checksum and its visitors' keys.
THE_ERASURE = {"erasures.v1", "bytes of decisions/.log", "bytes of decisions/.sst"}


async def test_an_erasure_reaches_every_worker_and_outlasts_a_rebuild(cluster):
    async def erase(client, *options, status=0):
        arguments = "forget", client, "--broker", cluster.broker, *cluster.options, *options
        return (await asyncio.to_thread(footfall, *arguments, status=status)).output

    def requests(worker, client):
        sql = f"SELECT path FROM requests WHERE client = '{client}' ORDER BY ALL"
        found = footfall("query", "--state", worker.state, "--json", sql).stdout
        return [each["path"] for each in json.loads(found)]

    async def is_clean(worker):
        await until(lambda: traces(worker.state, needle(CLIENT)) <= THE_ERASURE, worker.state)

    assert "has no topic" in await erase(CLIENT, status=1)
    cluster.set("pages.fragments=true", "rules.personal_days=90")
    lines = lines_of(CLIENT, OTHER)
    count = sum(text.startswith(f"{OTHER} ") for text in lines)
    a, b = cluster.start("a"), cluster.start("b")
    await asyncio.gather(a.ready(), b.ready())
    cluster.send(lines=lines)
    places = {"visitors.v2", "rules.tallies", "book.counts", "roster.clients.v2", "archive.tail"}
    await until(lambda: len(requests(b, OTHER)) == len(requests(a, OTHER)) == count, "the rows")
    b.stop()
    await until(lambda: not any(a.state.glob("*.shelved")), "the takeover")
    await until(lambda: traces(a.state, needle(CLIENT)) >= places, "its traces")
    assert traces(b.state, needle(CLIENT))

    assert "another privacy.key" in await erase(CLIENT, f"--set={KEY}", status=1)
    said = await erase(CLIENT)
    assert all(each in said for each in ("archived requests", "open sessions", "own rules"))
    await is_clean(a)
    assert not any(
        CLIENT.encode() in m.key + (m.value or b"") for m in await cluster.messages("decisions")
    )

    # A line from before it comes late, and the worker that was down returns.
    cluster.send(lines=[line(END + 1, "/late", client) for client in (CLIENT, OTHER)])
    b = await cluster.start("b").ready()
    for worker in a, b:
        await until(lambda w=worker: "/late" in requests(w, OTHER), "the late line")
        await is_clean(worker)
    kept = requests(a, OTHER)
    assert len(kept) == count + 1

    for worker in a, b:
        worker.stop()
        shutil.rmtree(worker.state)
    with patch.object(forget, "RECEIPT_TIMEOUT_SECONDS", 1):
        assert "has yet to reach archive, rules-0" in await erase("192.0.2.7", status=1)
    c = await cluster.start("c").ready()
    await until(lambda: requests(c, OTHER) == kept, "the rebuilt archive")
    await is_clean(c)
    assert not requests(c, "192.0.2.7")

    cluster.send("-", "--flush", lines=[line(int(time.time()) - MIDNIGHT, "/new", CLIENT)])
    assert await until(lambda: requests(c, CLIENT), "its new request") == ["/new"]

    def ends(messages):
        found = (json.loads(each.value) for each in messages)
        return [
            s["pages"] for s in found if s["client"] == CLIENT and s["end"] > "2025-06-01T03:30"
        ]

    assert ends(await cluster.messages("sessions", ends)) == [["/new"]]

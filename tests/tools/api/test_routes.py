import asyncio
import json
from base64 import b64encode

import pytest
from jsonschema import validate

from footfall.tools.synthetic.generator import START
from tests import hostile, seekers
from tests.cluster import free_port, until
from tests.harness import MIDNIGHT, footfall, line, time_of, write_log
from tests.live import Port, following

ROBOT = "192.0.2.66"
# Enough of the synthetic day for predictions and a link to suggest.
HOURS = 9


@pytest.fixture(scope="module")
def lines():
    lines = [
        text
        for text in seekers.traffic(misled=30)
        if time_of(text) < START - MIDNIGHT + HOURS * 3600
    ]
    end = time_of(lines[-1])
    return lines + [line(end + 4000 + n // 5, f"/{n}", ROBOT, "EvilBot") for n in range(3000)]


def knows_all(port, lines):
    report = port.json("/v1/report", parts="subject")
    return report and report["parties"][-1]["requests"] == len(lines) and port.json("/v1/alerts")


def has_heard_of_every_stage(port):
    """On Kafka each task commits in its own time."""
    clients = ROBOT, *(f"10.9.{n}.1" for n in range(20))
    verdicts = (port.json("/v1/verdict", client=client)["time"] for client in clients)
    return all(verdicts) and port.json("/v1/predictions", page="/shop/basket")["next"]


def check_answers(port):
    described = port.json("/openapi.json")

    def answer(path, **query):
        [content] = described["paths"][path]["get"]["responses"]["200"]["content"].values()
        found = port.json(path, **query)
        validate(found, content["schema"] | {"components": described["components"]})
        return found

    assert answer("/v1/predictions", page="/shop/basket?x=1")["next"][0]["pages"] == [
        "/shop/checkout"
    ]
    assert answer("/v1/predictions", page="/", client="10.9.1.1")["next"]
    verdict = answer("/v1/verdict", client=ROBOT)
    assert (verdict["verdict"], verdict["reasons"]) == ("robot", ["its user agent names EvilBot"])
    assert {answer("/v1/verdict", client=f"10.9.{n}.1")["verdict"] for n in range(20)} == {"human"}
    assert answer("/v1/verdict", client="2001:db8:9::9")["time"] is None
    assert answer("/v1/alerts")[0]["top"]["agents"][0]["name"] == "EvilBot"
    assert answer("/v1/links")[0]["target"] == seekers.TARGET
    rules = answer("/v1/speculation-rules", page="/guides/sowing")
    assert rules["prefetch"][0]["urls"][0] == "/shop/seeds"


@pytest.mark.slow
async def test_a_run_answers_as_its_description_says(lines, tmp_path):
    with following(write_log(tmp_path / "log", lines), "ants.seconds=60") as port:
        await until(lambda: knows_all(port, lines), "the lines")
        check_answers(port)
        for path, query, status, error in [
            ("/v1/verdict", {}, 400, "client is missing"),
            ("/v1/verdict", {"client": hostile.TEXT}, 400, "must be an address"),
            ("/v1/alerts", {"x": "1"}, 400, "x is not known"),
            ("/v1/predictions", {"page": "a.png"}, 400, "path of a page"),
            ("/v1/report", {"start": "Monday"}, 400, "'Monday' is no time"),
            ("/v1/report", {"last": "-5"}, 400, "`last` takes seconds"),
            ("/v1/report", {"parts": "path FROM x --"}, 400, "parts takes host"),
            ("/v1/report", {"sql": "SELECT 1"}, 400, "sql is not known"),
            ("/v2", {}, 404, "openapi.json"),
        ]:
            response = port.get(path, **query)
            assert (response.status, error in json.loads(response.body)["error"]) == (status, True)
        assert port.get("/v1/report", {"Host": "evil.example"}).status == 421


async def test_any_worker_answers_for_the_whole_cluster(cluster, lines):
    cluster.set("ants.seconds=60", "kafka.partitions=2", "kafka.site_partitions=3")
    workers = cluster.start("a"), cluster.start("b")
    await asyncio.gather(*(worker.ready() for worker in workers))
    cluster.send(lines=[*lines, "junk"])
    for port in (ports := [Port(worker.port) for worker in workers]):
        await until(lambda port=port: knows_all(port, lines), "the lines")
        await until(lambda port=port: has_heard_of_every_stage(port), "the other stages")
        check_answers(port)
        assert [each["count"] for each in port.json("/v1/report")["rejected"]] == [1]

    def robots_sessions():
        return port.json("/v1/report", client=ROBOT, parts="sessions")["sessions"]

    assert port.json("/v1/search", text=ROBOT)[0]["requests"] == 3000
    assert robots_sessions()[0]["reasons"] == ["its user agent names EvilBot"]
    for port in ports:
        await until(lambda port=port: port.json("/v1/status")["state"] == "quiet", "the calm")
        assert port.json("/v1/status")["last_line"] == MIDNIGHT + time_of(lines[-1])
    cluster.send(lines=[line(time_of(lines[-1]) + 1, "/new", ROBOT, "EvilBot")])
    await until(lambda: robots_sessions()[0]["requests"] == 3001, "one more line")


async def test_a_token_guards_all_but_the_checks(tmp_path):
    log = write_log(tmp_path / "log", [line(0)])
    refusal = footfall("run", log, "--port", free_port(), "--set=http.bind=0.0.0.0", status=2)
    assert "set http.token" in refusal.stderr
    with following(log, "http.token=sesame") as port:
        await until(lambda: is_up(port), "the port")
        tokens = (
            "",
            "Bearer wrong",
            "Basic !",
            "Bearer sesame",
            f"Basic {b64encode(b'me:sesame').decode()}",
        )
        found = [port.get("/", {"Authorization": token}).status for token in tokens]
        assert found == [401, 401, 401, 200, 200]
        assert "http.token" in footfall("export", "nginx", "--url", port.url, status=1).stderr
        footfall("export", "nginx", "--url", port.url, env={"FOOTFALL_HTTP_TOKEN": "sesame"})


def is_up(port):
    try:
        return port.get("/healthz").status == 200
    except ConnectionError:
        return False

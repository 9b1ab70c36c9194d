"""The README's example shows a new user every part."""

import gzip
import json
import re
from ipaddress import ip_address, ip_network

import pytest
from jsonschema import Draft202012Validator
from protego import Protego

from footfall.models.records import OUTPUTS
from tests.harness import ROOT, footfall, line, records, write_log
from tests.tools.synthetic.test_generator import RESERVED

EXAMPLE = ROOT / "examples" / "access.log.gz"
QUICK = "--set=ants.seconds=60"
QUERIES = re.findall(r"```sql\n(.*?)```", (ROOT / "docs" / "archive.md").read_text(), re.DOTALL)


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    out = tmp_path_factory.mktemp("example")
    footfall("run", EXAMPLE, "--out", out, "--state", out / "state", "--set=robots.retrain=false")
    return out / "state"


def rows(state, sql):
    return json.loads(footfall("query", "--state", state, "--json", sql).stdout)


def test_it_is_what_the_command_writes():
    """To renew it: footfall generate --example | gzip -9n > examples/access.log.gz"""
    written = footfall("generate", "--example").stdout
    assert written.splitlines() == gzip.decompress(EXAMPLE.read_bytes()).decode().splitlines()
    clients = {ip_address(text.partition(" ")[0]) for text in written.splitlines()}
    networks = list(map(ip_network, RESERVED))
    assert all(any(client in network for network in networks) for client in clients)


def test_it_has_a_spike_whose_rows_are_its_records(state):
    alerts = records(state.parent, "alerts")
    assert [alert["state"] for alert in alerts] == ["firing", "resolved"]
    assert rows(state, "FROM alerts ORDER BY time") == alerts


@pytest.mark.parametrize("name", [*OUTPUTS, "links"])
def test_each_record_fits_its_schema_and_has_all_its_fields(state, name, tmp_path):
    if name == "links":
        found = json.loads(footfall("links", "--state", state, "--json", QUICK).stdout)
    elif name == "rejects":
        footfall("run", write_log(tmp_path / "log", [line(0), "junk"]), "--out", tmp_path)
        found = records(tmp_path, name)
    else:
        found = records(state.parent, name)[::7]
    schema = json.loads(footfall("schema", name).stdout)
    Draft202012Validator.check_schema(schema)
    validator = Draft202012Validator(schema)
    for record in found:
        validator.validate(record)
    assert not validator.is_valid(found[0] | {"id": 7})
    assert found[0].keys() == schema["$defs"][schema["$ref"].split("/")[-1]]["properties"].keys()


def test_a_session_has_the_kind_and_actor_of_its_final_verdict(state):
    finals = (each for each in records(state.parent, "verdicts") if each["final"])
    expected = {each["session"]: (each["kind"], each["actor"]) for each in finals}
    assert {s["id"]: (s["kind"], s["actor"]) for s in records(state.parent, "sessions")} == expected
    assert {("search_engine", "Googlebot"), (None, None)} < set(expected.values())


def test_it_has_a_campaign_and_crawlers_of_unlike_costs(state):
    costs = {row["actor"]: row for row in rows(state, QUERIES[0])}
    [campaign] = (row for actor, row in costs.items() if actor.startswith("campaign-"))
    assert campaign["kind"] == "disguised"
    assert campaign["requests"] > 200
    assert costs.keys() > {"Googlebot", "bingbot", "ClaudeBot"}
    assert costs["Bytespider"]["bytes"] > 4 * costs["GPTBot"]["bytes"]
    assert costs["GPTBot"]["server_seconds"] > costs["Bytespider"]["server_seconds"] > 0


def test_one_crawler_disobeys_its_robots_txt(state):
    rules = Protego.parse((EXAMPLE.parent / "robots.txt").read_text())
    fetched = rows(state, "SELECT DISTINCT actor, path FROM requests WHERE kind != 'disguised'")
    assert {row["actor"] for row in fetched if not rules.can_fetch(row["path"], row["actor"])} == {
        "Bytespider"
    }


def test_search_engines_and_assistants_refer_people(state):
    referers = rows(state, "SELECT DISTINCT referer FROM requests WHERE verdict = 'human'")
    assert {"https://chatgpt.com/", "https://www.google.com/"} < {r["referer"] for r in referers}


@pytest.mark.parametrize("sql", QUERIES, ids=range(len(QUERIES)))
def test_each_query_of_the_manual_finds_something(state, sql):
    assert None not in rows(state, sql)[0].values()


async def test_the_simulations_page_shows_the_first_suggestion_and_its_gain(
    state, tmp_path, browser
):
    suggested = footfall("links", "--state", state).stdout
    assert suggested.startswith("1. Link to /about/delivery from /shop/\n")
    gain = re.search(r"Simulated: (throughput \+.*)", suggested)[1]
    printed = footfall("simulate", "--state", state, "--html", tmp_path / "ants.html").stdout
    assert f"Added: /shop/ -> /about/delivery\nGain: {gain}\n" in printed

    await browser.goto((tmp_path / "ants.html").as_uri())
    parts = [await browser.inner_text(part) for part in ("#about", "#figures", "#footnote")]
    assert " ".join(parts).replace("→", "->").split() == printed.split()
    assert await browser.locator("#after .trail.changed").count() == 1

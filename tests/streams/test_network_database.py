"""The owners of networks: in records, campaigns, alerts and the report, and as evidence."""

import gzip

import pytest
from mmdb_writer import MMDBWriter
from netaddr import IPSet

from footfall.streams.settings import SettingsError
from tests.harness import BROWSER, Bench, configured, footfall, line, records, time_of, write_log
from tests.networks import CLOUD, PROVIDER, database
from tests.pages import data_of
from tests.visits import A_PERSON_BEFORE, CLIENT, HOUR, SITE, browsing, hit, with_assets


def last_verdict(lines, *settings):
    bench = Bench(*settings).feed(*sorted([*A_PERSON_BEFORE, *lines], key=time_of)).flush()
    return [each for each in bench.out["verdicts"] if each["client"] == CLIENT][-1]


def lone_pages(count, time=0):
    """From 15 networks of the cloud, each with a user agent of its own."""
    return [
        hit(
            time + n // 4,
            f"/a/{n}",
            client=f"203.0.{n % 15}.{n // 15}",
            agent=f"{BROWSER} {n % 15}",
        )
        for n in range(count)
    ]


def test_records_name_the_owner_of_whatever_has_one(tmp_path):
    clients = CLIENT, "192.0.2.1", "198.51.100.1", "2001:db8::1", "pc.example.net"
    bench = Bench(database(tmp_path)).feed(*(line(0, client=each) for each in clients)).flush()
    for output in "sessions", "verdicts":
        owners = {each["client"]: each["owner"] for each in bench.out[output]}
        assert [owners[client] for client in clients] == [CLOUD, PROVIDER, None, None, None]


def test_the_owner_is_found_before_the_address_is_hashed(tmp_path):
    bench = Bench(database(tmp_path), f"privacy.key={BROWSER}").feed(hit(0, "/")).flush()
    assert bench.sessions[0]["owner"] == CLOUD


def test_a_host_holds_a_browser_in_doubt_until_it_follows_a_link(tmp_path):
    setting = database(tmp_path)
    assert last_verdict(with_assets(0, "/a"))["verdict"] == "human"
    assert last_verdict(with_assets(0, "/a"), setting)["verdict"] == "undecided"
    assert last_verdict(browsing(), setting)["verdict"] == "human"


@pytest.mark.parametrize(
    "lines",
    [with_assets(0, "/a"), browsing(), [hit(0, "/a"), hit(30, "/b", SITE + "/a")]],
    ids=["one page", "browsing", "warm cache"],
)
def test_an_owner_full_of_robots_makes_no_person_one(lines, tmp_path):
    verdict = last_verdict([*lone_pages(300, -3000), *lines], database(tmp_path))
    assert verdict["verdict"] != "robot"


def test_campaigns_in_one_cloud_are_one_actor_in_alerts_and_in_the_report(tmp_path):
    calm = [line(n, "/x.txt", "198.51.100.7") for n in range(30, 2 * HOUR, 30)]
    lines = sorted([*A_PERSON_BEFORE, *calm, *lone_pages(1500, HOUR)], key=time_of)
    log = write_log(tmp_path / "log", lines)

    def actors(*options):
        footfall("run", log, "--out", tmp_path, *options, page=bool(options))
        return {each["actor"] for each in records(tmp_path, "verdicts")} - {None}

    assert len(actors()) >= 15
    assert actors("--set", database(tmp_path)) == {"Example Hosting"}
    assert [each["name"] for each in records(tmp_path, "alerts")[0]["top"]["owners"]] == [CLOUD]
    report = data_of(tmp_path / "report.html")
    assert (report["owners"][0]["name"], report["credits_db_ip"]) == (CLOUD, True)


def test_a_file_that_is_no_such_database_is_refused(tmp_path):
    database(tmp_path)
    whole = (tmp_path / "asn.mmdb").read_bytes()
    cities = MMDBWriter(database_type="GeoLite2-City")
    cities.insert_network(IPSet(["192.0.2.0/24"]), {"city": "Example"})
    cities.to_db_file(str(tmp_path / "city"))
    for name, content in {"packed": gzip.compress(whole), "cut": whole[:99], "empty": b""}.items():
        (tmp_path / name).write_bytes(content)
    causes = {"absent": "cannot read", "city": "like GeoLite2-ASN"}
    for name in "absent", "city", "packed", "cut", "empty":
        with pytest.raises(SettingsError, match=causes.get(name, "not a whole MaxMind DB file")):
            configured(f"networks.database={tmp_path / name}")

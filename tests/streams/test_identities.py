import json
import socketserver
import threading

import dns.message
import dns.rcode
import dns.reversename
import dns.rrset
import pytest

from footfall.models.robots.agents import Crawler
from footfall.streams import reverse_dns
from footfall.streams.identities import Identities, decisive_ranges, read_ranges
from footfall.streams.settings import SettingsError
from tests.harness import Bench, configured, footfall, line

GOOGLEBOT = Crawler("Googlebot", "search_engine")
PUBLISHED = json.dumps(
    {
        "creationTime": "2025-06-01T00:00:00",
        "prefixes": [{"ipv4Prefix": "192.0.2.0/28"}, {"ipv6Prefix": "2001:db8:1::/64"}],
    }
)
PLAIN = "\ufeff# ours\r\n192.0.2.0/28  # here\r\n\r\n2001:db8:1::/64\r\n"
FAILS, SILENT = "fails", "silent"

# An address, its name, where that name leads, and what follows for a Googlebot.
LOOKUPS = [
    ("192.0.2.21", "a.googlebot.com.", "192.0.2.21", "verified"),
    ("2001:db8::22", "B.GoogleBot.com.", "2001:db8::22", "verified"),
    ("192.0.2.23", "c.googlebot.com.", "192.0.2.99", "impostor"),
    ("192.0.2.24", "d.googlebot.com.", None, "impostor"),
    ("192.0.2.25", "e.notgooglebot.com.", "192.0.2.25", "impostor"),
    ("192.0.2.26", "googlebot.com.example.net.", "192.0.2.26", "impostor"),
    ("192.0.2.27", r"g\.googlebot.com.", "192.0.2.27", "impostor"),
    ("192.0.2.28", "h.googlebot.com.", FAILS, "unverified"),
    ("192.0.2.29", FAILS, None, "unverified"),
    ("192.0.2.30", SILENT, None, "unverified"),
    ("192.0.2.31", None, None, "unverified"),
]
BAIDU_LOOKUPS = [
    ("192.0.2.41", "a.crawl.baidu.com.", "192.0.2.41", "verified"),
    ("192.0.2.42", "b.crawl.baidu.com.", None, "unverified"),
    ("192.0.2.43", "c.crawl.baidu.com.", "192.0.2.99", "impostor"),
    ("192.0.2.44", "d.example.net.", None, "impostor"),
]
KNOWN = LOOKUPS + BAIDU_LOOKUPS
ZONE = {str(dns.reversename.from_address(address)): name for address, name, _, _ in KNOWN}
ZONE |= {name.lower(): target for _, name, target, _ in KNOWN if name}


class Answering(socketserver.BaseRequestHandler):
    def handle(self):
        query = dns.message.from_wire(self.request[0])
        [question], response = query.question, dns.message.make_response(query)
        self.server.asked.append(name := str(question.name).lower())
        self.server.may_answer.wait()
        if (answer := ZONE.get(name)) in (None, FAILS):
            response.set_rcode(dns.rcode.SERVFAIL if answer else dns.rcode.NXDOMAIN)
        elif answer != SILENT:
            response.answer.append(dns.rrset.from_text(name, 60, "IN", question.rdtype, answer))
        if answer != SILENT:
            self.request[1].sendto(response.to_wire(), self.client_address)


@pytest.fixture
def resolver():
    with socketserver.UDPServer(("127.0.0.1", 0), Answering) as server:
        server.asked, server.may_answer = [], threading.Event()
        server.may_answer.set()
        server.setting = f"crawlers.resolver=127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.may_answer.set()
        finish_lookups()
        server.shutdown()


def finish_lookups():
    for thread in threading.enumerate():
        if thread.name == "reverse-dns":
            thread.join()


def asking(resolver, *assignments):
    settings = configured("crawlers.reverse_dns=true", resolver.setting, *assignments)
    return Identities(settings.crawlers)


def settled(identities, client, crawler=GOOGLEBOT):
    identities.of(client, crawler)
    finish_lookups()
    return identities.of(client, crawler)


def ranges(folder, content):
    (folder / "ranges").write_text(content, "utf-8", "surrogateescape")
    return f"crawlers.ranges={{googlebot='{folder / 'ranges'}'}}"


@pytest.mark.parametrize("content", [PUBLISHED, PLAIN], ids=["published", "plain"])
def test_a_range_file_settles_its_crawlers_only(content, tmp_path):
    identities = Identities(configured(ranges(tmp_path, content)).crawlers)
    for client, name, identity in [
        ("192.0.2.15", "Googlebot", "verified"),
        ("2001:db8:1::5", "Googlebot-Image", "verified"),
        ("192.0.2.16", "Googlebot", "impostor"),
        ("192.0.2.1", "bingbot", "unverified"),
        ("crawl.googlebot.com", "Googlebot", "unverified"),
    ]:
        assert identities.of(client, Crawler(name, "other")) == identity


def test_verdicts_carry_the_identity(tmp_path):
    lines = [
        line(0, client=client, agent="Googlebot/2.1") for client in ("192.0.2.1", "192.0.2.99")
    ]
    verdicts = Bench(ranges(tmp_path, PUBLISHED)).feed(*lines).flush().out["verdicts"]
    assert {(v["client"], v["identity"]) for v in verdicts} == {
        ("192.0.2.1", "verified"),
        ("192.0.2.99", "impostor"),
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no address ranges"),
        ('{"prefixes": []}', "holds no address ranges"),
        ("192.0.2.0/24\n<html>", "line 2, '<html>', is not a network"),
        ('{"prefixes": [{"ipv4Prefix": "private"}]}', "'private', is not a network"),
        ('{"error": 404}', "prefixes"),
        ("\udcff", "not a file of address ranges"),
    ],
)
def test_a_bad_file_stops_the_start(content, message, tmp_path):
    result = footfall("run", "-", "--set", ranges(tmp_path, content), status=1)
    assert f"{tmp_path / 'ranges'}: " in result.stderr
    assert message in result.stderr


@pytest.mark.parametrize(
    "assignment",
    ["resolver=dns.example", "resolver=127.0.0.1:0", "domains={a='com'}", "domains={''='a.b'}"],
)
def test_a_bad_setting_is_refused(assignment):
    with pytest.raises(SettingsError, match="crawlers"):
        configured(f"crawlers.{assignment}")


@pytest.mark.parametrize(("client", "name", "target", "identity"), LOOKUPS)
def test_reverse_dns(client, name, target, identity, resolver, monkeypatch):
    if name == SILENT:
        monkeypatch.setattr(reverse_dns, "TIMEOUT_SECONDS", 0.1)
    assert settled(asking(resolver), client) == identity


@pytest.mark.parametrize(("client", "name", "target", "identity"), BAIDU_LOOKUPS)
def test_baidu_may_lack_a_forward_record(client, name, target, identity, resolver):
    assert settled(asking(resolver), client, Crawler("Baiduspider", "search_engine")) == identity


def test_nothing_is_asked_by_default_or_of_a_crawler_without_domains(resolver):
    assert settled(Identities(configured(resolver.setting).crawlers), "192.0.2.21") == "unverified"
    assert settled(asking(resolver), "192.0.2.21", Crawler("OurBot", "other")) == "unverified"
    assert not resolver.asked


def test_more_domains(resolver):
    identities = asking(resolver, "crawlers.domains={ourbot=['example.net']}")
    assert settled(identities, "192.0.2.26", Crawler("OurBot", "other")) == "verified"


def test_dns_is_asked_about_what_the_ranges_lack(resolver, tmp_path):
    identities = asking(resolver, ranges(tmp_path, PUBLISHED))
    assert (settled(identities, "192.0.2.1"), resolver.asked) == ("verified", [])
    assert settled(identities, "192.0.2.21") == "verified"


def test_nobody_waits_for_an_answer_and_it_is_asked_for_once(resolver):
    identities = asking(resolver)
    resolver.may_answer.clear()
    assert {identities.of("192.0.2.21", GOOGLEBOT) for _ in range(50)} == {"unverified"}
    resolver.may_answer.set()
    assert settled(identities, "192.0.2.21") == "verified"
    assert resolver.asked == ["21.2.0.192.in-addr.arpa.", "a.googlebot.com."]


def test_a_failure_is_asked_about_again(resolver, monkeypatch):
    monkeypatch.setattr(reverse_dns, "FAILURE_SECONDS", 0)
    identities = asking(resolver)
    assert settled(identities, "192.0.2.29") == "unverified"
    finish_lookups()
    monkeypatch.setitem(ZONE, "29.2.0.192.in-addr.arpa.", "host.example.net.")
    assert settled(identities, "192.0.2.29") == "impostor"


def test_a_flood_is_bounded(resolver, monkeypatch):
    monkeypatch.setattr(reverse_dns, "MOST_WAITING", 5)
    monkeypatch.setattr(reverse_dns, "MOST_ANSWERS", 3)
    identities = asking(resolver)
    assert settled(identities, "192.0.2.21") == "verified"
    resolver.may_answer.clear()
    for number in range(100):
        identities.of(f"198.51.100.{number}", GOOGLEBOT)
    resolver.may_answer.set()
    finish_lookups()
    assert len(set(resolver.asked)) <= 2 + 5 + reverse_dns.MOST_THREADS
    assert identities.of("192.0.2.21", GOOGLEBOT) == "unverified"


def test_amazons_keys_and_bare_addresses_are_read(tmp_path):
    published = {
        "prefixes": [
            {"ip_prefix": "192.0.2.0/28", "service": "AMAZON"},
            {"ipv4Prefix": "192.0.2.99"},
            {"ipv6_prefix": "2001:db8:1::/64"},
        ],
        "ipv6_prefixes": [{"ipv6_prefix": "2001:db8:2::/64"}],
    }
    (tmp_path / "ranges").write_text(json.dumps(published))
    expected = ["192.0.2.0/28", "192.0.2.99/32", "2001:db8:1::/64", "2001:db8:2::/64"]
    assert read_ranges(tmp_path / "ranges") == expected


def test_range_files_are_read_only_when_the_settings_are_loaded(tmp_path):
    (file := tmp_path / "ranges").write_text("192.0.2.0/24")
    settings = configured(f'crawlers.ranges={{Googlebot="{file}"}}').crawlers
    file.unlink()
    assert Identities(settings).of("192.0.2.1", GOOGLEBOT) == "verified"
    assert decisive_ranges(settings) == {"Googlebot": ["192.0.2.0/24"]}

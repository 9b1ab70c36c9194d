import gzip
import re
from asyncio import to_thread

import pytest
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from footfall.streams.kafka import topics
from footfall.streams.sources.log_samples import SAMPLE_BYTES
from tests.cluster import free_port
from tests.harness import ROOT, footfall, line, write_log
from tests.nginx import PAGES

MORE = ROOT / "tests" / "log-forms" / "more"
USUAL = "$http_sec_purpose $http_accept_language $http_sec_fetch_site $host $request_time"
CLICKS = [line(n, f"/{n}", referer="https://example.org/") for n in range(30)]
PIPE = "$msec|$remote_addr|$request|$status"


def said(kind, *arguments, status=0):
    printed = footfall("check", *arguments, status=status).stdout
    return "\n".join(re.findall(rf"^{kind} +(.*)", printed, re.MULTILINE))


def lacking(*arguments):
    return set(re.findall(r"no line has (.*?):", said("advice", *arguments)))


@pytest.mark.parametrize(
    ("lines", "flags", "variables"),
    [
        ([line(0)], [], USUAL),
        ([line(0, agent=None)], [], f"{USUAL} $http_user_agent $http_referer"),
        ([line(0)], ['--set=proxies.trusted=["private"]'], f"{USUAL} $http_x_forwarded_for"),
        ([f'{line(0)} "10.0.0.1"'], ['--set=proxies.trusted=["private"]'], USUAL),
        ([f"example.org {line(0)} rt=0.001"], [], " ".join(USUAL.split()[:3])),
        (
            (MORE / "iis.log").read_text().splitlines(),
            [],
            USUAL.replace("$request_time", "$server_protocol $body_bytes_sent"),
        ),
    ],
)
def test_what_a_log_lacks_is_advice(tmp_path, lines, flags, variables):
    assert lacking(write_log(tmp_path / "log", lines), *flags) == set(variables.split())
    assert [path.name for path in tmp_path.iterdir()] == ["log"]


@pytest.mark.parametrize(
    ("lines", "words", "mended"),
    [
        (CLICKS, "no line is for a stylesheet", [*CLICKS, line(0, "/a.css")]),
        ([line(0, client=f"10.0.0.{n}") for n in range(9)], "proxies.trusted", CLICKS),
        ([line(0, agent="-")] * 3, "has a user agent", CLICKS),
        ([line(10**10)], "in the future", CLICKS),
        ([], "no lines yet", CLICKS),
    ],
)
def test_other_advice(tmp_path, lines, words, mended):
    assert words in said("advice", write_log(tmp_path / "log", lines))
    assert words not in said("advice", write_log(tmp_path / "log", mended))


def test_a_misspelt_variable_is_a_fault_and_the_sites_are_named(tmp_path, monkeypatch):
    log = write_log(tmp_path / "log", [f"web.example.org {line(0)}"])
    monkeypatch.setenv("FOOTFALL_SERVICE_HOST", "10.0.0.1")
    assert "names 1 site: web.example.org" in said("ok", log)
    monkeypatch.setenv("FOOTFALL_PRIVACYKEY", "sixteen characters")
    assert "did you mean FOOTFALL_PRIVACY_KEY?" in said("fault", status=1)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--set robots.model=log", "not a usable robot model"),
        ("--set links.site=log", "is not a site file"),
        ("--set kafka.tls.enabled=true --set kafka.tls.ca_file=log", "[kafka.tls]"),
        ('--set prefetch.exclude=["logout"]', "'logout' can match no path"),
        ("absent log", "cannot read absent"),
        ("cut.gz", "cut.gz cannot be read"),
        ("mixed", "30 of its 40 lines can be read. One that cannot ('junk')"),
        (f"log --format {PIPE}", "$msec starts at column 1, and no '|' follows it"),
    ],
)
def test_a_fault(tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    log = write_log(tmp_path / "log", CLICKS)
    write_log(tmp_path / "mixed", CLICKS + ["junk"] * 10)
    (tmp_path / "cut.gz").write_bytes(gzip.compress(log.read_bytes())[:-20])
    assert words in said("fault", *arguments.split(), status=1)


@pytest.mark.parametrize(
    ("assignment", "status"),
    [
        ("networks.database=gone", 2),
        ('crawlers.ranges={a="gone"}', 1),
        ("report.robots_txt=gone", 2),
    ],
)
def test_a_file_that_the_settings_open_is_named_too(assignment, status):
    assert "gone" in footfall("check", "--set", assignment, status=status).stderr


def test_a_folder_may_hold_an_error_log_and_a_key_keeps_lines_private(tmp_path):
    write_log(tmp_path / "access.log", [*CLICKS, line(0)[:40]])
    write_log(tmp_path / "error.log", ["2025/06/01 00:00:00 [error] 7#7: client: 192.0.2.1"])
    printed = footfall("check", tmp_path, f"--set=privacy.key={'k' * 16}").stdout
    assert "30 of its 31 lines" in printed
    assert "nginx's error log" in printed
    assert "192.0.2.1" not in printed


def test_only_the_newest_lines_of_a_huge_log_are_read(tmp_path):
    newest = f"example.org {line(0, '/' + 'a' * 1000)}\n".encode()
    with (tmp_path / "log").open("wb") as log:
        log.write(f"{line(0)}\n".encode())
        log.seek(1 << 36)  # a hole, which takes no room
        log.write(newest * (SAMPLE_BYTES // len(newest) + 1))
    assert lacking(tmp_path / "log") == set(USUAL.split()) - {"$host"}


async def test_the_printed_format_works_in_nginx_and_its_log_lacks_nothing(nginx, tmp_path):
    flags = ['--set=proxies.trusted=["private"]', "--set=sessions.by_cookie=id"]
    before = footfall("check", write_log(tmp_path / "log", [line(0, agent=None)]), *flags).stdout
    assert before.count("no line has") == 9
    [directive] = re.findall(r"^log_format .*?;$", before, re.MULTILINE | re.DOTALL)
    await nginx.start(http=directive, form=re.search(r"^access_log \S+ (\w+);", before, re.M)[1])
    for page in PAGES:
        for path in page, "/static/site.css":
            nginx.get(path, "192.0.2.1", Referer=nginx.url, Cookie="a=b; id=7")
    nginx.close()
    after = footfall("check", nginx.log, *flags).stdout
    assert [row.split()[0] for row in after.splitlines()] == ["ok"] * 3
    assert "40 of its 40 lines" in after
    assert footfall("parse", nginx.log, *flags).stdout.count('"client":"192.0.2.1"') == 40


def test_a_broker_that_is_not_there():
    address = f"127.0.0.1:{free_port()}"
    assert f"cannot use Kafka at {address}" in said("fault", "--broker", address, status=1)


async def test_a_cluster_is_checked_and_left_as_it_was(cluster, tmp_path):
    admin = AIOKafkaAdminClient(bootstrap_servers=cluster.broker)

    async def contents():
        names = {name for name in await admin.list_topics() if cluster.prefix in name}
        groups = await admin.list_consumer_groups()
        return names, {name for name, *_ in groups if not re.match("t[0-9a-f]{8}", name)}

    async def checked(*flags, status=0):
        before = await contents()
        options = "--broker", cluster.broker, *cluster.options, *flags
        result = await to_thread(footfall, "check", *options, status=status)
        assert await contents() == before
        return result.stdout

    await admin.start()
    try:
        assert f"0 of the {len(topics.LAYOUTS)} topics exist" in await checked()
        assert "replication is 2" in await checked("--set=kafka.replication=2", status=1)
        await cluster.produce([(n % 2, line(n).encode()) for n in range(3000)])
        cluster.send("-", "--format", PIPE, lines=["1748736000.0|192.0.2.1|GET / HTTP/1.1|200"])
        printed = await checked()
        assert "1 of its newest 1 line can be read" in printed
        assert re.search(r"(2,3\d\d) of its newest \1 lines can be read", printed)
        assert "$msec starts at column 1" in await checked("--format", PIPE, status=1)

        await cluster.start().ready()
        assert "no running worker has other shared settings" in await checked()
        printed = await checked("--set=sessions.timeout=60", status=1)
        assert "sessions.timeout is set otherwise here than on the worker at" in printed

        await admin.create_topics([NewTopic(f"{cluster.prefix}x.rulebook", 2, 1)])
        while f"{cluster.prefix}x.rulebook" not in await admin.list_topics():
            pass
        printed = await checked(f"--set=kafka.prefix={cluster.prefix}x", status=1)
        assert "rulebook has 2 partitions, and needs exactly 1" in printed
    finally:
        await admin.close()

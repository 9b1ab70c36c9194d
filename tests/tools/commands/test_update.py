"""`footfall update`, against servers on loopback. Never run it here without --sources."""

import gzip
import html
import json
import shutil
import ssl
import subprocess
import threading
import tomllib
from contextlib import contextmanager, suppress
from datetime import date
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from footfall.models.robots.agents import crawler_of
from footfall.streams.identities import read_ranges
from footfall.tools import downloads
from footfall.tools.updates import MOST_RANGE_BYTES, Source, read_sources, refresh
from tests.harness import footfall, line, records, write_log
from tests.networks import PROVIDER, database

OLD = b"198.51.100.0/24\n"
RANGES = b'{"prefixes": [{"ipv4Prefix": "192.0.2.0/28"}]}'
TOO_LARGE = OLD + b" " * MOST_RANGE_BYTES


def ok(body, missing=0):
    return b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body) + missing, body)


def redirect(url):
    return f"HTTP/1.0 302 Found\r\nLocation: {url}\r\n\r\n".encode()


def page(code):
    return f"<html><p>Use <code>curl</code></p><pre><code>{code}</code></pre></html>".encode()


class Answering(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        answer = self.server.answers.get(self.path, b"HTTP/1.0 404 Not Found\r\n\r\n")
        with suppress(OSError):
            for piece in [answer] if isinstance(answer, bytes) else answer:
                self.wfile.write(piece)


@contextmanager
def serving(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Answering) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.answers, server.asked = {}, []
        server.url = f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with serving() as started:
        yield started


@pytest.fixture
def folder(tmp_path):
    return tmp_path / 'the "data"'


@pytest.fixture
def update(server, folder, tmp_path):
    """Each keyword is a source, at the path of its name. It proves that name by default."""

    def run(*options, status=0, **sources):
        with (tmp_path / "sources.toml").open("w") as file:
            for name, keys in sources.items():
                usual = {} if keys.get("form") == "database" else {"crawlers": [name]}
                for key, value in {"url": f"{server.url}/{name}", **usual, **keys}.items():
                    print(f"{json.dumps(name)}.{key} = {json.dumps(value)}", file=file)
        return footfall("update", folder, "--sources", file.name, *options, status=status)

    return run


@pytest.fixture
def mmdb(tmp_path):
    database(tmp_path)
    return (tmp_path / "asn.mmdb").read_bytes()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_run_uses_the_files_through_the_printed_settings(server, update, mmdb, tmp_path):
    server.answers = {"/GPTBot": redirect("/new"), "/new": ok(RANGES)}
    server.answers["/asn"] = ok(gzip.compress(mmdb))
    result = update(GPTBot={}, asn={"form": "database", "credit": "By Example"})
    assert result.stderr == "GPTBot: updated\nasn: updated\n"
    assert "# By Example\n" in result.stdout
    (tmp_path / "settings").write_text(result.stdout)
    lines = [line(0, client=f"192.0.2.{n}", agent="GPTBot/1.2") for n in (1, 99)]
    log = write_log(tmp_path / "log", lines)
    footfall("run", log, "--out", tmp_path, "--config", tmp_path / "settings")
    assert {(v["client"], v["identity"], v["owner"]) for v in records(tmp_path, "verdicts")} == {
        ("192.0.2.1", "verified", PROVIDER),
        ("192.0.2.99", "impostor", PROVIDER),
    }


def test_a_file_is_replaced_by_a_rename_and_only_if_it_differs(server, update, folder):
    server.answers["/a"] = ok(OLD)
    update(a={})
    assert update(a={}).stderr == "a: unchanged\n"
    server.answers["/a"] = ok(RANGES)
    with (folder / "a.ranges").open("rb") as opened_before:
        update(a={})
        assert opened_before.read() == OLD
    assert contents(folder) == {"a.ranges": RANGES}


def test_ranges_are_taken_out_of_a_page(server, update, folder):
    code = html.escape('\n{"prefixes": [{"ip_prefix": "192.0.2.7/32"}]}')
    server.answers["/a"] = ok(page(code.replace("[", "<span>[</span>")))
    update(a={"form": "page"})
    assert read_ranges(folder / "a.ranges") == ["192.0.2.7/32"]


FAILURES = {
    "refused": ("ranges", b"HTTP/1.0 503 Busy\r\n\r\n", "answered 503 Busy"),
    "escapes": ("ranges", b"HTTP/1.0 500 \xc2\x9b2J" + b"!" * 999 + b"\r\n\r\n", r"500 \x9b2J"),
    "no HTTP": ("ranges", b"\x1b[2Jhello\r\n\r\n", "cannot be used"),
    "no answer": ("ranges", b"", "the download failed"),
    "empty": ("ranges", ok(b""), "the download: holds no address ranges"),
    "HTML": ("ranges", ok(b"<html>\x1b[2J"), "is not a network"),
    "cut": ("ranges", ok(b"192.0.2.0/2", missing=1), "cut short"),
    "cut JSON": ("ranges", ok(RANGES[:-2]), "truncated"),
    "cut gzip": ("ranges", ok(gzip.compress(RANGES)[:-4]), "cannot be unpacked"),
    "wide": ("ranges", ok(OLD + b"0.0.0.0/0"), "0.0.0.0/0 is too wide"),
    "wide IPv6": ("ranges", ok(b"2000::/3"), "2000::/3 is too wide"),
    "large": ("ranges", ok(TOO_LARGE), "has more than"),
    "bomb": ("ranges", ok(gzip.compress(TOO_LARGE)), "unpacks to more than"),
    "loop": ("ranges", redirect("/bad"), "redirects too often"),
    "scheme": ("ranges", redirect("file:sources.toml"), "not an HTTP URL"),
    "bare page": ("page", ok(page("")), "shows 0 lists"),
    "cut page": ("page", ok(page(RANGES.decode())[:-22]), "shows 0 lists"),
    "odd page": ("page", ok(b"<![odd]>"), "the page"),
    "two lists": ("page", ok(page(RANGES.decode()) * 2), "shows 2 lists"),
    "no database": ("database", ok(gzip.compress(b"<html>")), "not a whole MaxMind DB file"),
}


@pytest.mark.parametrize(("form", "answer", "cause"), FAILURES.values(), ids=FAILURES)
def test_a_failure_keeps_the_old_file_and_the_rest_go_on(
    form, answer, cause, server, update, folder
):
    name = "bad.mmdb" if form == "database" else "bad.ranges"
    folder.mkdir()
    (folder / name).write_bytes(OLD)
    server.answers = {"/bad": answer, "/good": ok(RANGES)}
    result = update(bad={"form": form}, good={}, status=1)
    failure, success, summary = result.stderr.splitlines()
    assert failure.startswith("bad: failed: ")
    assert cause in failure
    assert failure.isprintable()
    assert len(failure) < 400
    assert success == "good: updated"
    assert "could not update bad;" in summary
    assert contents(folder) == {name: OLD, "good.ranges": RANGES}
    assert name in result.stdout


def test_a_server_that_never_ends_is_given_up(server, update, monkeypatch):
    def trickle():
        yield b"HTTP/1.0 200 OK\r\n\r\n"
        while not threading.Event().wait(0.01):
            yield b" "

    monkeypatch.setattr(downloads, "DOWNLOAD_SECONDS", 0.1)
    server.answers["/a"] = trickle()
    assert "a: failed: the server took too long" in update(a={}, status=1).stderr


def test_a_file_that_cannot_be_replaced_leaves_no_draft(server, update, folder):
    (folder / "a.ranges").mkdir(parents=True)
    server.answers["/a"] = ok(RANGES)
    assert "Is a directory" in update(a={}, status=1).stderr
    assert [path.name for path in folder.iterdir()] == ["a.ranges"]


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_https_is_verified_and_never_left(server, update, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    command = "openssl req -x509 -nodes -newkey ed25519 -subj /CN=a"
    options = "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate
    subprocess.run([*command.split(), *options], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with serving(tls) as secure:
        secure.answers = {"/a": ok(RANGES), "/b": redirect(f"{server.url}/plain")}
        server.answers = {"/a": redirect(f"{secure.url}/a"), "/b": redirect(f"{secure.url}/b")}
        assert "CERTIFICATE_VERIFY_FAILED" in update(a={}, status=1).stderr
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        said = update(a={}, b={}, status=1).stderr
    assert "a: updated\nb: failed: the server redirects from https to http" in said
    assert "/plain" not in server.asked


def test_last_months_database_stands_in_until_this_months_is_there(server, mmdb, tmp_path):
    source = Source(server.url + "/{month}", "database")
    server.answers["/2024-12"] = ok(mmdb)
    assert refresh(source, tmp_path / "new", date(2025, 1, 2))
    server.answers["/2025-01"] = ok(mmdb)
    assert not refresh(source, tmp_path / "new", date(2025, 1, 3))
    assert server.asked == ["/2025-01", "/2024-12", "/2025-01"]


def test_settings_name_a_crawler_once_all_its_files_are_there(server, update, folder):
    server.answers = {"/a": ok(RANGES), "/b": ok(OLD)}
    sources = {"a": {"crawlers": ["One", "Both"]}, "b": {"crawlers": ["Both"]}}
    a, b = str(folder / "a.ranges"), str(folder / "b.ranges")
    for name, ranges in ("a", {"One": [a]}), ("b", {"One": [a], "Both": [a, b]}):
        printed = update("--only", name, asn={"form": "database"}, **sources).stdout
        assert tomllib.loads(printed) == {"crawlers": {"ranges": ranges}}
    assert server.asked == ["/a", "/b"]


def test_an_unknown_name_is_refused_before_any_download(server, update):
    assert "no source b; choose from a" in update("--only=a", "--only=b", a={}, status=2).stderr
    assert not server.asked


@pytest.mark.parametrize(
    "sources",
    [{"../a": {}}, {"a": {"url": "file:a"}}, {"a": {"crawlers": []}}, {"a": {"from": "page"}}],
    ids=["name", "scheme", "no crawlers", "misspelt"],
)
def test_bad_sources_are_refused(sources, update):
    assert "sources.toml is not a table of sources" in update(status=1, **sources).stderr


def test_built_in_sources_use_https_and_the_names_that_crawlers_go_by():
    sources = read_sources(None).values()
    assert all(source.url.startswith("https://") for source in sources)
    assert ["db-ip.com" in source.credit for source in sources if source.is_database] == [True]
    for name in {name for source in sources for name in source.crawlers}:
        assert crawler_of(f"Mozilla/5.0 (compatible; {name}/1.0)").name == name

"""Who asked, whatever precedes the line and whatever the user calls itself."""

import json
import re

import pytest

from footfall.streams.stages.intake import Intake, Lines
from tests.harness import ROOT, configured, line

FORMS = ROOT / "tests" / "log-forms"
STAMP = "2025-06-01T00:00:03.123456789Z"
PREFIXES = {
    "kubectl --prefix": "[pod/web-7d9f/nginx] ",
    "kubectl --prefix --timestamps": f"[pod/web-7d9f/nginx] {STAMP} ",
    "stern": "web-00 nginx ",
    "stern -A -t": f"shop web-00 nginx {STAMP} ",
    "stern in colour": "\x1b[96mweb-00\x1b[0m \x1b[36mnginx\x1b[0m ",
    "a pod alone": "web-7d9f ",
    "a pod and a dash": "web - ",
    "a node's name": "ip-10-0-0-5.ec2.internal nginx ",
    "a node's address": "10.0.0.5 nginx ",
    "a pod's address": "web-00 10.0.0.5 ",
    "compose": f"\x1b[36mweb-1  | \x1b[0m{STAMP} ",
    "swarm": "web.1.x7k2@node-1    | ",
    "pdsh": "10.0.0.5: ",
    "parallel --tag": "web1.example.org\t",
    "grep -H": "access.log:",
    "grep -n": "12:",
    "grep -n, far down": "2345:",
    "grep -rn": "./old logs/10.0.0.5/access.log.1:12:",
    "grep -H on an address": "10.0.0.5:",
    "grep -C": "access.log-12-",
    "grep in colour": "\x1b[35m\x1b[Ka.log\x1b[m\x1b[K\x1b[36m\x1b[K:\x1b[m\x1b[K",
    "cat -n": "    12\t",
    "journalctl": "Jun 01 00:00:03 web.example.org nginx[7]: ",
    "journalctl -o short-full": "Sun 2025-06-01 00:00:03 UTC web nginx[7]: ",
    "journalctl -o short-monotonic": "[ 1234.567890] web nginx[7]: ",
    "logcli": f'{STAMP} {{app="nginx", pod="web-00"}} ',
    "aws logs tail": "2025-06-01T00:00:03.123000+00:00 ecs/web/0a1b ",
}
PIPE = "$time_iso8601|$remote_addr|$host|$request_method|$request_uri|$status|$body_bytes_sent|"
PIPE += "$request_time|$http_referer|$http_user_agent"
LOGS = [
    *((name, "") for name in ["common", "main", "odd", "proxy-manager", "json-msec", "caddy"]),
    *((f"more/{name}", "") for name in ["alb", "cloudflare-logpush", "forwarded-first"]),
    *((f"more/{name}", "") for name in ["iis", "cloudfront"]),
    ("combined", "combined"),
    ("pipe", PIPE),
]


def read(lines, *assignments):
    intake = Intake(configured(*assignments))
    lines = intake.rewriter().rewrite(lines, "".join(lines).encode())
    requests, rejects, _ = intake.read([Lines("log", 1, lines)])
    return list(requests.rows()), [each.reason for each in rejects]


@pytest.mark.parametrize(("name", "layout"), LOGS, ids=[name for name, _ in LOGS])
def test_a_log_reads_alike_after_any_prefix(name, layout):
    lines = (FORMS / f"{name}.log").read_text().splitlines()
    expected = read(lines, f"input.format={layout}")
    assert expected[0]
    assert not expected[1]
    for tool, prefix in PREFIXES.items():
        found = read([prefix + text for text in lines], f"input.format={layout}")
        assert repr(found) == repr(expected), tool


def test_prefixes_may_differ_from_line_to_line_and_a_match_may_be_coloured():
    plain = line(0, client="2001:db8::1")
    lines = [
        p + plain.replace("GET", "\x1b[01;31m\x1b[KGET\x1b[m\x1b[K") for p in PREFIXES.values()
    ]
    assert repr(read(lines)) == repr(read([plain] * len(lines)))


@pytest.mark.parametrize(
    ("head", "host", "client"),
    [
        ("pc.example.net - -", "", "pc.example.net"),
        ("gateway - -", "", "gateway"),
        ("pc.example.net ident Jo", "", "pc.example.net"),
        ("web-00 nginx pc.example.net - -", "", "pc.example.net"),
        ("10.0.0.5 nginx pc.example.net - -", "", "pc.example.net"),
        ("access.log:12:pc.example.net - -", "", "pc.example.net"),
        ("example.org pc.example.net - -", "example.org", "pc.example.net"),
        ("nginx.2 192.0.2.1 - -", "", "192.0.2.1"),
        ("10.0.0.5 192.0.2.1 - -", "10.0.0.5", "192.0.2.1"),
        ("wiki 192.0.2.1 - -", "wiki", "192.0.2.1"),
        ("web-00 nginx example.org:443 192.0.2.1 - -", "example.org", "192.0.2.1"),
        ("access.log:12:example.org 192.0.2.1 - -", "example.org", "192.0.2.1"),
        ("web-00 nginx 192.0.2.1 ident Jo", "", "192.0.2.1"),
        ("web-00 nginx 192.0.2.1:51000 - -", "", "192.0.2.1"),
        ("example.org 192.0.2.1 -", "example.org", "192.0.2.1"),
        ("12:::1 - -", "", "::1"),
        ("2001:2001:db8:1:2:3:4:5:6 - -", "", "2001:db8:1:2:3:4:5:6"),
        ("2600:2001:db8::1 - -", "", "2600:2001:db8::1"),
        ("access.log:2600:2001:db8::1 - -", "", "2001:db8::1"),
        ("access.log:2001:db8::1 - -", "", "2001:db8::1"),
        ("2600\x1b[36m\x1b[K:\x1b[m\x1b[K2001:db8::1 - -", "", "2001:db8::1"),
        ("example.org - - -", "example.org", "-"),
        ("64:ff9b::c000:201 - -", "", "64:ff9b::c000:201"),
        ("64:ff9b::192.0.2.1 - -", "", "64:ff9b::c000:201"),
        ("example.org 3fff:2001:db8::1 - -", "example.org", "3fff:2001:db8::1"),
        # A stranger chooses the user name.
        ("pc.example.net - 192.0.2.66", "", "pc.example.net"),
        ("192.0.2.1 - 192.0.2.66", "", "192.0.2.1"),
        ("192.0.2.1 - x 192.0.2.66 - -", "", "192.0.2.1"),
        ("web-00 nginx 192.0.2.1 - 192.0.2.66 - -", "", "192.0.2.1"),
        ("unix: - 192.0.2.66 - -", "", "unix:"),
        ("- - 192.0.2.66 - -", "", "-"),
        # Forwarded addresses: only those that a trusted proxy added count.
        ("192.0.2.66, 192.0.2.1, 10.0.0.2, 10.0.0.3 - -", "", "192.0.2.1"),
        ("2001:db8::1,fd00::2 - -", "", "2001:db8::1"),
        ("unknown, [2001:db8::1]:51000, 10.0.0.2:443 - -", "", "2001:db8::1"),
        ("192.0.2.66, 192.0.2.1 - -", "", "192.0.2.1"),
        ("example.org 192.0.2.1, 10.0.0.2 - Jo", "example.org", "192.0.2.1"),
        ("192.0.2.66, " * 200 + "192.0.2.1, 10.0.0.2 - -", "", "192.0.2.1"),
    ],
    ids=lambda text: text[:50],
)
def test_the_client_is_found(head, host, client):
    for text in line(0), line(0, agent=None):  # in bulk, and alone
        [request], _ = read([text.replace("192.0.2.1 - -", head)], 'proxies.trusted=["private"]')
        assert (request.host, request.client) == (host, client)


@pytest.mark.parametrize(
    ("layout", "head"),
    [
        ('%h %l %u %t "%r" %>s %b', "web-00 nginx 192.0.2.1 - -"),
        ('%v %h %l %u %t "%r" %>s %b', "web-00 nginx example.org 192.0.2.1 - -"),
        ('$http_x_forwarded_for - - [$time_local] "$request" $status', "192.0.2.1, 10.0.0.2 - -"),
    ],
)
def test_a_given_format_takes_no_word_for_the_client(layout, head):
    text = line(0, agent=None).replace("192.0.2.1 - -", head)
    [request], _ = read([text], f"input.format={layout}", 'proxies.trusted=["private"]')
    assert (request.client, request.host) == ("192.0.2.1", "example.org" * ("%v" in layout))


@pytest.mark.parametrize("user", ["-", "Jo"])
def test_a_wrong_format_does_not_fit_by_taking_the_client_for_a_prefix(user):
    layout = 'input.format=$remote_addr [$time_local] "$request" $status'
    assert read([line(0).replace("- -", f"- {user}")], layout) == ([], ["client"])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (line(0)[:30] + line(0), "format"),
        (line(0)[60:] + " " + line(0), "format"),
        (
            line(0).partition('"')[0] + (FORMS / "more" / "alb.log").read_text().split("\n")[0],
            "format",
        ),
        (f"{STAMP} stdout P {line(0)}", "format"),
        (
            line(0, agent="")[:-1] + '{"ip":"::1","ts":1748736000,"req":"GET /","code":200}',
            "format",
        ),
        ("web-00 nginx 2025/06/01 00:00:00 [error] 7#7: *1 open() failed", "error_log"),
    ],
    ids=range(6),
)
def test_a_torn_line_is_no_prefix(text, reason):
    assert read([text]) == ([], [reason])


@pytest.mark.parametrize("stamp", ["2025-03-03T10:00:00Z", 1740996000, 1740996000123456789])
def test_cloudflares_three_forms_of_time(stamp):
    fields = json.loads((FORMS / "more" / "cloudflare-logpush.log").read_text().splitlines()[0])
    fields |= {"EdgeStartTimestamp": stamp, "OriginResponseDurationMs": 40}
    nested = {"RequestHeaders": {"sec-purpose": "prefetch", "status": "500"}}
    (flat, other), _ = read([json.dumps(fields), json.dumps(fields | nested)])
    assert {(r.time, r.status, r.upstream_seconds) for r in (flat, other)} == {
        (1740996000, 200, 0.04)
    }
    assert (flat.is_speculative, other.is_speculative) == (False, True)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (r"^h2 (.*TLSv1.3).*", r"\1", {"client": "192.0.2.10", "page": "/"}),  # the Classic one
        ("192.0.2.10", "2001:db8::1", {"client": "2001:db8::1"}),
        (r"10.0.0.5:80 0.001 0.004 0.000 200 200", "- -1 -1 -1 503 -", {"status": 503}),
        (":443/ ", ":443/a?b=http://c/ ", {"host": "example.org", "query": "b=http://c/"}),
    ],
)
def test_a_load_balancers_line(old, new, expected):
    text = re.sub(old, new, (FORMS / "more" / "alb.log").read_text().splitlines()[0])
    [request], _ = read([text])
    assert {name: getattr(request, name) for name in expected} == expected

"""Challenges with a real nginx, a real footfall and Chromium."""

import json
import re
import subprocess
import time
from base64 import urlsafe_b64encode
from contextlib import contextmanager
from hashlib import md5
from itertools import product

import pytest

from footfall.models.defence.decisions import decide
from footfall.models.defence.passes import key_of, make_pass
from footfall.models.parsing.pages import PageClassifier
from footfall.models.resources import Resource
from footfall.models.robots.agents import Claim, claim_of, crawler_of
from footfall.models.robots.crawlers import catalogue
from footfall.tools.exports.nginx import nginx_include
from footfall.tools.synthetic.behaviours import BROWSERS
from tests import hostile
from tests.cluster import PATIENCE, free_port, until
from tests.harness import (
    BROWSER,
    FOOTFALL,
    MIDNIGHT,
    ROOT,
    SECRET,
    Bench,
    footfall,
    line,
    write_log,
)
from tests.live import following
from tests.nginx import PAGES, REAL_IP, snippet
from tests.pages import CHROME
from tests.swarms import AGENTS, READERS_FOLDERS, Swarm, site_lines, start
from tests.visits import GOOGLEBOT, GPTBOT

PERSON, OTHER = "198.51.100.77", "192.0.2.201"
SHOW = 'add_header X-Found "$footfall_actor $footfall_action" always;'
KEY = key_of(SECRET.partition("=")[2])


def defended(port=9108):
    """The server block that the manual gives."""
    return REAL_IP + SHOW + snippet("defence-server", **{"9108": port})


def under_attack(*settings):
    """No condition holds this swarm: it has any folder, and any user agent, of a browser or not."""
    agents = [f"x{n}" if n % 2 else f"{BROWSER} {n}" for n in range(500)]
    swarm = Swarm(agents, ["/" if n % 2 else f"/{n}/" for n in range(500)])
    return Bench(SECRET, *settings).feed(*site_lines(-3600, 0), *swarm.lines(0, 60))


@pytest.fixture(scope="module")
def everywhere():
    blocklist = under_attack("export.contact=ops@example.org <b>$host").view().blocklist()
    assert [scope.conditions for scope in blocklist.scopes] == [{}]
    return nginx_include(blocklist)


def found(nginx, *request, **more):
    return nginx.get(*request, **more).headers["X-Found"].split()


@pytest.mark.parametrize(
    ("agents", "minutes"),
    [
        ("one", 3),
        ("64", 3),
        ("the readers' three", 45),
        *(pytest.param(agents, 45, marks=pytest.mark.long) for agents in ("one", "64")),
    ],
)
async def test_the_swarm_test(nginx, tmp_path, agents, minutes):
    swarm, bench = Swarm(AGENTS[agents], READERS_FOLDERS), Bench(SECRET)
    export = tmp_path / "robots.conf"
    export.write_text(nginx_include(bench.feed(*site_lines(-3600, 0)).view().blocklist()))
    await nginx.start(defended(), f"include {export};")
    for first, end, status in (0, 55, 200), (55, minutes * 60, 429):
        export.write_text(
            nginx_include(bench.feed(*swarm.lines(first, end, status)).view().blocklist())
        )
        await nginx.reloaded()
        assert [nginx.get(*swarm.member()).status for _ in range(100)].count(429) >= 95
        for agent in BROWSERS:
            assert nginx.get("/", PERSON, agent).status == 200
            assert b"Blocked" not in nginx.get("/guides/", PERSON, agent).body


PATHS = [
    *("/", "/a", "/a/", "/a.html", "/a.PHP", "/a.b/c", "/a?x=.css", "/a?no_feed=1", "/health/"),
    *("/a.css", "/a.PNG", "/a.pdf", "/a.json", "/.env", "/robots.txt", "/sitemap.xml"),
    *("/feed", "/blog/rss/", "/feed.php", "/?feed=rss2", "/a?b&feed=atom"),
    *("/api/v1/x", "/api/docs.html", "/wp-json/x", "/graphql", "/xmlrpc.php", "/healthz"),
    *("/.well-known/acme-challenge/x", "/.well-known/traffic-advice", "/_footfall/x"),
    *("/hooks/a", "/print/1.cfm"),
]


async def test_only_gets_of_pages_are_challenged_whatever_their_headers(nginx):
    bench = under_attack('pages.exclude=["/hooks/*"]', 'pages.include=["*.cfm"]')
    await nginx.start(REAL_IP + SHOW, nginx_include(bench.view().blocklist()))
    pages = PageClassifier(bench.settings.pages)
    for path in PATHS:
        is_page = pages.read(f"GET {path}")[3] is Resource.PAGE
        assert found(nginx, path, PERSON) == ["challenge"] * is_page, path
    for path in "/_next/image?url=a", "/en/api/items", "/v1/users", "/rss.php", "/?rest_route=/a":
        assert not found(nginx, path, PERSON)
        assert not bench.view().blocklist().challenge(PERSON, BROWSER, path)
    for headers in {"Accept": "application/json"}, {"Sec-Fetch-Dest": "image"}:
        assert found(nginx, "/a", PERSON, **headers) == ["challenge"]
    for path in "/a.css/../b", "/api/%2e%2e/b", "/api/../b":
        assert found(nginx, path, PERSON) == ["challenge"]
    for method in "POST", "HEAD", "PUT":
        assert not found(nginx, "/a", PERSON, method=method)


async def test_search_engines_and_services_are_not_challenged_but_proven_impostors_are(
    nginx, tmp_path
):
    (ranges := tmp_path / "ranges").write_text("192.0.2.0/25\n")
    blocklist = under_attack(f'crawlers.ranges={{Googlebot="{ranges}"}}').view().blocklist()
    await nginx.start(REAL_IP + SHOW, nginx_include(blocklist))
    services = {
        text.split('"')[5]
        for name in ("certificate-check", "message-preview", "prefetch-proxy")
        for text in (ROOT / "tests" / "situations" / f"{name}.log").read_text().splitlines()
        if claim_of(text.split('"')[5]) is not Claim.BROWSER
    }
    welcome = [(OTHER, agent) for agent in (*services, "bingbot/2.0", "Stripe/1.0", "ChatGPT-User")]
    unwelcome = [(OTHER, agent) for agent in (GOOGLEBOT, GPTBOT, BROWSER, "")]
    for who in *welcome, ("192.0.2.9", GOOGLEBOT), ("10.0.0.1", BROWSER), *unwelcome:
        assert bool(found(nginx, "/a", *who)) == (who in unwelcome), who
        assert bool(blocklist.challenge(*who, "/a")) == (who in unwelcome), who


@pytest.mark.parametrize(
    "policy",
    [
        ['export.kinds={ai_crawler="block", ai_user="allow", ai_search="limit"}'],
        ['export.kinds={seo_tool="limit", http_library="block", other="challenge"}'],
        ['export.actors={gptbot="block", AhrefsSiteAudit="limit", NewBot="block", gather="limit"}'],
        ['export.actors={Safari="block", Mozilla="block"}', 'export.kinds={link_preview="block"}'],
    ],
)
@pytest.mark.parametrize("step", [8, pytest.param(1, marks=pytest.mark.long)])
async def test_the_policy_meets_crawlers_that_have_never_come(nginx, policy, step):
    """nginx is asked about every user agent that is listed, and about a sample of the others."""
    bench = Bench(SECRET, *policy).feed(line(0))
    blocklist, export = bench.view().blocklist(), bench.settings.export
    await nginx.start(REAL_IP + SHOW, nginx_include(blocklist))
    phones = [
        f"Mozilla/5.0 (Linux; Android 10; {model}) Gecko/1 Safari/1" for model in ("Devin 5", "K")
    ]
    people = [*BROWSERS, *phones, f"{BROWSER} Viber/24.0", f"{BROWSER} (via GoogleImageProxy)"]
    for agent in people:
        assert not found(nginx, "/a", OTHER, agent), agent
    examples = {agent for each in catalogue() for agent in each.examples if agent == agent.strip()}
    wrong = []
    examples |= {"GPTBot/9.9", "Mozilla/5.0 (compatible; NewBot/1)"}
    for number, agent in enumerate(sorted(examples)):
        name, kind = crawler_of(agent) or ("", "")
        right = (
            export.action(kind, name, is_declared=True)
            if claim_of(agent) is Claim.ROBOT
            else "allow"
        )
        listed = blocklist.find(OTHER, agent)
        if listed and listed.action == "challenge":
            listed = blocklist.challenge(OTHER, agent, "/a")
        if listed or number % step == 0:
            actions = [listed.action] if listed else []
            assert found(nginx, "/a", OTHER, agent)[-1:] == actions, agent
        wrong += [(agent, right)] * (right != (listed.action if listed else "allow"))
    # A few user agents name two crawlers. Once seen, each is listed by itself.
    assert len(wrong) <= 12, wrong
    assert bool(found(nginx, "/a", OTHER, "gather/1.0")) == ("gather" in policy[0])


async def test_a_block_holds_beside_a_suspect_of_the_same_campaign(nginx):
    [agent], at = AGENTS["one"], start() + 60
    scrapers = [
        line(at + n, f"/{n}", client, agent)
        for n in range(40)
        for client in (OTHER, PERSON)
        if n < 6 or client == OTHER
    ]
    bench = Bench(SECRET).feed(*site_lines(-3600, 0), *Swarm([agent]).lines(0, 60), *scrapers)
    await nginx.start(REAL_IP + SHOW, nginx_include(bench.view().blocklist()))
    assert [found(nginx, "/", each, agent)[-1] for each in (OTHER, PERSON)] == [
        "block",
        "challenge",
    ]


@pytest.mark.parametrize(
    "sent", [b"-", b"", b"Mozilla/5.0 (caf\xe9)", "Mozilla/5.0 (café)".encode()]
)
async def test_a_swarm_with_an_odd_user_agent_is_met(nginx, sent):
    logged = "".join(chr(b) if b < 127 else f"\\x{b:02X}" for b in sent) or "-"
    bench = Bench(SECRET).feed(*site_lines(-3600, 0), *Swarm([logged]).lines(0, 60))
    await nginx.start(REAL_IP + SHOW, nginx_include(bench.view().blocklist()))
    assert found(nginx, "/archive/1", OTHER, sent) == ["challenge"]


async def test_an_export_leaves_the_captures_of_a_persons_location_alone(nginx):
    bench = under_attack('export.kinds={seo_tool="limit", ai_crawler="block"}')
    location = "location ~ ^/x/(.+)$ { try_files /articles/$1.html =404; }"
    await nginx.start(
        REAL_IP + location + snippet("robots-server"),
        nginx_include(bench.view().blocklist()) + snippet("robots-http"),
    )
    assert {nginx.get("/x/1", PERSON, agent).status for agent in BROWSERS} == {200}


async def test_the_pages_keep_a_strangers_text_as_text_and_lead_nowhere_else(nginx, everywhere):
    await nginx.start(defended(free_port()), everywhere)
    page = nginx.get('/a?"><script>alert(1)</script>', PERSON)
    assert (page.status, page.headers["Cache-Control"]) == (429, "no-store")
    assert page.headers["Content-Type"] == "text/html; charset=utf-8"
    assert b"alert" not in page.body
    assert b"ops@example.org &#60;b&#62;&#36;host" in page.body
    for target, back in {
        "/a/b?c=1&d=%2F": "/a/b?c=1&d=%2F",
        **dict.fromkeys(["//evil.example", "/\\evil.example", "https://evil.example", ""], "/"),
        "/%0d%0aX-Evil:1": "/%0d%0aX-Evil:1",
    }.items():
        answer = nginx.get(f"/_footfall/pass?{target}", PERSON, method="POST")
        assert (answer.status, answer.headers["Location"]) == (303, back)
    assert "Set-Cookie" not in nginx.get("/_footfall/pass?/", PERSON).headers
    assert nginx.get("/_footfall/challenge", PERSON).status == 404


def cookie_of(nginx, *who):
    answer = nginx.get("/_footfall/pass?/", *who, method="POST")
    return answer.headers["Set-Cookie"].partition(";")[0]


@pytest.mark.slow
async def test_a_pass_is_bound_to_its_network_its_agent_and_its_time(nginx, everywhere):
    number = free_port()
    await nginx.start(defended(number), everywhere)
    with following(nginx.log, SECRET, "http.token=secret", port=number) as port:
        await until(
            lambda: port.json("/v1/alerts", headers={"Authorization": "Bearer secret"}) == [],
            "footfall",
        )
        cookies = [
            cookie_of(nginx, *who) for who in product((PERSON, "2001:db8:7::1"), (BROWSER, "é\x01"))
        ]
        assert port.get("/v1/pass", method="POST", holder="x", key="guess").status == 403
    four, odd, six, _ = cookies  # nginx needs footfall no more

    def status(cookie, *who):
        return nginx.get("/", *who, Cookie=f"a=b; {cookie}").status

    assert {
        status(four, "198.51.100.9"),
        status(odd, PERSON, "é\x01"),
        status(six, "2001:db8:7:0:a:b:c:d"),
    } == {200}
    assert {status(four, OTHER), status(four, PERSON, CHROME), status(six, "2001:db8:7:1::1")} == {
        429
    }
    assert status(four[:-1] + str(9 - int(four[-1])), PERSON) == 429
    for seconds, right in (60, 200), (-60, 429):
        made = make_pass(f"198.51.100.|{BROWSER}|", int(time.time()) + seconds, KEY)
        assert status(f"footfall_pass={made}", PERSON) == right


@pytest.mark.parametrize(
    "own",
    [
        "if (!-e $request_filename) { rewrite ^ /index.html last; }",
        "rewrite ^([^.]*[^/])$ $1/ permanent;",
        "auth_basic staff; auth_basic_user_file none; location / { auth_basic off; }",
    ],
)
async def test_the_sites_own_rules_do_not_keep_a_person_from_a_pass(nginx, everywhere, own):
    await nginx.start(defended(free_port()) + own, everywhere)
    assert nginx.get(PAGES[0], PERSON).status == 429
    assert nginx.get(PAGES[0], PERSON, Cookie=cookie_of(nginx, PERSON)).status == 200


async def test_without_footfall_people_get_a_spare_pass_for_their_address(nginx, everywhere):
    await nginx.start(defended(free_port()), everywhere)
    cookie = cookie_of(nginx, PERSON)
    assert [nginx.get("/", client, Cookie=cookie).status for client in (PERSON, OTHER)] == [
        200,
        429,
    ]
    assert nginx.get("/", PERSON, Cookie=f"footfall_pass=.{PERSON}").status == 429


async def test_a_pass_does_not_open_the_sites_own_secure_links_if_they_are_excluded(nginx):
    own = """location /paid/ { secure_link $arg_md5; secure_link_md5 "own $uri";
        if ($secure_link = "") { return 403; } return 200; }"""
    blocklist = under_attack('challenge.exclude=["/paid/*"]').view().blocklist()
    await nginx.start(defended() + own, nginx_include(blocklist))
    made = make_pass(f"198.51.100.|{BROWSER}|", int(time.time()) + 600, KEY)
    signed = urlsafe_b64encode(md5(b"own /paid/a").digest()).decode().rstrip("=")
    answers = [
        nginx.get(f"/paid/a{query}", PERSON, Cookie=f"footfall_pass={made}")
        for query in ("", f"?md5={signed}")
    ]
    assert [each.status for each in answers] == [403, 200]


async def test_a_person_passes_with_and_without_javascript_and_is_not_asked_again(
    nginx, browser, everywhere
):
    number, target = free_port(), f"{nginx.url}{PAGES[3]}?a=1&b=%22"
    await nginx.start(defended(number), everywhere)

    async def visit(client, *, has_script):
        tab = await browser.context.browser.new_page(
            user_agent=CHROME,
            java_script_enabled=has_script,
            extra_http_headers={"X-Forwarded-For": client},
        )
        assert (await tab.goto(target + "#part" * has_script, wait_until="commit")).status == 429
        if not has_script:
            await tab.click("button")
        await tab.wait_for_selector(f"a[href='{PAGES[5]}']")
        assert await tab.evaluate("document.referrer") == ""
        assert tab.url == target + "#part" * has_script
        assert (await tab.goto(nginx.url + PAGES[5])).status == 200
        return (await tab.context.cookies())[0]

    with following(nginx.log, SECRET, port=number) as port:
        await until(lambda: port.json("/v1/alerts") == [], "footfall")
        for client, has_script in (PERSON, True), (OTHER, False):
            cookie = await visit(client, has_script=has_script)
            assert cookie["httpOnly"]
            assert re.fullmatch(r"[\w-]{22}\.\d+", cookie["value"])
        for n in range(6):
            assert (
                nginx.get(
                    "/", f"203.0.{n}.1", CHROME, Cookie=f"footfall_pass={cookie['value']}"
                ).status
                == 429
            )
        counted = {"visitors": 8, "passed": 2}
        await until(lambda: port.json("/v1/report")["challenges"] == counted, "the report")
        await browser.goto(port.url)
        await browser.wait_for_selector(
            "#passed:has-text('8 visitors who met a challenge, 25.0 % passed')"
        )
    await visit("203.0.113.1", has_script=True)


async def test_the_manuals_lines_send_a_challenge_to_another_server(nginx, everywhere):
    [lines] = re.findall("```nginx(.*?)```", (ROOT / "docs" / "challenges.md").read_text(), re.S)
    port, answer = free_port(), 'return 429 "$request_uri $http_x_real_ip";'
    stand_in = f"server {{ listen 127.0.0.1:{port}; {answer} }}"
    await nginx.start(lines.replace("8923", str(port)) + defended(), everywhere + stand_in)
    for target in "/a?b=%20", "/.within.website/x/main.mjs":
        assert nginx.get(target, PERSON).body.decode() == f"{target} {PERSON}"
    assert nginx.get("/static/site.css", PERSON).status == 200


@contextmanager
def watching(nginx, port, export):
    commands = f"--check={nginx.command} -t -q", f"--reload={nginx.command} -s reload"
    arguments = "--url", port.url, "--output", export, "--watch", "--interval=1", *commands
    with subprocess.Popen([*FOOTFALL, "export", "nginx", *arguments]) as process:
        try:
            yield
        finally:
            process.terminate()
            assert process.wait(PATIENCE) == 0


@pytest.mark.slow
async def test_from_log_line_to_nginx_and_back_by_the_operators_word(nginx, tmp_path):
    number, export, state = free_port(), tmp_path / "robots.conf", ("--state", tmp_path / "state")
    write_log(nginx.log, hostile.reader(int(time.time()) - MIDNIGHT - 60, OTHER, "/", "/a"))
    footfall("run", nginx.log, *state)
    footfall("export", "nginx", *state, "--output", export)
    await nginx.start(defended(number), f"include {export};")

    def block_page():
        return b"Blocked" in (page := nginx.get("/", PERSON)).body and page

    with (
        following(nginx.log, SECRET, port=number, flags=state) as port,
        watching(nginx, port, export),
    ):
        assert {nginx.get(page, PERSON).status for page in PAGES[:4]} == {200}
        await until(lambda: nginx.get("/", PERSON).status == 429, "the challenge")
        assert export.stat().st_mode & 0o077 == 0
        footfall("control", "block", PERSON, "--note", "scrapes the shop", *state)
        page = await until(block_page, "the block")
        assert (page.status, page.headers["Retry-After"]) == (429, "3600")
        [reference] = re.findall(r"Reference: (\S+)", page.body.decode())
        assert "scrapes the shop" in footfall("explain", reference, *state).stdout
        footfall("control", "allow", PERSON, *state)
        await until(lambda: nginx.get("/", PERSON).status == 200, "the way in")
    assert len(json.loads(footfall("control", "list", *state, "--json").stdout)["decisions"]) == 1


async def test_the_narrowest_decision_wins_and_a_lift_ends_challenges_alone(nginx, tmp_path):
    bench, export = under_attack(), tmp_path / "robots.conf"
    for terms in [
        ("block", "192.0.2.0/24", ""),
        ("allow", "192.0.2.128/25", ""),
        ("robot", OTHER, agent := f'{BROWSER} "$x\\'),
        ("block", "10.0.0.7", ""),
    ]:
        bench.pipeline.decisions.add(decide(*terms, "", "", int(time.time())))
    export.write_text(nginx_include(blocklist := bench.view().blocklist()))
    await nginx.start(REAL_IP + SHOW, f"include {export};")
    for who, right in {
        ("192.0.2.1", GOOGLEBOT): ["operator:192.0.2.0/24", "block"],
        (OTHER, BROWSER): [],
        (OTHER, agent): [f"operator:{OTHER}", "block"],
        ("10.0.0.7", BROWSER): ["operator:10.0.0.7", "block"],
        (PERSON, BROWSER): ["challenge"],
    }.items():
        listed = blocklist.find(*who) or blocklist.challenge(*who, "/")
        assert found(nginx, "/", *who) == right
        assert ([listed.action] if listed else []) == right[-1:]
    assert not found(nginx, "/robots.txt", "192.0.2.1")

    bench.pipeline.decisions.add(decide("lift", "", "", "", "", int(time.time())))
    export.write_text(nginx_include(bench.view().blocklist()))
    await nginx.reloaded()
    assert not found(nginx, "/", PERSON)
    assert found(nginx, "/", "192.0.2.1")

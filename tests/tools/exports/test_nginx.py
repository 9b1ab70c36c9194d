"""The exports and the manual's nginx lines, with a real nginx, a real footfall and Chromium."""

import json
import re
import subprocess
import time

import pytest

from tests import hostile
from tests.cluster import free_port, until
from tests.harness import BROWSER, MIDNIGHT, ROOT, SECRET, footfall, line, records, write_log
from tests.live import following
from tests.nginx import NGINX, PAGES, REAL_IP, snippet

SCRAPER, PERSON = "203.0.113.5", "198.51.100.77"
ACME = "/.well-known/acme-challenge/"
TOKEN = {"Authorization": "Bearer secret"}
QUICK = "sessions.lateness=1", "rules.refresh=1"
SHOW = 'add_header X-Found "$footfall_actor $footfall_action" always;'
ACTING = {"limit_req_dry_run on;": "", "# if": "if"}


def state_of(tmp_path, lines):
    log = write_log(tmp_path / "log", lines)
    footfall("run", log, "--state", tmp_path / "state", "--flush", "--set=robots.retrain=false")
    return "--state", tmp_path / "state"


def browse(nginx, page):
    answers = [nginx.get(page, PERSON)]
    for asset in "site.css", "site.js", "logo.gif", "photo-1.gif":
        answers.append(nginx.get(f"/static/{asset}", PERSON, Referer=nginx.url + page))
    return {answer.status for answer in answers}


async def scrape_until(nginx, status, between=lambda: None):
    def is_refused():
        between()
        assert browse(nginx, "/") == {200}
        return status in [nginx.get(page, SCRAPER).status for page in PAGES]

    await until(is_refused, "the scraper to be refused")
    assert browse(nginx, PAGES[0]) == {200}


def assert_the_exempt_paths_are_served(nginx, refusal):
    """More often than any limit allows, and as no way round to other pages."""
    (challenges := nginx.site / ACME[1:]).mkdir(parents=True)
    (challenges / "token").write_text("proof")
    for path in "/robots.txt", f"{ACME}token":
        assert {nginx.get(path, SCRAPER).status for _ in range(15)} == {200}
    for path in f"{ACME}../../index.html", f"{ACME}%2e%2e/%2e%2e/", "/robots.txt/../index.html":
        assert nginx.get(path, SCRAPER).status == refusal


@pytest.mark.slow
async def test_a_scraper_gets_429_beside_a_browser_that_gets_200(nginx, tmp_path):
    include = tmp_path / "robots.conf"
    footfall("export", "nginx", *state_of(tmp_path, [line(0)]), "--output", include)
    await nginx.start(
        REAL_IP + snippet("robots-server", **ACTING),
        f"include {include};\n" + snippet("robots-http"),
    )
    with following(nginx.log, *QUICK) as port:
        await until(lambda: port.json("/v1/report"), "footfall")

        def refresh():
            before = include.stat().st_ino
            footfall("export", "nginx", "--url", port.url, "--output", include)
            if include.stat().st_ino != before:
                nginx.reload()

        await scrape_until(nginx, 429, refresh)
        assert footfall("export", "addresses", "--url", port.url).stdout == f"{SCRAPER}\n"
    assert (
        "cannot get"
        in footfall("export", "nginx", "--url", port.url, "--output", include, status=1).stderr
    )
    assert (browse(nginx, "/"), nginx.get("/", SCRAPER).status) == ({200}, 429)
    assert_the_exempt_paths_are_served(nginx, 429)


@pytest.mark.slow
async def test_auth_request_refuses_a_scraper_and_lets_all_through_without_footfall(nginx):
    number = free_port()
    await nginx.start(REAL_IP + snippet("auth-server", **{"9108": number}))
    with following(nginx.log, *QUICK, port=number):
        await scrape_until(nginx, 403)
        assert_the_exempt_paths_are_served(nginx, 403)
    assert (browse(nginx, "/"), nginx.get("/", SCRAPER).status) == ({200}, 200)


async def test_a_strangers_text_stays_text_and_an_actor_shares_one_limit(nginx, tmp_path):
    printable = hostile.TEXT.replace("\x1b", "").replace("\r\n", "")
    crawlers = [line(1200, "/", f"192.0.2.{n}", f"GPTBot/1.{n}") for n in range(2)]
    state = state_of(
        tmp_path, [*hostile.traffic(), *crawlers, *hostile.swarm(f"{BROWSER} {printable}", 1300)]
    )
    policy = (
        '--set=export.kinds={ai_crawler="limit", other="block"}',
        '--set=lists.allow.agents=["Pal$"]',
        f"--set={SECRET}",
    )
    text = footfall("export", "nginx", *state, *policy).stdout
    assert text.isascii()
    assert "EvilBot" in text
    await nginx.start(
        REAL_IP + SHOW + snippet("robots-server", **ACTING), text + snippet("robots-http")
    )
    subprocess.run(
        [NGINX, "-t", "-q", "-p", nginx.folder, "-c", "conf", "-e", "stderr"], check=True
    )

    swarming = nginx.get("/story/x", SCRAPER, f"{BROWSER} {printable}")
    assert (swarming.status, swarming.headers["X-Found"].strip()) == (404, "challenge")
    for client, agent in (
        (SCRAPER, BROWSER),
        ("10.0.0.1", "GPTBot/1.0"),
        (SCRAPER, "GPTBot/1.0 pal$"),
    ):
        assert not nginx.get("/", client, agent).headers["X-Found"].strip()
    answers = [nginx.get("/", f"203.0.113.{n}", f"GPTBot/1.{n % 2}") for n in range(14)]
    assert {answer.headers["X-Found"] for answer in answers} == {"GPTBot limit"}
    assert (answers[0].status, answers[-1].status) == (200, 429)
    assert (
        "User-agent: GPTBot\nCrawl-delay"
        in footfall("export", "robots-txt", *state, *policy).stdout
    )


async def test_as_shipped_the_lines_turn_nobody_away(nginx, tmp_path):
    probes = [line(0, path, SCRAPER, status=404) for path in ("/.env", "/.git/config", "/.aws/x")]
    text = footfall("export", "nginx", *state_of(tmp_path, probes)).stdout
    await nginx.start(REAL_IP + SHOW + snippet("robots-server"), text + snippet("robots-http"))
    answers = [nginx.get("/", SCRAPER) for _ in range(20)]
    assert {(each.status, each.headers["X-Found"][:7]) for each in answers} == {(200, "scanner")}


def test_a_lists_tag_alone_blocks_nobody_but_probing_and_the_policy_do(tmp_path):
    validator = (ROOT / "tests" / "situations" / "certificate-check.log").read_text().splitlines()
    tagged = [line(n, f"/{n}", PERSON, "Sucuri Integrity Monitor/2.4") for n in range(9)]
    probing = [line(0, "/", SCRAPER, "Nikto/2"), line(60, "/.env", SCRAPER, "Nikto/2", status=404)]
    guessing = [line(n, f"/{n}", "192.0.2.66", "DirBuster-1.0", status=404) for n in range(9)]
    later = [line(300 + n, "/x.txt") for n in range(4)]
    log = write_log(tmp_path / "log", [*validator, *tagged, *guessing, *probing, *later])
    state = "--state", tmp_path / "state"
    footfall("run", log, *state, "--out", tmp_path)
    assert {each["kind"] for each in records(tmp_path, "verdicts")} == {"scanner", "service"}
    assert footfall("export", "addresses", *state).stdout.split() == ["192.0.2.66", SCRAPER]

    for policy in "{}", '{seo_tool="block"}', '{scanner="block"}':
        for form in "nginx", "robots-txt":
            text = footfall("export", form, *state, f"--set=export.kinds={policy}").stdout
            assert "2001:db8" not in text
            assert ("Sucuri" in text) == ("scanner" in policy)


@pytest.mark.skipif(not NGINX, reason="needs nginx")
@pytest.mark.parametrize("old", [None, "# the last export"])
def test_an_export_that_nginx_refuses_is_rolled_back(tmp_path, old):
    export, directive = tmp_path / "robots.conf", "map_hash_bucket_size 128;"
    check = f"--check={NGINX} -t -q -p {tmp_path} -c conf -e stderr"
    command = "export", "nginx", *state_of(tmp_path, [line(0)]), "--output", export, check
    frame = "pid nginx.pid; events {{}} http {{ access_log off; {} include robots.con?; {} }}"
    if old:
        export.write_text(old)
    (tmp_path / "conf").write_text(frame.format("", directive))
    assert "move that directive above" in footfall(*command, status=1).stderr
    assert (export.read_text() if export.exists() else None) == old
    (tmp_path / "conf").write_text(frame.format(directive, ""))
    footfall(*command)
    assert "$footfall_actor" in export.read_text()


async def test_visitors_get_no_login_prompt_and_no_error_from_the_live_rules(nginx):
    number, path = free_port(), "/_footfall/speculation-rules"
    await nginx.start(snippet("prefetch-live", **{"9108": number}), snippet("prefetch-http"))
    answers = [nginx.get(path)]
    with following(nginx.log, "http.token=secret", port=number) as port:
        await until(lambda: port.json("/v1/report", headers=TOKEN), "footfall")
        answers.append(nginx.get(path))
        assert port.get("/v1/speculation-rules").headers["WWW-Authenticate"].startswith("Bearer")
    assert [(answer.status, answer.body) for answer in answers] == [(200, b"{}")] * 2


def test_a_state_keeps_its_runs_policy_and_a_link_is_written_through(tmp_path):
    paths = "/.env", "/.git/config", "/.aws/x"
    log = write_log(
        tmp_path / "log", [line(0, p, c, status=404) for c in (SCRAPER, PERSON) for p in paths]
    )
    state = "--state", tmp_path / "state"
    footfall("run", log, *state, "--flush", f'--set=proxies.trusted=["{PERSON}"]')
    (tmp_path / "link").symlink_to(tmp_path / "list")
    footfall("export", "addresses", *state, "--output", tmp_path / "link")
    assert (tmp_path / "list").read_text() == f"{SCRAPER}\n"
    assert not footfall(
        "export", "addresses", *state, '--set=export.kinds={scanner="allow"}'
    ).stdout
    refusal = footfall("export", "nginx", *state, "--output", tmp_path / "no" / "x", status=1)
    assert "no/x: No such file" in refusal.stderr


@pytest.mark.parametrize(
    ("name", "is_misspelt"),
    [("GTPBot", True), ("GPTBoot", True), ("gptbot", False), ("Bytespider", False)],
)
def test_a_misspelt_actor_is_warned_of(tmp_path, name, is_misspelt):
    state = state_of(tmp_path, [line(0, agent="GPTBot/1.0")])
    result = footfall("export", "nginx", *state, f'--set=export.actors={{{name}="block"}}')
    warning = f"Warning: export.actors: no robot goes by {name}; did you mean GPTBot?\n"
    assert result.stderr == (warning if is_misspelt else "")


@pytest.mark.slow
async def test_a_running_footfall_warns_once_of_a_misspelt_actor(tmp_path):
    log = write_log(tmp_path / "log", [line(100 * n, agent="GPTBot/1.0") for n in range(9)])
    with following(log, 'export.actors={GTPBot="block"}') as port:
        await until(lambda: (port.json("/v1/report") or {}).get("actors"), "the crawler")
        for form in "nginx", "addresses":
            footfall("export", form, "--url", port.url)
        await until(lambda: port.json("/v1/report")["warnings"], "the warning")
        [warning] = port.json("/v1/report")["warnings"]
    assert "did you mean GPTBot?" in warning


def lessons():
    start = int(time.time()) - MIDNIGHT - 40_000
    for n in range(8):
        yield from hostile.reader(start + 3600 * n, f"198.51.{n}.1", "/", PAGES[2], "/end")
    yield from (line(start + 39_000 + n, "/x.txt") for n in range(4))


async def follow_the_prefetch(nginx, browser):
    await browser.goto(nginx.url)
    await until(lambda: 'sec_purpose="prefetch"' in nginx.log.read_text(), "the prefetch")
    await browser.click(f"a[href='{PAGES[2]}']")
    await browser.wait_for_url(nginx.url + PAGES[2])
    own = [text for text in nginx.log.read_text().splitlines() if text.startswith("127.")]
    [fetch] = [text for text in own if f"GET {PAGES[2]}" in text]
    assert 'sec_purpose="prefetch"' in fetch


async def test_chromium_prefetches_by_the_static_rules(nginx, browser, tmp_path):
    folder, state = tmp_path / "rules", state_of(tmp_path, lessons())
    result = footfall("export", "speculation-rules", *state, "--output", folder)
    assert "no $http_sec_purpose" in result.stderr
    assert json.loads(footfall("export", "speculation-rules", *state).stdout)["/"]["prefetch"]
    http = f"include {folder}/footfall-prefetch.conf;\n" + snippet("prefetch-http")
    await nginx.start(
        snippet("prefetch-static", **{"/var/lib/footfall-rules": folder}), http, "footfall"
    )
    await follow_the_prefetch(nginx, browser)


async def test_chromium_prefetches_by_the_endpoint_and_the_hit_is_counted(nginx, browser):
    number = free_port()
    write_log(nginx.log, lessons())
    await nginx.start(
        snippet("prefetch-live", **{"9108": number}), snippet("prefetch-http"), "footfall"
    )
    with following(nginx.log, *QUICK, "sessions.timeout=30", port=number) as port:
        await until(
            lambda: (port.json("/v1/speculation-rules", page="/") or {}).get("prefetch"), "rules"
        )
        await follow_the_prefetch(nginx, browser)
        with nginx.log.open("a") as log:
            log.writelines(
                line(int(time.time()) - MIDNIGHT + 100 + n, "/x.txt") + "\n" for n in range(4)
            )
        await until(lambda: port.json("/v1/report")["prefetches"]["hits"] == 1, "the hit")


def test_a_dry_run_counts_what_is_stopped_and_who_with_it(tmp_path):
    agent = BROWSER.replace("140", "41")
    probes = [line(50, path, SCRAPER, status=404) for path in ("/.env", "/.git/config")]
    first = [*hostile.reader(0, PERSON, "/", "/a"), *probes, *hostile.swarm(agent, 300)]
    later = [
        *hostile.swarm(agent, 600, 50),
        *hostile.reader(700, "192.0.2.8", "/story/1", "/story/2", agent=agent),
        *hostile.reader(800, SCRAPER, "/", "/a"),
    ]
    against = write_log(tmp_path / "later", later), *state_of(tmp_path, first)
    forward = [write_log(tmp_path / "both", [*first, *later])]
    for arguments, people in (against, 2), (forward, 3):
        for settings, challenged in ([f"--set={SECRET}"], 1), ([], 0):
            tables = json.loads(
                footfall("export", "dry-run", *arguments, *settings, "--json").stdout
            )
            requests = {row["action"]: row["requests"] for row in tables["actions"]}
            assert requests == {"block": 18, "limit": 0, "challenge": 51 * challenged}
            humans = tables["bystanders"][0]
            assert [humans[key] for key in ("sessions", "hit", "challenged")] == [
                people,
                1,
                challenged,
            ]


def test_the_policy_holds_in_advance_for_robots_txt_too(tmp_path):
    policy = '--set=export.kinds={ai_training="block"}'
    text = footfall("export", "robots-txt", *state_of(tmp_path, [line(0)]), policy).stdout
    named = set(re.findall("^User-agent: (.*)\nDisallow: /$", text, re.MULTILINE))
    assert {"GPTBot", "Amazonbot", "Google-Extended"} <= named
    assert not {"Googlebot", "OAI-SearchBot", "ChatGPT-User"} & named


@pytest.mark.parametrize(
    "arguments", [[], ["--state=a", "--url=http://127.0.0.1:1"], ["--url=file:///x"]]
)
def test_wrong_calls(arguments):
    assert "--url" in footfall("export", "nginx", *arguments, status=2).stderr


def test_a_state_keeps_no_secret_and_an_export_without_it_is_warned(tmp_path):
    state, secret = ("--state", tmp_path / "state"), "do-not-store-this-secret"
    footfall(
        "run", write_log(tmp_path / "log", [line(0)]), *state, f"--set=challenge.secret={secret}"
    )
    assert not any(secret.encode() in file.read_bytes() for file in (state[1] / "db").iterdir())
    assert "no challenge.secret" in footfall("export", "nginx", *state).stderr
    assert "holds the key" in footfall("export", "nginx", *state, f"--set={SECRET}").stderr

"""Each file of situations/ among synthetic traffic, and more of its kind."""

import re
from collections import defaultdict
from copy import copy
from functools import cache
from operator import itemgetter

import pytest

from footfall.models.addresses import canonical_client
from footfall.models.time import HOUR
from footfall.streams.view import StateView
from footfall.tools.synthetic.generator import hits
from footfall.tools.synthetic.hits import Hit
from tests.harness import ROOT, Bench, configured, described, footfall, records, time_of, write_log

# The file, which of its lines (all if None), and its right value.
SITUATIONS = [
    ("warm-cache", None, "no robot"),
    ("text-browsers", None, "no robot"),
    ("restored-tabs", None, "no robot"),
    ("restored-tabs", 1, "no robot"),
    ("dual-stack", None, "no robot"),
    ("dual-stack", 5, "no robot"),
    ("phone-named-bot", None, "human"),
    ("android-build", None, "human"),
    ("android-build", 5, "human"),
    ("prefetch-proxy", None, "not blocked"),
    ("package-client", None, "not blocked"),
    ("certificate-check", None, "not blocked"),
    ("message-preview", None, "not blocked"),
    ("rendering-scanner", None, "scanner"),
    ("scanner-in-costume", None, "scanner"),
]

ALBUM = "Zk3v9QpX7mB2tR8wLc5YhN4d"


@cache
def background():
    return [(time_of(text), text) for text in map(Hit.line, hits(hours=12))]


def lines_of(name):
    return (ROOT / "tests" / "situations" / f"{name}.log").read_text().splitlines()


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    """Gives the verdicts on some lines' clients, and whether any of the lines would be blocked."""
    (ranges := tmp_path_factory.mktemp("ranges") / "facebook").write_text("192.0.2.0/24\n")
    policy = 'export.kinds={seo_tool="block"}', f'crawlers.ranges={{facebook = "{ranges}"}}'

    @cache
    def stopped_at(start):
        """Most situations begin at one time, and share the run up to it."""
        return Bench(*policy).feed(*(text for t, text in background() if t < start)).restart()

    def run(lines):
        timed = [(time_of(text), text) for text in lines]
        (start, _), (end, _) = min(timed), max(timed)
        around = [each for each in background() if start <= each[0] < end + HOUR]
        bench = copy(stopped_at(start))
        bench.saved, bench.out = copy(bench.saved), defaultdict(list)
        merged = (text for _, text in sorted(around + timed, key=itemgetter(0)))
        bench.restart().feed(*merged).flush().restart()
        blocklist = StateView.of_run(bench.saved, bench.settings).blocklist()
        visitors = {(canonical_client(text.split()[0]), text.split('"')[5]) for text in lines}
        verdicts = [v for v in bench.out["verdicts"] if (v["client"], v["user_agent"]) in visitors]
        return verdicts, any(blocklist.find(*visitor) for visitor in visitors)

    return run


@pytest.mark.parametrize(("name", "length", "right"), SITUATIONS)
def test_the_right_value(name, length, right, outcome):
    verdicts, is_blocked = outcome(lines_of(name)[:length])
    finals = {(each["verdict"], each["kind"]) for each in verdicts if each["final"]}
    assert finals
    assert is_blocked == (right == "scanner")
    if right == "scanner":
        assert finals == {("robot", "scanner")}
    elif right == "human":
        assert finals == {("human", None)}
    elif right == "no robot":
        assert "robot" not in {verdict for verdict, _ in finals}


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("prefetch-proxy", "Chrome Privacy Preserving Prefetch Proxy", "-"),
        ("package-client", "Apache-Maven/3.9.9", "Mozilla/5.0 (Macintosh) Gecko Store/2"),
        ("certificate-check", "Let's Encrypt", "Stripe/1.0"),
        ("message-preview", " Facebot Twitterbot/1.0", ""),
    ],
)
def test_others_of_the_kind_are_not_blocked(name, old, new, outcome):
    lines = [text.replace(old, new) for text in lines_of(name)]
    verdicts, is_blocked = outcome([text for text in lines if not text.endswith('"-"')])
    assert verdicts
    assert not is_blocked


@pytest.fixture(scope="module")
def predicted(tmp_path_factory):
    """The folder of a run on the situations about predictions, with its export and its answers."""
    folder = tmp_path_factory.mktemp("situations")
    lines = [*lines_of("private-links"), *lines_of("action-links"), *lines_of("framework-prefetch")]
    # The album again, under a name that looks ordinary.
    album = (text for text in lines if text.startswith(tuple(f"2001:db8:f028:{n}" for n in "567")))
    lines += [text.replace("f028", "f02c").replace(ALBUM, "our-wedding") for text in album]
    preview = lines[-2].partition(" ")[2].rpartition(' "')[0]
    lines += [f'192.0.2.77 {preview} "Slackbot-LinkExpanding 1.0"']
    assert "GET /s/our-wedding " in preview
    log = write_log(folder / "log", sorted([text for _, text in background()] + lines, key=time_of))
    state = "--state", folder / "state"
    footfall("run", log, *state, "--out", folder, "--flush", page=True)
    footfall("export", "speculation-rules", *state, "--output", folder / "export")
    for command in "rules", "links":
        (folder / f"{command}.json").write_text(footfall(command, *state, "--json").stdout)
    return folder


def text_of(*files):
    return "".join(file.read_text() for file in files)


def test_a_private_link_reaches_nobody_else(predicted):
    secrets = {*re.findall("[0-9a-f]{32}", "".join(lines_of("private-links"))), ALBUM}
    assert len(secrets) == 6
    shared = text_of(predicted / "report.html", *predicted.glob("export/*"))
    named = str([entry["pages"] for p in records(predicted, "predictions") for entry in p["next"]])
    for text in shared, named:
        assert "/guides/getting-started" in text
        assert not [secret for secret in (*secrets, "our-wedding") if secret in text]
    view = StateView.of_directory(predicted / "state", configured())
    answers = text_of(*predicted.glob("*.json")) + str(described(view))
    assert "/u/password-reset/{token}" in answers
    assert not [secret for secret in secrets if secret in answers]


def test_no_link_that_acts_is_prefetched(predicted):
    view = StateView.of_directory(predicted / "state", configured())
    for n in range(8):
        [action] = view.predict("", f"/from{n}/")[0].pages
        assert f"GET {action} " in "".join(lines_of("action-links"))
        assert view.prefetches("", f"/from{n}/") == []
    assert view.prefetches("", "/guides/")


def test_a_frameworks_prefetches_are_no_page_views(predicted):
    [visit] = (s for s in records(predicted, "sessions") if s["client"] == "2001:db8:f02b:1::1")
    assert (visit["pages"], visit["requests"], visit["verdict"]) == (["/"], 13, "human")

"""Each file of situations/ among synthetic traffic, and more of its kind."""

from functools import cache

import pytest

from footfall.models.addresses import canonical_client
from footfall.streams.view import View
from footfall.tools.synthetic.hits import Hit
from footfall.tools.synthetic.traffic import hits
from tests.harness import ROOT, Bench, time_of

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


@cache
def background():
    return [(time_of(text), text) for text in map(Hit.line, hits(hours=12))]


def lines_of(name):
    return (ROOT / "tests" / "situations" / f"{name}.log").read_text().splitlines()


def outcome(lines, tmp_path):
    """The verdicts on these lines' clients, and whether any of the lines would be blocked."""
    (ranges := tmp_path / "ranges").write_text("192.0.2.0/24\n")
    policy = 'export.kinds={seo_tool="block"}', f'crawlers.ranges={{facebook = "{ranges}"}}'
    merged = sorted(background() + [(time_of(text), text) for text in lines], key=lambda e: e[0])
    bench = Bench(*policy).feed(*(text for _, text in merged)).flush().restart()
    blocklist = View.of_run(bench.saved, bench.settings).blocklist()
    visitors = {(canonical_client(text.split()[0]), text.split('"')[5]) for text in lines}
    verdicts = [v for v in bench.out["verdicts"] if (v["client"], v["user_agent"]) in visitors]
    return verdicts, any(blocklist.find(*visitor) for visitor in visitors)


@pytest.mark.parametrize(("name", "length", "right"), SITUATIONS)
def test_the_right_value(name, length, right, tmp_path):
    verdicts, is_blocked = outcome(lines_of(name)[:length], tmp_path)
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
def test_others_of_the_kind_are_not_blocked(name, old, new, tmp_path):
    lines = [text.replace(old, new) for text in lines_of(name)]
    verdicts, is_blocked = outcome([text for text in lines if not text.endswith('"-"')], tmp_path)
    assert verdicts
    assert not is_blocked

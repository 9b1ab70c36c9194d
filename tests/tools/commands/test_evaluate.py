import json
import sys

import pytest

from footfall.models.robots.rules import RULES
from footfall.streams.model_store import load_model
from footfall.tools.synthetic.behaviours import BROWSERS
from footfall.tools.synthetic.garden import ORIGIN
from footfall.tools.synthetic.generator import Mix, hits
from footfall.tools.synthetic.hits import ActorKind, Hit
from tests.harness import footfall, line, write_log
from tests.networks import CLOUD, PROVIDER, database

pytestmark = pytest.mark.slow

QUICK = ["--seeds", 2, "--set", "robots.iterations=5"]
# A few busy hours are quicker to run than many quiet ones.
MIX = Mix(people=70, crawlers=10)
TRAFFIC = list(hits(hours=4, mix=MIX))


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return write_log(tmp_path_factory.mktemp("logs") / "garden.log", map(Hit.line, TRAFFIC))


@pytest.fixture
def small_log(tmp_path):
    """A reader and a crawler view pages. Another of each fetches a fragment alone."""
    lines = [line(0, "/", "203.0.113.1", "GPTBot"), line(0, "/fragment", "203.0.113.2", "CCBot")]
    for client, page in ("192.0.2.1", "/"), ("192.0.2.2", "/fragment"):
        lines += [line(1, path, client, referer=ORIGIN) for path in (page, "/a.css", "/a.js")]
    return write_log(tmp_path / "small.log", [*lines, line(9, "/next", referer=ORIGIN)])


@pytest.fixture(scope="module")
def report(log):
    return evaluate(log)


def evaluate(*arguments):
    return json.loads(footfall("evaluate", "robots", *arguments, *QUICK, "--json").stdout)


def test_four_models_are_compared_under_both_protocols(report):
    for protocol in ("paper", "ours"):
        models = [row["model"] for row in report[protocol]]
        assert models == ["base fuzzy system", "ANFIS", "fuzzy + PSO", "LightGBM"]
    assert all(row["f_percent"]["mean"] > 90 for row in report["ours"])


def test_synthetic_crawlers_are_caught_in_disguise(report):
    crawls = {hit.client for hit in TRAFFIC if hit.actor is ActorKind.CRAWLER and hit.status == 200}
    assert len(report["masked"]) == 4
    for row in report["masked"]:
        assert row["disguised"] == pytest.approx(len(crawls), rel=0.25)
        assert row["caught_percent"] > 80 > 20 > row["false_percent"]
    assert {row["missing_percent"] for row in report["verdicts"] if row["sessions"]} == {0}
    assert all(row["median_requests"] <= row["p90_requests"] for row in report["delays"])
    assert [(r["model"], r["origin"]) for r in report["starts"]] == [
        (load_model().version, "shipped")
    ]


def test_every_rule_has_its_count_and_its_worth(report):
    rows = {row["without"]: row for row in report["rules"]}
    assert set(rows) >= {rule.name for rule in RULES}
    assert rows["declared"]["decided"] > 0 == rows["deny_list"]["decided"]
    assert all(row["changed"] <= row["decided"] for row in rows.values() if row["decided"])
    assert rows["deny_list"]["caught"] == 0


def test_synthetic_robots_are_told_early_and_warm_caches_are_no_robots(report):
    [early], [warm] = report["early"], report["warm"]
    assert early["told_percent"] > 80 > 5 > early["ever_robot_percent"]
    assert warm["sessions"] > 30
    assert warm["robot_percent"] < 5 < 80 < warm["human_percent"]
    assert "networks.database" in report["notes"][-1]


def test_the_network_test_is_given_with_the_database_and_without(tmp_path):
    paths, who = ("/", "/a.css", "/a.js"), (ActorKind.SCRAPER, "198.18.0.1", BROWSERS[1])
    renderer = [Hit(TRAFFIC[-1].time, *who, path, 1, ORIGIN) for path in paths]
    log = write_log(tmp_path / "access.log", map(Hit.line, TRAFFIC + renderer))
    setting = database(tmp_path, {"198.18.0.0/25": CLOUD, "198.18.0.128/25": PROVIDER})
    (clouds := tmp_path / "clouds").write_text("# Clouds\nAS64496 Example\n")
    rows = evaluate(log, "--only", "networks", "--set", setting, "--clouds", clouds)["networks"]
    human = {(row["group"], row["database"]): row["human_percent"] for row in rows}
    assert human["cloud browsers", "yes"] < human["cloud browsers", "no"]
    assert human["home readers", "yes"] > 95 < human["home readers", "no"]


def test_the_format_of_a_log_changes_no_score(report, tmp_path):
    objects = (
        {
            "msec": hit.time,
            "remote_addr": hit.client,
            "request": hit.line().split('"')[1],
            "status": hit.status,
            "body_bytes_sent": hit.size,
            "http_referer": hit.referer,
            "http_user_agent": hit.user_agent,
        }
        for hit in TRAFFIC
    )
    other = evaluate(write_log(tmp_path / "json.log", map(json.dumps, objects)), "--only", "masked")
    for table in ("masked", "verdicts", "delays"):
        assert [row | {"log": ""} for row in other[table]] == [
            row | {"log": ""} for row in report[table]
        ]


def test_a_log_is_masked_from_the_model_that_the_others_train(log, small_log, tmp_path):
    footfall("train", log, "--out", tmp_path / "model.json", *QUICK[2:])
    [start] = evaluate(log, small_log, "--only", "masked", "--mask", small_log)["starts"]
    assert start["model"] == load_model(tmp_path / "model.json").version


def test_a_path_that_is_no_page_makes_no_page_view(small_log):
    for options, sessions in ([], (2, 1)), (["--not-a-page=/fragment"], (1, 0)):
        [row, *_] = evaluate(small_log, "--only=masked", *options)["masked"]
        dry_run = json.loads(footfall("export", "dry-run", small_log, "--json", *options).stdout)
        assert (row["disguised"], dry_run["bystanders"][1]["sessions"]) == sessions


def test_the_text_names_the_leak_and_a_missing_yardstick(log, monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    text = footfall("evaluate", "robots", log, "--only", "paper", *QUICK).stdout
    assert all(
        words in text for words in ("leaky", "| ANFIS |", " ± ", "LightGBM is not installed")
    )
    assert "| LightGBM |" not in text
    assert "masked" not in text


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("short.log", 1, "too little to compare models"),
        ("short.log --only masked", 1, "too little for the masked test"),
        ("garden.log short.log --only masked", 1, "too little to learn from without garden.log"),
        ("short.log --only networks", 2, "needs the setting networks.database"),
        ("absent.log", 1, "cannot read absent.log"),
        ("-", 2, "cannot be a pipe"),
        ("short.log ./short.log", 2, "given twice"),
        ("short.log --mask garden.log", 2, "not among the LOGs"),
    ],
)
def test_what_cannot_be_evaluated_is_a_clear_error(arguments, status, message, log, monkeypatch):
    monkeypatch.chdir(log.parent)
    write_log(log.parent / "short.log", map(line, range(50)))
    assert message in footfall("evaluate", "robots", *arguments.split(), status=status).stderr

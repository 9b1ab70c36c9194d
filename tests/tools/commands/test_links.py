import json
from itertools import takewhile

import pytest

from tests.harness import footfall, time_of, write_log
from tests.seekers import ACTUAL, EXPECTED, TARGET, traffic

pytestmark = pytest.mark.slow

QUICK = "--set=robots.retrain=false", "--set=ants.seconds=300"


def links(*arguments):
    return json.loads(footfall("links", *arguments, *QUICK, "--json").stdout)


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    folder = tmp_path_factory.mktemp("links")
    # The first half of the day has all the people who are misled.
    start = time_of(next(day := traffic()))
    lines = takewhile(lambda text: time_of(text) < start + 11 * 3600, day)
    footfall("run", write_log(folder / "log", lines), "--state", folder / "s", "--flush", *QUICK)
    return folder / "s"


@pytest.mark.parametrize("referers", [True, False])
def test_a_misplaced_page_is_the_first_suggestion(state, tmp_path, referers):
    source = (
        f"--state={state}" if referers else write_log(tmp_path / "log", traffic(referers=False))
    )
    [first, *_] = links(source)
    assert (first["target"], first["expected"], first["actual"]) == (TARGET, EXPECTED, ACTUAL)
    assert 30 <= first["backtracks"] < 35 < 60 <= first["visits"]
    assert first["clicks_saved"] == pytest.approx(2, abs=0.3)
    assert first["gain"]["throughput"]["mean"] > 0 < first["gain"]["throughput"]["error"]


@pytest.mark.parametrize("referers", [False, pytest.param(True, marks=pytest.mark.long)])
def test_a_site_with_none_gets_no_suggestion(tmp_path, referers):
    log = write_log(tmp_path / "log", traffic(misled=0, referers=referers))
    result = footfall("links", log, *QUICK, "--json")
    assert json.loads(result.stdout) == []
    assert "Too little evidence" in result.stderr


@pytest.mark.parametrize("strategy", ["first", "benefit", "time"])
def test_every_strategy_reads_a_state(state, strategy):
    printed = footfall("links", "--state", state, "--strategy", strategy, *QUICK).stdout
    assert printed.startswith(f"1. Link to {TARGET} from {EXPECTED}\n")


def test_a_link_in_the_site_file_is_never_suggested(state, tmp_path):
    site = write_log(tmp_path / "site.csv", ["/,/shop/", f"{EXPECTED},{TARGET}"])
    assert links("--state", state, "--site", site) == []


def test_the_simulation_of_a_state_finds_the_best_link(state):
    options = "--target", TARGET, "--best=1", "--json"
    report = json.loads(footfall("simulate", "--state", state, *options, *QUICK).stdout)
    assert report["added"] == [["/", TARGET]]
    assert report["gain"]["clicks"]["mean"] > 0


def test_wrong_calls(state):
    assert "give a LOG or --state" in footfall("links", status=2).stderr
    assert "not both" in footfall("links", "log", "--state", state, status=2).stderr
    assert "names no host" in footfall("links", "--state", state, "--host=a", status=1).stderr

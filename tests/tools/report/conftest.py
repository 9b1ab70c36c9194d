import pytest

from tests.harness import ROOT, footfall

EXAMPLES = ROOT / "examples"


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    """The folder with the records, the report and the state of the README's example."""
    out = tmp_path_factory.mktemp("report")
    settings = "robots.retrain=false", f"report.robots_txt={EXAMPLES / 'robots.txt'}"
    options = "--out", out, "--state", out / "state", "--flush", *(f"--set={s}" for s in settings)
    footfall("run", EXAMPLES / "access.log.gz", *options, page=True)
    return out

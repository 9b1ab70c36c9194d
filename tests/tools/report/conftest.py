import pytest
import pytest_asyncio

from footfall.streams.archive.reader import ArchiveReader
from tests.harness import ROOT, footfall
from tests.pages import CHROME, chromium

EXAMPLES = ROOT / "examples"


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    """The folder with the records, the report and the state of the README's example."""
    out = tmp_path_factory.mktemp("report")
    settings = "robots.retrain=false", f"report.robots_txt={EXAMPLES / 'robots.txt'}"
    options = "--out", out, "--state", out / "state", "--flush", *(f"--set={s}" for s in settings)
    footfall("run", EXAMPLES / "access.log.gz", *options, page=True)
    return out


@pytest.fixture(scope="session")
def ask(example):
    """Works out an SQL aggregate over those of the example's requests that meet a condition."""
    with ArchiveReader.of_directory(example / "state").connect() as db:

        def aggregate(what, where):
            return db.execute(f"SELECT {what} FROM requests WHERE {where}").fetchall()[0][0]

        yield aggregate


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared_chromium():
    async with chromium() as launched:
        yield launched


@pytest_asyncio.fixture(loop_scope="module")
async def browser(shared_chromium):
    """A new tab. These modules have many tests, so each starts Chromium only once."""
    yield await shared_chromium.new_page(user_agent=CHROME)
    for context in shared_chromium.contexts:
        await context.close()


def pytest_itemcollected(item):
    """A test that uses the shared Chromium must run in its event loop."""
    if "browser" in item.fixturenames:
        item.add_marker(pytest.mark.asyncio(loop_scope="module"), append=False)

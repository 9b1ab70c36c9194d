import os
import shutil
import socket
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings

from footfall.tools.synthetic.generator import generate
from tests.cluster import Broker, Cluster
from tests.harness import ROOT, write_log
from tests.nginx import NGINX, Nginx

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=35, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def traffic():
    """A day of synthetic lines."""
    return list(generate(seed=7))


@pytest.fixture(scope="session")
def traffic_log(traffic, tmp_path_factory):
    return write_log(tmp_path_factory.mktemp("traffic") / "access.log", traffic)


@pytest.fixture(scope="session")
def real_logs():
    folder = Path(os.environ.get("REAL_LOGS", ROOT.parent / "shared" / "logs"))
    if not folder.is_dir():
        pytest.skip("the real logs are not part of the project; set REAL_LOGS to their folder")
    return folder


@pytest.fixture
def ipv6_port():
    try:
        with socket.create_server(("::1", 0), family=socket.AF_INET6) as probe:
            return probe.getsockname()[1]
    except OSError:
        pytest.skip("needs IPv6 on loopback")


@pytest.fixture(scope="session")
def java():
    if not (shutil.which("java") and shutil.which("mvn")):
        pytest.skip("the tests on Kafka need Java 17 and Maven")


@pytest.fixture(scope="session")
def broker(java, tmp_path_factory):
    """HOST:PORT. To save the start, run .ci/kafka yourself and put its address in TEST_BROKER."""
    if address := os.environ.get("TEST_BROKER"):
        yield address
        return
    with Broker(tmp_path_factory.mktemp("kafka")) as started:
        yield started.address


@pytest.fixture
async def cluster(broker, tmp_path):
    with closing(Cluster(broker, tmp_path)) as made:
        yield made
    await made.delete_topics()


@pytest.fixture
def nginx(tmp_path):
    """Not yet started, so that a test can add to its configuration."""
    if not NGINX:
        pytest.skip("needs nginx")
    with closing(Nginx(tmp_path / "nginx")) as made:
        yield made


@pytest.fixture
async def browser():
    """A tab of the system's Chromium."""
    from tests.pages import CHROME, chromium  # Playwright is slow to import

    async with chromium() as launched:
        yield await launched.new_page(user_agent=CHROME)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One process runs all that needs the broker, or the example. Others share by the file."""
    for item in items:
        needs = set(getattr(item, "fixturenames", ()))
        shared = needs & {"broker", "example"}
        item.add_marker(pytest.mark.xdist_group(min(shared, default=item.path.stem)))
        if needs & {"java", "browser", "real_logs"}:
            item.add_marker(pytest.mark.slow)
    if not os.environ.get("FAULT_SEEDS"):
        items[:] = [item for item in items if not item.get_closest_marker("long")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI every program is installed, so only the real logs or IPv6 may be missing."""
    report = yield
    excused = {"real_logs", "ipv6_port"} & set(getattr(item, "fixturenames", ()))
    if report.skipped and os.environ.get("CI") and not excused:
        report.outcome = "failed"
    return report

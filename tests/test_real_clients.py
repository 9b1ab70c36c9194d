"""Real programs visit a real nginx, all with a browser's user agent."""

import asyncio
import shutil
import subprocess
import sys

import pytest

from tests.harness import BROWSER, footfall, records
from tests.nginx import PAGES

READING_SECONDS = 3.5
SPIDER = """
import sys
from scrapy import Spider
from scrapy.crawler import CrawlerProcess

class Everything(Spider):
    name, start_urls = "everything", [sys.argv[2]]

    def parse(self, response):
        yield from response.follow_all(css="a")

off = {f"{name}_ENABLED": False for name in ("TELNETCONSOLE", "REMOTE_CONTROL", "HTTPPROXY")}
process = CrawlerProcess({"USER_AGENT": sys.argv[1], "LOG_LEVEL": "ERROR", **off})
process.crawl(Everything)
process.start()
"""
WGET = ["wget", "--no-config", "--no-proxy", "--quiet", "--recursive", "--user-agent", BROWSER]
CURL = ["curl", "--disable", "--noproxy", "*", "--silent", "--fail", "--user-agent", BROWSER]

# A command, and the paths that it is run on in turn.
ROBOTS = {
    "wget": (WGET, ["/"]),
    "wget without robots.txt": ([*WGET, "-e", "robots=off"], ["/"]),
    "scrapy": ([sys.executable, "-c", SPIDER, BROWSER], ["/"]),
    "curl": (CURL, PAGES),
}


def verdicts_on(nginx, out):
    nginx.close()
    print(nginx.log.read_text())  # shown if the test fails
    footfall("run", nginx.log, "--out", out)
    return records(out, "verdicts")


@pytest.mark.parametrize(("command", "paths"), ROBOTS.values(), ids=ROBOTS)
async def test_a_crawler_is_a_robot_within_a_few_requests(command, paths, nginx, tmp_path):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    await nginx.start()
    for path in paths:
        subprocess.run([*command, nginx.url + path], cwd=tmp_path, check=True, capture_output=True)
    verdicts = verdicts_on(nginx, tmp_path / "out")
    # Until its seventh page, one that loads assets may be a page with frames.
    most = 24 if "robots=off" in " ".join(command) else 8
    assert {each["verdict"] for each in verdicts if each["requests"] >= most} == {"robot"}
    first = next(each for each in verdicts if each["verdict"] == "robot")
    assert first["requests"] <= most < verdicts[-1]["requests"]


async def test_chromium_at_the_pace_of_a_person_is_no_robot(nginx, browser, tmp_path):
    await nginx.start()
    await browser.goto(nginx.url)
    for page in PAGES[:3]:
        await asyncio.sleep(READING_SECONDS)
        await browser.click(f"a[href='{page}']")
        await browser.wait_for_url(nginx.url + page)
    verdicts = verdicts_on(nginx, tmp_path / "out")
    assert {verdict["verdict"] for verdict in verdicts} == {"human"}
    assert verdicts[-1]["requests"] > 10

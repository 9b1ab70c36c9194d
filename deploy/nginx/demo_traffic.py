"""The demo's traffic source: the visitors of `footfall generate`, as real requests to nginx."""

import time
from contextlib import closing
from http.client import HTTPConnection

import click

from footfall.tools.synthetic.generator import DEFAULT_MIX, START, hits

# About three requests a second.
SCALE = 20
TIMEOUT_SECONDS = 10


@click.command(context_settings={"show_default": True})
@click.argument("site", metavar="HOST:PORT")
@click.option("--hours", default=24.0 * 365, help="How much of the visitors' time to play.")
@click.option("--speed", default=1.0, help="How many times faster than real time.")
def visit(site: str, hours: float, speed: float) -> None:
    began = time.monotonic()
    for hit in hits(hours=hours, mix=DEFAULT_MIX.scaled(SCALE)):
        time.sleep(max(0, began + (hit.time - START) / speed - time.monotonic()))
        headers = {"X-Forwarded-For": hit.client, "User-Agent": hit.user_agent}
        if hit.referer:
            headers["Referer"] = hit.referer
        with closing(HTTPConnection(site, timeout=TIMEOUT_SECONDS)) as connection:
            connection.request("GET", hit.path, headers=headers)
            connection.getresponse().read()


if __name__ == "__main__":
    visit()

"""Using the report and the dashboard in Chromium."""

import json
import shutil
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import async_playwright, expect

from tests.cluster import PATIENCE

# Chromium's own user agent says HeadlessChrome.
CHROME = (
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/140.0.0.0 Safari/537.36"
)


@asynccontextmanager
async def chromium():
    """Launch the system's Chromium, so that it can reach nothing but loopback."""
    if not (program := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    flags = [
        "--disable-background-networking",
        "--disable-component-update",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    async with async_playwright() as playwright:
        launched = await playwright.chromium.launch(executable_path=program, args=flags)
        yield launched
        await launched.close()


async def shows(locator, text):
    await expect(locator).to_contain_text(text, timeout=1000 * PATIENCE)


async def opened(browser, url):
    """Open a page, and return the list that takes the page's errors, dialogs and requests."""
    events = []
    for name in "pageerror", "console", "dialog", "request":
        browser.on(name, lambda event: events.append(event))
    await browser.goto(url)
    return events


async def search(browser, text):
    await browser.get_by_role("searchbox", name="Search").fill(text)
    await browser.keyboard.press("Enter")


async def choose_period(browser, start, end):
    await browser.get_by_label("From", exact=True).fill(start)
    await browser.get_by_label("To", exact=True).fill(end)
    await browser.keyboard.press("Enter")


async def rows_in(browser, section):
    """Give each row of a section's table as the first line of each cell, by its column's title."""
    return await browser.locator(f"{section} tbody tr").evaluate_all(
        """(rows) => rows.map((row) => Object.fromEntries(
            [...row.cells].map((cell) => [cell.dataset.title, cell.innerText.split("\\n")[0]])))"""
    )


def data_of(page):
    return json.loads(page.read_text().partition('id="data">')[2].partition("</script>")[0])

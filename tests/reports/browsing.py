"""Chromium, for the tests of the site."""

import contextlib
import shutil

import pytest

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 640}


@contextlib.contextmanager
def browser_page():
    """A page that can open files alone. On leaving, it must have logged no error and asked for nothing else."""
    if not BROWSER:
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=BROWSER, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )
        page, faults = browser.new_page(viewport=DESKTOP), []
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
        yield page
        browser.close()
    assert not faults, faults


def rows(page, table=".grid"):
    """The text of each cell, by that of its row's first."""
    script = (
        "rows => rows.map(row => [...row.cells].map(cell => cell.innerText.replace(/\\s+/g, ' ').trim()))"
    )
    return {first: rest for first, *rest in page.locator(f"{table} tr").evaluate_all(script)}


def serious_findings(page):
    from axe_playwright_python.sync_playwright import Axe

    page.evaluate(Axe().axe_script)
    # To preload, it would fetch the style sheet, which a page from a file may not.
    found = page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")["violations"]
    return [(v["id"], v["nodes"][0]["html"]) for v in found if v["impact"] in ("serious", "critical")]

"""Take the README's picture of the site's front page. It needs Chromium."""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parents[1]

if __name__ == "__main__":
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto((ROOT / "leaderboards/index.html").as_uri())
        bottom = page.locator(".cards").evaluate("cards => cards.getBoundingClientRect().bottom")
        page.set_viewport_size({"width": 1280, "height": round(bottom) + 12})
        page.screenshot(path=ROOT / "docs/site.png")

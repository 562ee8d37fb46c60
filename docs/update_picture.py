"""Redraws the README's picture from the report that `make run` wrote. Needs Chromium."""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

DOCS = Path(__file__).resolve().parent

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1240, "height": 520})
    page.goto((DOCS.parent / "ssdtwin-demo/report.html").as_uri())
    page.wait_for_selector(".main-svg")
    # The plots then fit on the README's first screen.
    page.add_style_tag(content="section { display: none; } body { margin-top: 1rem; }")
    page.screenshot(path=DOCS / "report.png")

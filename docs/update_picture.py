"""Redraws the manual's pictures, from the reports of the commands that its pages show. Needs Chromium."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, sync_playwright

DOCS = Path(__file__).resolve().parent
# The least width at which a report has two plots side by side, which keeps the files small.
WIDTH_PIXELS = 1104

RUN = "run --device generic-sata --rw randwrite --iodepth 8 --runtime 30s --report run.html"
SWEEP = (
    "sweep --vary geometry.channels=1..16:x2 --vary iodepth=4,32,256 --hold-capacity "
    "--out channels --report channels.html -- run --device generic-nvme-tlc"
)


def open_report(page: Page, folder: Path, command: str, report: str) -> None:
    subprocess.run([sys.executable, "-m", "ssdtwin", *command.split()], cwd=folder, check=True)
    page.goto((folder / report).as_uri())
    page.wait_for_selector(".main-svg")


def draw_opening(page: Page, picture: str) -> None:
    """Without the tables, so that the plots fit on the README's first screen."""
    page.add_style_tag(content="section { display: none; } body { margin-top: 1rem; }")
    page.screenshot(path=DOCS / picture)


def draw_plots(page: Page, picture: str, count: int) -> None:
    """The report's first `count` plots."""
    page.add_style_tag(content=f".figures > :nth-child(n + {count + 1}) {{ display: none; }}")
    page.locator(".figures").screenshot(path=DOCS / picture)


with TemporaryDirectory() as scratch, sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    tab = browser.new_page(viewport={"width": WIDTH_PIXELS, "height": 520}, device_scale_factor=0.9)
    open_report(tab, Path(scratch), "demo", "ssdtwin-demo/report.html")
    draw_opening(tab, "report.png")
    open_report(tab, Path(scratch), RUN, "run.html")
    draw_plots(tab, "run-plots.png", 4)
    open_report(tab, Path(scratch), SWEEP, "channels.html")
    draw_plots(tab, "sweep-plots.png", 2)

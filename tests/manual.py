"""The examples of the README and the manual, run as they are written, for `make examples`.

A comment above a block says `not run: REASON`, or `file: NAME` with an optional `; then: COMMAND`. A page's blocks
share a folder, which starts with the files that they take for granted. A `text` block is shown output or a diagram,
and is not run.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ssdtwin
from support import PROGRAM, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"^(?:<!-- (?P<note>[^\n]*) -->\n)?```(?P<language>\w+)\n(?P<text>.*?)^```", re.DOTALL | re.MULTILINE
)


def is_example(block):
    note = block["note"] or ""
    return note.startswith("file: ") or not (note.startswith("not run: ") or block["language"] == "text")


def blocks_of(page):
    return list(filter(is_example, BLOCK.finditer(page.read_text())))


def write_traces(folder):
    random, count = np.random.default_rng(0), 20_000
    frame = pd.DataFrame(
        {
            "time_ns": np.arange(count) * 10**6,
            "op": random.choice(["read", "write"], count, p=[0.8, 0.2]),
            "offset_bytes": random.integers(0, 2**18, count) * 4096,
            "size_bytes": 4096,
            "latency_ns": 100_000,
        }
    )
    (folder / "capture").mkdir()
    ssdtwin.convert_trace(frame, "blktrace", folder / "capture/nvme0n1.blktrace.0")
    frame.to_csv(folder / "database.csv", index=False)
    frame.head(2000).to_csv(folder / "backup.csv", index=False)


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    write_traces(folder)
    (folder / "sales.csv").write_text("item,sold,price\nchair,31/01/2024,49.50\ndesk,01/02/2024,120.00\n")
    shutil.copy(ssdtwin.load_profile("intel-x25-m").path, folder / "mine.toml")
    (folder / "results").mkdir()
    runs = {depth: ssdtwin.run(folder / "mine.toml", iodepth=depth, number_ios=20_000) for depth in (1, 4, 32)}
    lines = [f"randread,4k,{depth},{run.iops:.0f},{run.latency_us.mean:.1f}" for depth, run in runs.items()]
    (folder / "results/points.csv").write_text("\n".join(["rw,bs,iodepth,iops,lat_mean_us", *lines]))
    return folder


def run_in(folder, *command):
    path = f"{Path(PROGRAM).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, f"{command[-1]}\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}"


@pytest.mark.parametrize("page", [page for page in PAGES if blocks_of(page)], ids=lambda page: page.name)
def test_the_examples_run(page, samples, tmp_path):
    shutil.copytree(samples, tmp_path, dirs_exist_ok=True)
    scripts, programs = [], []
    for block in blocks_of(page):
        if file := re.fullmatch(r"file: (\S+)(?:; then: (.*))?", block["note"] or ""):
            (tmp_path / file[1]).write_text(block["text"])
            scripts += filter(None, [file[2]])
        else:
            assert block["language"] in ("sh", "python"), "say which file this block is, or why it is not run"
            (scripts if block["language"] == "sh" else programs).append(block["text"])
    text = "\n".join(scripts + programs)
    assert not re.search(r"sudo|/dev/|/mnt|--destroy-data", text), "only scratch files may be used"
    if "--db tpch" in text and "load --db tpch" not in text:
        ssdtwin.load(tmp_path / "tpch", tpch=0.05)
    if "ssdtwin-demo/" in text:
        run_in(tmp_path, PROGRAM, "demo")
    for script in scripts:
        run_in(tmp_path, "bash", "-e", "-o", "pipefail", "-c", script)
    if programs:
        run_in(tmp_path, sys.executable, "-c", "\n".join(["import ssdtwin", *programs]))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", BLOCK.sub("", page.read_text())):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page_and_the_python_page_every_function():
    readme, python = PAGES[0].read_text(), (ROOT / "docs/python.md").read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
    equations = (ROOT / "docs/papers.md").read_text()
    functions = [name for name in ssdtwin.__all__ if name.islower()]
    assert [name for name in functions if f"`{name}(" not in python + equations] == []

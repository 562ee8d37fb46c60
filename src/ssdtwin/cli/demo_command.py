"""The command that shows what ssdtwin does."""

from pathlib import Path
from typing import Annotated

from typer import Option

import ssdtwin
from ssdtwin.cli import options
from ssdtwin.cli.console import check_report, progress_display, show_and_report


def demo(
    out: Annotated[
        Path, Option(help="A folder on the disk to test, for the trace and the report.", metavar="DIR")
    ] = Path("ssdtwin-demo"),
    scale: Annotated[float, Option(help="The TPC-H scale; 1 needs about 1 GB.", metavar="FACTOR")] = 0.25,
    as_json: options.Json = False,
    report: options.Report = None,
) -> None:
    """Run a join on two modelled drives and the local disk, then replay its trace with 2, 4 and 8 channels."""
    out.mkdir(parents=True, exist_ok=True)
    report = report or out / "report.html"
    check_report(report, [])
    with progress_display() as progress:
        result = ssdtwin.demo(out, scale=scale, progress=progress)
    show_and_report(result, as_json, report)

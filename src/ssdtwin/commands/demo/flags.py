"""The command that shows what ssdtwin does."""

from pathlib import Path
from typing import Annotated

from typer import Option

import ssdtwin
from ssdtwin.cli import options
from ssdtwin.common.file_endings import check_ending
from ssdtwin.rendering.terminal import check_report, progress_display, show_and_report

_TITLE = "<title>A join on three drives · ssdtwin</title>".encode()


def demo(
    out: Annotated[
        Path, Option(help="A folder on the disk to test, for the trace and the report.", metavar="DIR")
    ] = Path("ssdtwin-demo"),
    scale: Annotated[
        float, Option(help="The TPC-H scale; 1 needs about 1.4 GB while it runs.", metavar="SCALE")
    ] = 0.25,
    as_json: options.Json = False,
    report: options.Report = None,
) -> None:
    """Show a join on three drives, and replays of its trace.

    The join runs on two models and the local disk, and its trace on a model with 2, 4 and 8 channels. This leaves
    join.blktrace and report.html in the folder, and removes its tables. It replaces only its own earlier files.
    """
    from ssdtwin.commands.demo.demo import TRACE_NAME, prepare_folder
    from ssdtwin.common.output import check_replaceable, refuse_links

    if report is None:
        refuse_links([report := out / "report.html"])
        check_replaceable(report, lambda start: _TITLE in start, "the demo's report", "give another --out or --report")
    check_ending(report, "HTML")
    prepare_folder(out, scale)
    check_report(report, [out / TRACE_NAME])
    with progress_display() as progress:
        result = ssdtwin.demo(out, scale=scale, progress=progress)
    show_and_report(result, as_json, report)

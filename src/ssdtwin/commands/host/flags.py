"""The command that measures this machine's CPU costs."""

from pathlib import Path
from typing import Annotated

from typer import Option

import ssdtwin
from ssdtwin.cli import options
from ssdtwin.rendering.terminal import check_report, progress_display, show_and_report


def host(
    out: Annotated[Path, Option(help="The profile to write.", metavar="FILE.toml", show_default=False)],
    folder: Annotated[
        Path, Option(help="Where the scratch tables go: 520 bytes a row, so 260 MB by default.", metavar="DIR")
    ] = Path(),
    rows: Annotated[int, Option(help="How many rows each scratch table has.", metavar="N")] = 500_000,
    as_json: options.Json = False,
    report: options.Report = None,
) -> None:
    """Measure this machine's CPU costs, for `query --host`.

    It times real queries for about a minute, so keep the machine otherwise idle.
    """
    check_report(report, [out])
    with progress_display() as progress:
        result = ssdtwin.measure_host(out, folder=folder, rows=rows, progress=progress)
    show_and_report(result, as_json, report)

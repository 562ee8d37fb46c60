"""The commands that describe and convert traces."""

from typing import Any

import ssdtwin
from ssdtwin.cli import options
from ssdtwin.cli.console import check_report, progress_display, show_and_report
from ssdtwin.cli.trace_options import Trace, reads_a_trace


@reads_a_trace
def trace_info(trace: Trace, as_json: options.Json = False, report: options.Report = None, **reading: Any) -> None:
    """Describe the workload in a block trace."""
    from ssdtwin.traces.files import find_trace

    if report is not None:
        check_report(report, find_trace(trace).paths)
    with progress_display() as progress:
        result = ssdtwin.trace_info(trace, progress=progress, **reading)
    show_and_report(result, as_json, report)

"""The commands that describe and convert traces."""

from typing import Any

import ssdtwin
from ssdtwin.cli import options
from ssdtwin.cli.console import (
    progress_display,
    show,
)
from ssdtwin.cli.trace_options import Trace, reads_a_trace


@reads_a_trace
def trace_info(trace: Trace, as_json: options.Json = False, **reading: Any) -> None:
    """Describe the workload in a block trace."""
    with progress_display() as progress:
        result = ssdtwin.trace_info(trace, progress=progress, **reading)
    show(result, as_json)

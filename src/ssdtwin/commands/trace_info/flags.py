"""The commands that describe and convert traces."""

import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import ssdtwin
from ssdtwin.cli import options
from ssdtwin.cli.trace_options import Trace, reads_a_trace
from ssdtwin.common.errors import option_error
from ssdtwin.rendering.terminal import check_report, progress_display, show, show_and_report


@reads_a_trace
def trace_info(trace: Trace, as_json: options.Json = False, report: options.Report = None, **reading: Any) -> None:
    """Describe the workload in a block trace."""
    from ssdtwin.traces.files import find_trace

    if report is not None:
        check_report(report, find_trace(trace).paths)
    with progress_display() as progress:
        result = ssdtwin.trace_info(trace, progress=progress, **reading)
    show_and_report(result, as_json, report)


def _is_standard_output(path: Path) -> bool:
    return path.exists() and not path.is_char_device() and os.path.samestat(path.stat(), os.fstat(1))


@reads_a_trace
def trace_convert(
    trace: Trace,
    to: Annotated[
        str, Option(help="parquet, csv, iolog, iolog2, mqsim or blktrace.", metavar="FORMAT", show_default=False)
    ],
    out: Annotated[Path, Option(help="The new trace, or - for standard output.", metavar="FILE", show_default=False)],
    iolog_file: Annotated[
        str | None, Option(help="The file that an iolog tells fio to use. Default: ssdtwin-replay.dat.", metavar="NAME")
    ] = None,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Write a block trace in another format."""
    out = Path("/dev/stdout") if str(out) == "-" else out
    takes_standard_output = str(out) == "/dev/stdout" or _is_standard_output(out)
    if takes_standard_output and as_json:
        raise option_error("--json", "standard output already takes the trace; give --out a file, or leave this out")
    with progress_display() as progress:
        result = ssdtwin.convert_trace(trace, to, out, iolog_file=iolog_file, progress=progress, **reading)
    with redirect_stdout(sys.stderr if takes_standard_output else sys.stdout):
        show(result, as_json)

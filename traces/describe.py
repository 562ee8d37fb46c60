"""Describing the workload in a trace."""

from typing import Unpack

from ssdtwin.common.native import Job, Progress
from ssdtwin.traces.files import TraceName, find_trace
from ssdtwin.traces.options import TraceOptions
from ssdtwin.traces.reader import TraceInfo, scan_trace


def trace_info(trace: TraceName, *, progress: Progress | None = None, **options: Unpack[TraceOptions]) -> TraceInfo:
    """Count the requests of a trace: a file, a folder, or the per-CPU files of one capture."""
    job = Job(progress)
    return job.run(lambda: scan_trace(find_trace(trace), options, job))

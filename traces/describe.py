"""Describing the workload in a trace."""

from typing import Unpack

from ssdtwin.common.native import Job, Progress, call, lib, owned
from ssdtwin.traces.describing.results import TraceWorkload
from ssdtwin.traces.describing.survey import workload_of
from ssdtwin.traces.files import TraceName, find_trace
from ssdtwin.traces.options import TraceOptions
from ssdtwin.traces.reader import open_trace


def trace_info(trace: TraceName, *, progress: Progress | None = None, **options: Unpack[TraceOptions]) -> TraceWorkload:
    """Describe the workload in a trace: a file, a folder, or the per-CPU files of one capture."""
    job = Job(progress)

    def describe() -> TraceWorkload:
        job.begin("Reading the trace")
        with (
            open_trace(find_trace(trace), options, job) as reader,
            owned(call(lib.workload_survey_of, reader.pointer), lib.workload_survey_free) as survey,
        ):
            return workload_of(survey, reader.info(), reader.processes())

    return job.run(describe)

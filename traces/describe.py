"""Describing the workload in a trace."""

from functools import partial

from pydantic import Field

from ssdtwin.common.commands import Prepared, as_function
from ssdtwin.common.native import Job, call, lib, owned
from ssdtwin.common.options import WithProgress
from ssdtwin.common.output import check_outputs
from ssdtwin.traces.describing.results import TraceWorkload
from ssdtwin.traces.describing.survey import workload_of
from ssdtwin.traces.files import find_trace
from ssdtwin.traces.options import TraceArgument, TraceOptions
from ssdtwin.traces.reader import open_trace


class DescribeOptions(WithProgress, TraceOptions):
    """Describe the workload in a block trace."""

    trace: TraceArgument = Field(kw_only=False)


def prepare(options: DescribeOptions) -> Prepared[TraceWorkload]:
    files, job = find_trace(options.trace), Job(options.progress)
    check_outputs(options.outputs.values(), files.paths)

    def describe() -> TraceWorkload:
        job.begin("Reading the trace")
        with (
            open_trace(files, options, job) as reader,
            owned(call(lib.workload_survey_of, reader.pointer), lib.workload_survey_free) as survey,
        ):
            return workload_of(survey, reader.info(), reader.processes())

    return Prepared(partial(job.run, describe))


trace_info = as_function("trace_info", DescribeOptions, prepare)

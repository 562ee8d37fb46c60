"""The plots of a generated load: a job file's jobs side by side, and those of any run."""

import plotly.graph_objects as go

from ssdtwin.commands.run.job_file_tables import named_jobs
from ssdtwin.rendering.run_plots import run_plots, stream_plots
from ssdtwin.simulator.results.run import RunResult
from ssdtwin.workloads.fio_jobs.results import JobFileResult


def plots(result: RunResult) -> list[go.Figure]:
    return stream_plots(named_jobs(result) if isinstance(result, JobFileResult) else {}, "job") + run_plots(result)

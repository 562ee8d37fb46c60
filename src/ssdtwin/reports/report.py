"""Which plots go into each kind of report."""

from importlib import import_module
from typing import TYPE_CHECKING, TypeAlias, cast

import plotly.graph_objects as go

from ssdtwin.common.latency import Histogram
from ssdtwin.common.output import PathLike, atomic_output
from ssdtwin.reports import figures
from ssdtwin.reports.job_file_tables import named_jobs
from ssdtwin.reports.page import render_page
from ssdtwin.reports.replay_tables import tenant_names
from ssdtwin.reports.summaries import drive_label, summarise
from ssdtwin.simulator.results import RunResult
from ssdtwin.workloads.fio_jobs.results import JobFileResult

if TYPE_CHECKING:
    from ssdtwin import Calibration, DemoResult, ProbeResult, QueryResult, ReplayResult, TraceWorkload, Validation

Reported: TypeAlias = "RunResult | DemoResult | Calibration | Validation | ProbeResult | TraceWorkload"
_FIGURE_MODULES = {
    "Calibration": "calibration_figures",
    "ProbeResult": "probe_figures",
    "TraceWorkload": "trace_figures",
    "Validation": "validation_figures",
}


def _run_figures(result: RunResult) -> list[go.Figure]:
    plots = [figures.throughput_over_time({result.device: result})] if result.elapsed_s and result.requests else []
    if result.latency_us.max:
        plots = [figures.latency_tails(result.histograms), figures.latency_over_time(result), *plots]
    if any(result.latency_parts_us.values()):
        plots.insert(0, figures.latency_parts(result))
    if result.die_utilisation:
        plots.append(figures.die_heat_map(result))
    if any(result.channel_utilisation):
        plots.append(figures.channel_bars(result))
    return plots


def _demo_figures(result: "DemoResult") -> list[go.Figure]:
    joins = {drive_label(device): join for device, join in result.joins.items()}
    replays = {f"{channels} channels": run for channels, run in result.replays.items()}
    tails = {name: Histogram.merged(run.histograms.values()) for name, run in replays.items()}
    return [
        figures.elapsed_bars("The join on each drive", joins),
        figures.elapsed_bars("Its trace on each number of channels", replays),
        figures.throughput_over_time(joins).update_layout(title_text="The join's throughput over time"),
        figures.latency_tails(tails).update_layout(title_text="The replays' latency distributions"),
    ]


def _figures(result: Reported) -> list[go.Figure]:
    if module := _FIGURE_MODULES.get(type(result).__name__):
        return list(import_module(f"ssdtwin.reports.{module}").plots(result))
    return _run_figures(result) if isinstance(result, RunResult) else _demo_figures(cast("DemoResult", result))


def write_report(result: Reported, path: PathLike) -> None:
    """Write the result of any command that has `--report` as one HTML file that opens offline."""
    plots = _figures(result)
    if getattr(result, "tenants", ()):
        replayed = cast("ReplayResult", result)
        plots[:0] = figures.side_by_side(dict(zip(tenant_names(replayed), replayed.tenants, strict=True)), "tenant")
    if isinstance(result, JobFileResult) and result.jobs[1:]:
        plots[:0] = figures.side_by_side(named_jobs(result), "job")
    if hasattr(result, "operators"):
        plots.insert(0, figures.operator_bars(cast("QueryResult", result)))
    page = render_page(summarise(result, explain=True), plots, code=getattr(result, "sql", ""))
    with atomic_output(path) as stream:
        stream.write(page.encode(errors="replace"))

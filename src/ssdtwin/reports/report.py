"""Which plots go into each kind of report."""

from importlib import import_module
from typing import TYPE_CHECKING

import plotly.graph_objects as go

from ssdtwin.common.file_endings import check_ending
from ssdtwin.common.output import PathLike, atomic_output
from ssdtwin.reports.page import render_page
from ssdtwin.reports.summaries import kind_of, summarise

if TYPE_CHECKING:
    from ssdtwin.reports.summaries import Reported

# A module's function is `plots`, unless another follows a colon.
_FIGURE_MODULES = {
    "Calibration": "calibration_figures",
    "Comparison": "comparison_figures",
    "DemoResult": "comparison_figures:demo_plots",
    "JobFileResult": "run_figures:job_file_plots",
    "LoadedDatabase": "query_figures:load_plots",
    "MeasuredHost": "measured_figures:host_plots",
    "MeasuredSweep": "measured_figures:sweep_plots",
    "Measurements": "measured_figures:point_plots",
    "PartitionResult": "query_figures:partition_plots",
    "ProbeResult": "probe_figures",
    "PublishedCheck": "measured_figures:published_plots",
    "QueryResult": "query_figures",
    "ReplayResult": "run_figures:replay_plots",
    "Reproduction": "paper_figures",
    "RunResult": "run_figures",
    "ServeResult": "run_figures:serve_plots",
    "SteppedDrive": "flash_pictures",
    "SweepResult": "study_figures",
    "TraceWorkload": "trace_figures",
    "Validation": "validation_figures",
}


def plots_of(result: "Reported") -> list[go.Figure]:
    kind_of(result)
    places = (_FIGURE_MODULES[kind.__name__] for kind in type(result).__mro__ if kind.__name__ in _FIGURE_MODULES)
    module, _, function = next(places, "").partition(":")
    return list(getattr(import_module(f"ssdtwin.reports.{module}"), function or "plots")(result)) if module else []


def write_report(result: "Reported", path: PathLike) -> None:
    """Write any result as one HTML file that opens offline."""
    check_ending(path, "HTML")
    page = render_page(summarise(result, explain=True), plots_of(result), code=getattr(result, "sql", ""))
    with atomic_output(path) as stream:
        stream.write(page.encode(errors="replace"))

"""Runs side by side, in plots: those that a user compares, and the demo's."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import plotly.graph_objects as go

from ssdtwin.common.latency import Histogram
from ssdtwin.reports.comparison_tables import ELAPSED, P99, Measure, deciding_measure, parts_by_run
from ssdtwin.reports.demo_tables import drive_label
from ssdtwin.reports.figures import latency_parts, latency_tails, named_bars, side_by_side, throughput_over_time
from ssdtwin.reports.wear_figures import amplification_of_each

if TYPE_CHECKING:
    from ssdtwin import Comparison, DemoResult, RunResult


def _bars(measure: Measure, runs: Mapping[str, "RunResult"], title: str | None = None) -> go.Figure:
    words = measure.words if measure is P99 else measure.words.capitalize()
    values = {name: measure.scale * measure.read(run) for name, run in runs.items()}
    labels = [measure.show(measure.read(run)) for run in runs.values()]
    return named_bars(title or words, f"{words} ({measure.unit})", values, labels)


def plots(result: "Comparison") -> list[go.Figure]:
    runs, parts = result.runs, parts_by_run(result)
    return [
        _bars(deciding_measure(list(runs.values())), runs),
        _bars(P99, runs),
        *side_by_side(runs, "each run", "run"),
        *([latency_parts(parts)] if parts else []),
        *amplification_of_each(runs),
    ]


def demo_plots(result: "DemoResult") -> list[go.Figure]:
    joins = {drive_label(device): join for device, join in result.joins.items()}
    replays = {f"{channels} channels": run for channels, run in result.replays.items()}
    tails = {name: Histogram.merged(run.histograms.values()) for name, run in replays.items()}
    return [
        _bars(ELAPSED, joins, "The join on each drive"),
        _bars(ELAPSED, replays, "Its trace on each number of channels"),
        throughput_over_time(joins, "The join's throughput over time"),
        latency_tails(tails, "The replays' latency distributions"),
    ]

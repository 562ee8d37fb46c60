"""Runs side by side, in plots."""

from collections.abc import Mapping

import plotly.graph_objects as go

from ssdtwin import Comparison, RunResult
from ssdtwin.commands.compare.summary import P99, Metric, deciding_metric, parts_by_run
from ssdtwin.rendering.plots import latency_parts, named_bars, side_by_side
from ssdtwin.rendering.wear_plots import amplification_of_each


def metric_bars(metric: Metric, runs: Mapping[str, RunResult], title: str | None = None) -> go.Figure:
    words = metric.words if metric is P99 else metric.words.capitalize()
    values = {name: metric.scale * metric.read(run) for name, run in runs.items()}
    labels = [metric.show(metric.read(run)) for run in runs.values()]
    return named_bars(title or words, f"{words} ({metric.unit})", values, labels)


def plots(result: Comparison) -> list[go.Figure]:
    runs, parts = result.runs, parts_by_run(result)
    return [
        metric_bars(deciding_metric(list(runs.values())), runs),
        metric_bars(P99, runs),
        *side_by_side(runs, "each run", "run"),
        *([latency_parts(parts)] if parts else []),
        *amplification_of_each(runs),
    ]

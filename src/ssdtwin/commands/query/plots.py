"""The plots of a query."""

from itertools import pairwise

import plotly.graph_objects as go

from ssdtwin import QueryResult
from ssdtwin.commands.query.plan_view import operator_label
from ssdtwin.rendering.plots import COLOURS, MOST_ROWS, new_row_figure, rounded
from ssdtwin.rendering.run_plots import run_plots

_ROW_HEIGHT = 0.8
_PALE = "#DCE9F2"


def _operator_figure(result: QueryResult, title: str, x_title: str, name: str) -> go.Figure:
    labels = [
        (f"{number}: " if result.queries[1:] else "") + operator_label(operator)
        for number, query in enumerate(result.queries, 1)
        for operator in query.operators
    ]
    title += f", the first {MOST_ROWS} of {len(labels):,}" * (len(labels) > MOST_ROWS)
    return new_row_figure(title, x_title, labels[:MOST_ROWS], name)


def _operator_bars(result: QueryResult) -> go.Figure:
    figure = _operator_figure(result, "Each operator's own time", "Time of all its workers (ms)", "operator times")
    operators = result.operators[:MOST_ROWS]
    for name, key in (("CPU", "cpu_s"), ("I/O wait", "io_wait_s")):
        times_ms = [1000 * getattr(operator, key) for operator in operators]
        figure.add_bar(y=list(range(len(operators))), x=times_ms, name=name, orientation="h")
    return figure.update_layout(barmode="stack", legend_traceorder="normal")


def _operator_timeline(result: QueryResult) -> go.Figure:
    figure = _operator_figure(result, "When each operator was active", "Time (ms)", "operator timeline")
    lines = [(query.activity.edges_s, workers) for query in result.queries for workers in query.activity.workers]
    steps = [
        (row + _ROW_HEIGHT / 2, 1000 * start_s, 1000 * (end_s - start_s), mean)
        for row, (edges_s, workers) in enumerate(lines[:MOST_ROWS])
        for (start_s, end_s), mean in zip(pairwise(edges_s), workers, strict=True)
        if mean > 0
    ]
    if not steps:
        return figure
    floors, starts_ms, widths_ms, means = map(rounded, zip(*steps, strict=True))
    most = max(round(max(means)), 1)
    shared = {"x": starts_ms, "width": widths_ms, "offset": 0, "base": floors, "customdata": means}
    # Rows count downwards, so bars that rise are negative.
    for name, heights, colour in (
        ("active", [-_ROW_HEIGHT] * len(means), _PALE),
        (
            "share of the time" if most == 1 else f"mean workers, of {most}",
            rounded(-_ROW_HEIGHT * min(mean / most, 1) for mean in means),
            COLOURS[0],
        ),
    ):
        marker = {"color": colour, "line": {"color": colour, "width": 0.3}}
        hover = "%{customdata:.3g} workers on average<extra></extra>"
        figure.add_bar(y=heights, name=name, marker=marker, hovertemplate=hover, **shared)
    return figure.update_layout(barmode="overlay", yaxis_showgrid=False, xaxis_showgrid=True)


def plots(result: QueryResult) -> list[go.Figure]:
    timeline = _operator_timeline(result)
    return [_operator_bars(result), *[timeline] * bool(timeline.data), *run_plots(result)]

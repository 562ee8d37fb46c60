"""A model beside real runs, in plots."""

import html
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import plotly.graph_objects as go

from ssdtwin.common.units import format_size
from ssdtwin.reports.figures import COLOURS, latency_tails, new_figure
from ssdtwin.reports.validation_tables import FIGURE_WORDS
from ssdtwin.validation.comparing.comparison import FIGURES, PointRow, Row
from ssdtwin.validation.comparing.query_row import QueryRow
from ssdtwin.validation.comparing.trace_runs import SliceRow, TotalRow
from ssdtwin.validation.results.points import Load

if TYPE_CHECKING:
    from ssdtwin import Validation

_UNITS = {"elapsed": "ms", "iops": "IOPS", "mean": "µs", "p99": "µs"}
_GREY = "#8A949E"
_MARGIN_DECADES = 0.1

# A point's name, its measured and its predicted value, and whether it counts.
_Pair = tuple[str, float | None, float | None, bool]


def _title(figure: str) -> str:
    return FIGURE_WORDS[figure].capitalize().replace("P99", "p99")


def _new_plot(title: str, x_title: str, y_title: str) -> go.Figure:
    """The legend goes below, where it can take several lines."""
    legend = {"yref": "container", "y": 0, "yanchor": "bottom"}
    return new_figure(title, x_title, y_title).update_layout(legend=legend, margin_t=40, height=420, showlegend=True)


def _log_axis(values: Sequence[float]) -> dict[str, Any]:
    """Plotly's own ticks run into each other on a range of a decade or two."""
    low, high = math.log10(min(values)) - _MARGIN_DECADES, math.log10(max(values)) + _MARGIN_DECADES
    step = None if high - low < 0.8 else "D2" if high - low < 3 else 1
    return {"type": "log", "range": [low, high], "dtick": step, "minorloglabels": "complete"}


def _plotted(plot: go.Figure) -> list[float]:
    return [value for line in plot.data for value in line.y if value]


def _scatter(figure: str, groups: Mapping[str, Sequence[_Pair]]) -> list[go.Figure]:
    """No plot if there is nothing that logarithmic axes can show."""
    unit = _UNITS[figure]
    plot = _new_plot(f"{_title(figure)}: predicted against measured", f"Measured ({unit})", f"Predicted ({unit})")
    values: list[float] = []
    for number, (group, pairs) in enumerate(groups.items()):
        for counted in (True, False):
            shown = [(name, x, y) for name, x, y, counts in pairs if x and y and counts == counted]
            if not shown:
                continue
            names, measured, predicted = zip(*shown, strict=True)
            values += [*measured, *predicted]
            plot.add_scatter(
                x=measured,
                y=predicted,
                text=[html.escape(name) for name in names],
                name=group if counted else f"{group}, not counted",
                mode="markers",
                marker={"color": COLOURS[number % len(COLOURS)], "symbol": "circle" if counted else "circle-open"},
                hovertemplate="%{text}<br>measured %{x:,.5r}, predicted %{y:,.5r}<extra></extra>",
            )
    if not values:
        return []
    axis = _log_axis(values)
    ends = [10**decade for decade in axis["range"]]
    plot.add_scatter(
        x=ends, y=ends, name="no error", mode="lines", line={"color": _GREY, "width": 1}, hoverinfo="skip", zorder=-1
    )
    return [plot.update_layout(xaxis=axis, yaxis=axis)]


def scatter_plots(rows: Sequence[Row], noun: str = "points") -> list[go.Figure]:
    """Predicted against measured, for each figure. `noun` names rows that are not loads."""
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        groups[row.point.load.rw if isinstance(row, PointRow) else noun].append(row)
    plots = []
    for figure in FIGURES:
        pairs = {
            group: [(row.name, row.measured.of(figure), row.predicted.of(figure), row.counted) for row in members]
            for group, members in groups.items()
        }
        plots += _scatter(figure, pairs)
    return plots


def _series_name(load: Load, loads: Sequence[Load]) -> str:
    """What tells a series from the others of its pattern."""
    parts = [
        (f"{load.read_share:.0%} reads", "read_share"),
        (format_size(load.bs_bytes), "bs_bytes"),
        (f"{load.numjobs} job{'s' * (load.numjobs > 1)}", "numjobs"),
        (load.ioengine or "unknown engine", "ioengine"),
        (f"in {format_size(load.region_bytes)}" if load.region_bytes else "whole drive", "region_bytes"),
        (load.state or "unknown state", "state"),
    ]
    differing = [words for words, key in parts if len({getattr(each, key) for each in loads}) > 1]
    return html.escape(", ".join(differing or [format_size(load.bs_bytes)]))


def _depth_plot(title: str, figure: str, series: Mapping[str, Sequence[PointRow]]) -> list[go.Figure]:
    plot = _new_plot(title, "Requests outstanding (markers measured, lines predicted)", "")
    for colour, (name, rows) in zip(COLOURS, series.items(), strict=False):
        shared = {"x": [row.point.load.outstanding for row in rows], "name": name, "legendgroup": name}
        plot.add_scatter(
            y=[row.measured.of(figure) or None for row in rows],
            mode="markers",
            marker={"color": colour, "size": 7, "symbol": ["circle" if row.counted else "circle-open" for row in rows]},
            **shared,
        )
        # A line through one depth would not be drawn.
        plot.add_scatter(
            y=[row.predicted.of(figure) or None for row in rows],
            mode="lines" if len(set(shared["x"])) > 1 else "markers",
            line={"color": colour, "width": 1.5},
            marker={"symbol": "line-ew-open", "size": 18, "color": colour},
            showlegend=False,
            **shared,
        )
    if not any(row.measured.of(figure) for rows in series.values() for row in rows):
        return []
    depths = {row.point.load.outstanding for rows in series.values() for row in rows}
    plot.update_yaxes(_log_axis(_plotted(plot)))
    plot.update_xaxes(type="log", tickvals=[2**power for power in range(max(depths).bit_length() + 1)])
    return [plot.update_layout(yaxis_title=f"{_title(figure)} ({_UNITS[figure]})")]


def depth_plots(rows: Sequence[PointRow]) -> list[go.Figure]:
    """Throughput and p99 against depth, for each pattern. A plot has no more series than there are colours."""
    patterns: dict[str, list[PointRow]] = defaultdict(list)
    for row in rows:
        patterns[row.point.load.rw].append(row)
    plots = []
    for pattern, members in patterns.items():
        # Where every job has one request outstanding, it is the jobs that make the depth.
        by_jobs = all(row.point.load.iodepth == 1 for row in members)
        keys = [replace(row.point.load, numjobs=1) if by_jobs else row.point.load for row in members]
        series: dict[str, list[PointRow]] = defaultdict(list)
        for key, row in sorted(
            zip(keys, members, strict=True),
            key=lambda pair: (pair[0].read_share, pair[0].bs_bytes, pair[0].numjobs, pair[1].point.load.outstanding),
        ):
            series[_series_name(key, keys)].append(row)
        named = list(series.items())
        sizes = {key.bs_bytes for key in keys}
        subject = f"{format_size(min(sizes))} {pattern}" if len(sizes) == 1 else pattern
        size = math.ceil(len(named) / math.ceil(len(named) / len(COLOURS)))
        for first in range(0, len(named), size):
            for figure in ("iops", "p99"):
                title = f"{_title(figure)} of {subject} against depth"
                plots += _depth_plot(title, figure, dict(named[first : first + size]))
    return plots


def point_plots(rows: Sequence[PointRow]) -> list[go.Figure]:
    """The plots against depth come first, so that each pair of them shares a row of the page."""
    return depth_plots(rows) + scatter_plots(rows)


def _distributions(total: TotalRow) -> go.Figure:
    plot = latency_tails({"measured": total.measured_latencies, "predicted": total.predicted_latencies})
    return plot.update_layout(title_text=f"Latency distribution: {total.name} requests")


def _latency_by_slice(slices: Sequence[SliceRow]) -> go.Figure:
    plot = new_figure("Latency of each slice", "Start of the slice (s)", "Latency (µs)")
    for colour, figure in zip(COLOURS[2:], ("mean", "p99"), strict=False):
        for side, mode in (("measured", "markers"), ("predicted", "lines")):
            plot.add_scatter(
                x=[row.start_s for row in slices],
                y=[getattr(row, side).of(figure) or None for row in slices],
                name=f"{figure}, {side}",
                mode=mode,
                marker_color=colour,
            )
    return plot.update_yaxes(_log_axis(_plotted(plot) or [1]))


def _elapsed_errors(rows: Sequence[QueryRow]) -> go.Figure:
    plot = new_figure("Elapsed time, against the median run", "Difference (%)", "")
    runs = [
        (place, 100 * (run_s / row.measured_elapsed_s - 1)) for place, row in enumerate(rows) for run_s in row.runs_s
    ]
    places, differences = zip(*runs, strict=True)
    plot.add_scatter(x=differences, y=places, name="physical runs", mode="markers", marker_color=_GREY)
    plot.add_scatter(
        x=[100 * (row.elapsed_error or 0) for row in rows],
        y=list(range(len(rows))),
        name="predicted",
        mode="markers",
        marker={"color": COLOURS[1], "symbol": "diamond", "size": 9},
    )
    names = [html.escape(row.name) for row in rows]
    plot.update_yaxes(tickvals=list(range(len(rows))), ticktext=names, autorange="reversed", zeroline=False)
    return plot.update_layout(height=max(380, 130 + 18 * len(rows)))


def plots(result: "Validation") -> list[go.Figure]:
    if result.kind == "fio":
        return point_plots([row for row in result.points if isinstance(row, PointRow)])
    if result.kind == "trace":
        slices = [row for row in result.points if isinstance(row, SliceRow)]
        totals = result.totals if result.totals[2:] else result.totals[1:]
        over_time = [_latency_by_slice(slices)] if slices[1:] else []
        return [*map(_distributions, totals), *over_time, *scatter_plots(slices, "slices")]
    rows = result.queries
    elapsed_ms = [(row.name, 1000 * row.measured_elapsed_s, 1000 * row.predicted_elapsed_s, True) for row in rows]
    return [_elapsed_errors(rows), *_scatter("elapsed", {"queries": elapsed_ms}), *scatter_plots(rows, "queries")]

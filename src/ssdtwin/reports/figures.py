"""The plots, in one style."""

import html
from collections.abc import Mapping
from itertools import zip_longest
from typing import TYPE_CHECKING

import plotly.graph_objects as go

from ssdtwin.common.latency import Histogram
from ssdtwin.reports.plan_view import operator_label
from ssdtwin.reports.run_tables import microseconds, parts_by_group
from ssdtwin.simulator.explanation import PART_WORDS
from ssdtwin.simulator.results import RunResult, StreamResult

if TYPE_CHECKING:
    from ssdtwin import QueryResult

# The palette of Okabe and Ito, which readers with any common colour blindness can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]

# Each part keeps its colour from one report to the next.
_PART_COLOURS = dict(
    zip(
        PART_WORDS.values(),
        ["#000000", "#BBBBBB", "#CC79A7", "#56B4E9", "#009E73", "#0072B2", "#D55E00", "#E69F00", "#F0E442", "#004466"],
        strict=True,
    )
)
_REQUESTS_TO_A_POINT = 50


def new_figure(title: str, x_title: str, y_title: str) -> go.Figure:
    figure = go.Figure()
    figure.update_layout(
        template="plotly_white",
        title={"text": title, "font": {"size": 16}, "x": 0.01, "y": 0.98, "yanchor": "top"},
        xaxis={"title": x_title, "exponentformat": "none", "separatethousands": True},
        yaxis={"title": y_title, "exponentformat": "none", "separatethousands": True},
        colorway=COLOURS,
        height=380,
        margin={"l": 70, "r": 20, "t": 80, "b": 50},
        legend={"orientation": "h", "x": 0, "y": 1.0, "yanchor": "bottom"},
        font={"family": "system-ui, sans-serif"},
    )
    return figure


def latency_tails(histograms: Mapping[str, Histogram]) -> go.Figure:
    figure = new_figure("Latency distribution", "Latency (µs)", "Requests at least this slow (%)")
    for name, histogram in histograms.items():
        points, total = histogram.points_us(), histogram.count
        remaining, latencies_us, shares = total, [], []
        for latency_us, count in points:
            latencies_us.append(latency_us)
            shares.append(100 * remaining / total)
            remaining -= count
        # A logarithmic axis has no place for requests that took no time.
        if histogram.max_ns:
            mode = "lines+markers" if len(points) < 30 else "lines"
            figure.add_scatter(x=latencies_us, y=shares, name=html.escape(name), mode=mode, line_shape="vh")
    figure.update_layout(xaxis_type="log", yaxis_type="log", showlegend=True)
    figure.update_xaxes(minorloglabels="complete")
    return figure.update_yaxes(dtick=1)


def throughput_over_time(results: Mapping[str, RunResult | StreamResult]) -> go.Figure:
    """Reads and writes apart for one run, and their sum for each of several."""
    figure = new_figure("Throughput over time", "Time (s)", "Throughput (MB/s)")
    for name, result in results.items():
        timeline = result.timeline
        # With only a few requests to a point, the line would show the rounding and not the drive.
        steps_to_a_point = min(1 + _REQUESTS_TO_A_POINT * len(timeline) // max(result.requests, 1), 8)
        timeline = timeline.groupby(timeline.index // steps_to_a_point).mean()
        series = {"read": timeline.read_bytes_per_s, "write": timeline.write_bytes_per_s}
        if len(results) > 1:
            series = {html.escape(name): series["read"] + series["write"]}
        for label, bytes_per_s in series.items():
            if bytes_per_s.any():
                figure.add_scatter(x=timeline.time_s, y=bytes_per_s / 1e6, name=label, mode="lines", line_width=1.5)
    return figure.update_layout(yaxis_rangemode="tozero", showlegend=True)


def side_by_side(streams: Mapping[str, StreamResult], noun: str) -> list[go.Figure]:
    """The latency and the throughput of each tenant or job."""
    tails = {name: Histogram.merged(each.histograms.values()) for name, each in streams.items()}
    plots = [latency_tails(tails).update_layout(title_text=f"Latency of each {noun}")] * any(
        each.max_ns for each in tails.values()
    )
    if any(each.elapsed_s for each in streams.values()):
        plots.append(throughput_over_time(streams).update_layout(title_text=f"Throughput of each {noun}"))
    return plots


def latency_over_time(result: RunResult) -> go.Figure:
    figure = new_figure("Latency over time", "Time of completion (s)", "Latency (µs)")
    timeline = result.timeline.dropna()
    for name, latency_us in (("max", timeline.max_latency_us), ("mean", timeline.mean_latency_us)):
        figure.add_scatter(x=timeline.time_s, y=latency_us, name=name, mode="markers", marker_size=5)
    return figure.update_layout(yaxis_type="log").update_yaxes(minorloglabels="complete")


def latency_parts(result: RunResult) -> go.Figure:
    figure = new_figure("Where the time went", "Share of the mean latency (%)", "")
    groups = parts_by_group(result)
    labels = [f"{name}<br>{microseconds(sum(parts.values()))}" for name, parts in groups.items()]
    for part in next(iter(groups.values())):
        figure.add_bar(
            y=labels,
            x=[100 * parts[part] / sum(parts.values()) for parts in groups.values()],
            customdata=[microseconds(parts[part]) for parts in groups.values()],
            name=part,
            orientation="h",
            marker_color=_PART_COLOURS[part],
            hovertemplate="%{customdata} (%{x:.1f}%)",
        )
    return figure.update_layout(
        barmode="stack", yaxis_autorange="reversed", showlegend=True, legend_traceorder="normal"
    )


def _channel_names(result: RunResult) -> list[str]:
    channels = [item for item in result.resources if item.kind == "channel"]
    is_array = any(item.member for item in channels)
    return [f"{item.member}/{item.channel}" if is_array else str(item.channel) for item in channels]


def die_heat_map(result: RunResult) -> go.Figure:
    names = _channel_names(result)
    figure = new_figure(
        "How busy each die was", "Member/channel" if "/" in names[0] else "Channel", "Die on the channel"
    )
    figure.add_heatmap(
        x=names,
        y=list(range(max(map(len, result.die_utilisation)))),
        z=[[None if share is None else 100 * share for share in row] for row in zip_longest(*result.die_utilisation)],
        zmin=0,
        zmax=max(100 * max(map(max, result.die_utilisation)), 0.01),
        colorscale="Cividis",
        colorbar={"title": "Busy (%)"},
        xgap=1,
        ygap=1,
        hovertemplate="channel %{x}, die %{y}: %{z:.3g}%<extra></extra>",
    )
    return figure.update_layout(xaxis_type="category", yaxis_type="category")


def channel_bars(result: RunResult) -> go.Figure:
    names = _channel_names(result)
    figure = new_figure("How busy each channel was", "Member/channel" if "/" in names[0] else "Channel", "Busy (%)")
    figure.add_bar(x=names, y=[100 * share for share in result.channel_utilisation])
    return figure.update_layout(xaxis_type="category")


def elapsed_bars(title: str, results: Mapping[str, RunResult]) -> go.Figure:
    figure = new_figure(title, "Elapsed (ms)", "")
    elapsed_ms = [1000 * result.elapsed_s for result in results.values()]
    figure.add_bar(
        y=[html.escape(name) for name in results],
        x=elapsed_ms,
        orientation="h",
        text=[f"{value:,.0f} ms" for value in elapsed_ms],
        marker_color=COLOURS[: len(results)],
    )
    return figure.update_layout(yaxis_autorange="reversed", height=280, margin_t=50)


def operator_bars(result: "QueryResult") -> go.Figure:
    figure = new_figure("Each operator's own time", "Time, summed over its workers (ms)", "")
    places = list(range(len(result.operators)))
    labels = [
        (f"{number}: " if result.queries[1:] else "") + html.escape(operator_label(operator))
        for number, query in enumerate(result.queries, 1)
        for operator in query.operators
    ]
    for name, key in (("CPU", "cpu_s"), ("I/O wait", "io_wait_s")):
        times_ms = [1000 * getattr(operator, key) for operator in result.operators]
        figure.add_bar(y=places, x=times_ms, name=name, orientation="h", hovertemplate="%{x:,.2f} ms")
    figure.update_yaxes(tickvals=places, ticktext=labels, autorange="reversed")
    return figure.update_layout(barmode="stack", legend_traceorder="normal", height=max(380, 130 + 22 * len(places)))

"""A model beside real runs, in plots."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress, cycle, product

import plotly.graph_objects as go

from ssdtwin import Validation
from ssdtwin.commands.validate.summary import METRIC_WORDS
from ssdtwin.common.units import GIB, format_size
from ssdtwin.rendering.markup import plot_text, wrapped
from ssdtwin.rendering.plots import COLOURS, GREY, latency_tails, log_axis, new_figure, new_row_figure
from ssdtwin.validation.compare.comparison import METRICS, PointRow, Row
from ssdtwin.validation.compare.query_row import QueryRow
from ssdtwin.validation.compare.trace_runs import SliceRow, TotalRow
from ssdtwin.validation.readers.points import Load

_LATENCIES = {"p50": "p50_us", "mean": "mean_us", "p99": "p99_us", "p99.9": "p999_us"}
_UNITS = {"elapsed": "ms", "iops": "IOPS", "mean": "µs", "p50": "µs", "p99": "µs"}
_HOVER_CHARACTERS = 40

# A point's name, its measured and its predicted value, and whether it counts.
_Pair = tuple[str, float | None, float | None, bool]


def _title(metric: str) -> str:
    return METRIC_WORDS[metric].capitalize().replace("P", "p")


def _plotted(plot: go.Figure) -> list[float]:
    return [value for line in plot.data for value in line.y if value]


def _scatter(metric: str, groups: Mapping[str, Sequence[_Pair]]) -> list[go.Figure]:
    """No plot if there is nothing that logarithmic axes can show."""
    unit = _UNITS[metric]
    plot = new_figure(f"{_title(metric)}: predicted against measured", f"Measured ({unit})", f"Predicted ({unit})")
    plot.update_layout(meta={"name": f"predicted {METRIC_WORDS[metric]}"}, showlegend=True)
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
                hovertext=[wrapped(plot_text(name, 80), _HOVER_CHARACTERS) for name in names],
                name=group if counted else f"{group}, not counted",
                mode="markers",
                marker={"color": COLOURS[number % len(COLOURS)], "symbol": "circle" if counted else "circle-open"},
            )
    if not values:
        return []
    axis = log_axis(values)
    ends = [10**decade for decade in axis["range"]]
    plot.add_scatter(
        x=ends, y=ends, name="no error", mode="lines", line={"color": GREY, "width": 1}, hoverinfo="skip", zorder=-1
    )
    return [plot.update_layout(xaxis=axis, yaxis=axis)]


def scatter_plots(rows: Sequence[Row], noun: str = "points") -> list[go.Figure]:
    """Predicted against measured, for each metric. `noun` names rows that are not loads."""
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        groups[row.point.load.rw if isinstance(row, PointRow) else noun].append(row)
    plots = []
    for metric in METRICS:
        pairs = {
            group: [(row.name, row.measured.of(metric), row.predicted.of(metric), row.counted) for row in members]
            for group, members in groups.items()
        }
        plots += _scatter(metric, pairs)
    return plots


def _traits(load: Load) -> tuple[str, ...]:
    return (
        f"{100 * load.read_share:.4g}% reads",
        format_size(load.bs_bytes),
        f"{load.numjobs} job{'s' * (load.numjobs > 1)}",
        load.ioengine or "unknown engine",
        f"in {format_size(load.region_bytes)}" if load.region_bytes else "whole drive",
        load.state or "unknown state",
        load.rig or "own host",
        "appends" if load.appends else "writes",
        " and ".join(f"beside {other}" for other in load.beside) or "alone",
    )


def _series_names(loads: set[Load]) -> dict[Load, str]:
    """What tells each series from the others of its pattern."""
    traits = {load: _traits(load) for load in loads}
    differ = [len(set(column)) > 1 for column in zip(*traits.values(), strict=True)]
    return {
        load: ", ".join(map(plot_text, compress(words, differ))) or format_size(load.bs_bytes)
        for load, words in traits.items()
    }


def new_depth_plot(title: str, x_title: str, y_title: str, greatest_depth: int) -> go.Figure:
    ticks = [2**power for power in range(0, greatest_depth.bit_length() + 1, 1 + (greatest_depth > 512))]
    return new_figure(title, x_title, y_title).update_layout(xaxis={"type": "log", "tickvals": ticks}, showlegend=True)


def _depth_plot(title: str, metric: str, series: Mapping[str, Sequence[PointRow]]) -> list[go.Figure]:
    plot = new_depth_plot(
        title,
        "Requests outstanding<br>Dots measured, lines predicted",
        f"{_title(metric)} ({_UNITS[metric]})",
        max(row.point.load.outstanding for rows in series.values() for row in rows),
    )
    for colour, (name, rows) in zip(COLOURS, series.items(), strict=False):
        shared = {"x": [row.point.load.outstanding for row in rows], "name": name, "legendgroup": name}
        plot.add_scatter(
            y=[row.measured.of(metric) or None for row in rows],
            mode="markers",
            marker={"color": colour, "size": 7, "symbol": ["circle" if row.counted else "circle-open" for row in rows]},
            hovertext="measured",
            **shared,
        )
        # A line through one depth would not be drawn.
        plot.add_scatter(
            y=[row.predicted.of(metric) or None for row in rows],
            mode="lines" if len(set(shared["x"])) > 1 else "markers",
            line={"color": colour, "width": 1.5},
            marker={"symbol": "line-ew-open", "size": 18, "color": colour},
            showlegend=False,
            hovertext="predicted",
            **shared,
        )
    if not any(row.measured.of(metric) for rows in series.values() for row in rows):
        return []
    return [plot.update_yaxes(log_axis(_plotted(plot)))]


def depth_series(loads: Sequence[Load]) -> Iterator[tuple[str, dict[str, list[int]]]]:
    """The subject of each plot against depth, and its series as indexes into `loads`, no more than the colours."""
    patterns: dict[str, list[int]] = defaultdict(list)
    for at, load in enumerate(loads):
        if not load.zone_command:
            patterns[load.rw].append(at)
    for pattern, places in patterns.items():
        # Where every job has one request outstanding, it is the jobs that make the depth.
        by_jobs = all(loads[at].iodepth == 1 for at in places)
        keys = {at: replace(loads[at], iodepth=1, numjobs=1 if by_jobs else loads[at].numjobs) for at in places}
        names = _series_names(set(keys.values()))
        series: dict[str, list[int]] = defaultdict(list)
        for at in sorted(
            places, key=lambda at: (keys[at].read_share, keys[at].bs_bytes, keys[at].numjobs, loads[at].outstanding)
        ):
            series[names[keys[at]]].append(at)
        named = list(series.items())
        sizes = {key.bs_bytes for key in names}
        subject = f"{format_size(min(sizes))} {pattern}" if len(sizes) == 1 else pattern
        size = math.ceil(len(named) / math.ceil(len(named) / len(COLOURS)))
        for first in range(0, len(named), size):
            yield subject, dict(named[first : first + size])


def depth_plots(rows: Sequence[PointRow]) -> list[go.Figure]:
    """Throughput and p99 against depth, for each pattern."""
    plots = []
    for subject, places in depth_series([row.point.load for row in rows]):
        series = {name: [rows[at] for at in each] for name, each in places.items()}
        for metric in ("iops", "p99"):
            plots += _depth_plot(f"{_title(metric)} of {subject} against depth", metric, series)
    return plots


def _over_plot(
    title: str, axes: tuple[str, str], lines: Mapping[str, Sequence[tuple[float, float | None, float | None]]]
) -> list[go.Figure]:
    """Each line has an x, a measured and a predicted value for each of its points."""
    plot = new_figure(title, f"{axes[0]}<br>Dots measured, lines predicted", axes[1]).update_layout(showlegend=True)
    shown = {name: points for name, points in lines.items() if any(measured for _, measured, _ in points)}
    for colour, (name, points) in zip(cycle(COLOURS), shown.items()):
        x, measured, predicted = zip(*points, strict=True)
        shared = {"x": x, "name": plot_text(name), "legendgroup": name}
        plot.add_scatter(y=measured, mode="markers", marker={"color": colour, "size": 7}, **shared)
        plot.add_scatter(y=predicted, mode="lines", line={"color": colour, "width": 1.5}, showlegend=False, **shared)
    return [plot] if any(points[1:] for points in shown.values()) else []


def _load_plots(rows: Sequence[PointRow]) -> Iterator[go.Figure]:
    """Latency against the rate, for loads that have one."""
    rated = sorted(
        (row for row in rows if row.point.load.rate_iops and not row.point.load.beside), key=lambda row: row.point.iops
    )
    for op in ("read", "write"):
        lines = defaultdict(list)
        for row, (name, key) in product(rated, _LATENCIES.items()):
            side = getattr(row, op)
            lines[name].append((row.point.iops, getattr(side.measured, key), getattr(side.predicted, key)))
        for plot in _over_plot(f"Latency of {op}s against the load", ("Requests a second", "Latency (µs)"), lines):
            yield plot.update_yaxes(log_axis(_plotted(plot)))


def _amount_plots(rows: Sequence[PointRow]) -> list[go.Figure]:
    """Rates against what has been written, and against the data on the drive."""
    sustained: dict[str, list[tuple[float, float | None, float | None]]] = defaultdict(list)
    by_use = defaultdict(list)
    for row in sorted(rows, key=lambda row: (row.point.load.window_bytes or (), row.point.load.used_bytes or 0)):
        load = row.point.load
        measured, predicted = ((side.iops or 0) * load.bs_bytes / 1e6 for side in (row.measured, row.predicted))
        if load.window_bytes:
            # The stretches are not joined, since the model's own cliff may lie elsewhere.
            first, end = (each / GIB for each in load.window_bytes)
            stretch = (first, None, predicted), ((first + end) / 2, measured, predicted), (end, None, predicted)
            sustained[f"{row.point.source}, {load.rw} from {load.state}"] += [*stretch, (end, None, None)]
        if load.used_bytes and not load.skew:
            by_use[load.rw].append((load.used_bytes / GIB, row.measured.iops, row.predicted.iops))
    return [
        *_over_plot(
            "Mean throughput in each measured stretch of a sustained write",
            ("Written (GiB)", "Throughput (MB/s)"),
            sustained,
        ),
        *_over_plot("Throughput against the data on the drive", ("Data (GiB)", "Throughput (IOPS)"), by_use),
    ]


def _is_closed_loop(load: Load) -> bool:
    return load.is_plain and not load.window_bytes and not load.used_bytes


def point_plots(rows: Sequence[PointRow]) -> list[go.Figure]:
    """The plots against depth come first, so that each pair of them shares a row of the page."""
    by_depth = depth_plots([row for row in rows if _is_closed_loop(row.point.load) and not row.point.is_quoted])
    return [*by_depth, *_load_plots(rows), *_amount_plots(rows), *scatter_plots(rows)]


def _distributions(total: TotalRow) -> go.Figure:
    plot = latency_tails({"measured": total.measured_latencies, "predicted": total.predicted_latencies})
    return plot.update_layout(title_text=f"Latency distribution: {total.name} requests")


def _latency_by_slice(slices: Sequence[SliceRow]) -> go.Figure:
    plot = new_figure("Latency of each slice", "Start of the slice (s)", "Latency (µs)")
    for colour, metric in zip(COLOURS[2:], ("mean", "p99"), strict=False):
        for side, mode in (("measured", "markers"), ("predicted", "lines")):
            plot.add_scatter(
                x=[row.start_s for row in slices],
                y=[getattr(row, side).of(metric) or None for row in slices],
                name=f"{metric}, {side}",
                mode=mode,
                marker_color=colour,
            )
    return plot.update_yaxes(log_axis(_plotted(plot) or [1]))


def _elapsed_errors(rows: Sequence[QueryRow]) -> go.Figure:
    plot = new_row_figure(
        "Elapsed time, against the median run", "Difference (%)", [row.name for row in rows], "elapsed errors"
    )
    runs = [
        (place, 100 * (run_s / row.measured_elapsed_s - 1)) for place, row in enumerate(rows) for run_s in row.runs_s
    ]
    places, differences = zip(*runs, strict=True)
    plot.add_scatter(x=differences, y=places, name="measured runs", mode="markers", marker_color=GREY)
    plot.add_scatter(
        x=[100 * (row.elapsed_error or 0) for row in rows],
        y=list(range(len(rows))),
        name="predicted",
        mode="markers",
        marker={"color": COLOURS[1], "symbol": "diamond", "size": 9},
    )
    return plot


def plots(result: Validation) -> list[go.Figure]:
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

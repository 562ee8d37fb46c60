"""The plots of what was measured or published: a drive's loads, a host's costs, and data sheets."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import plotly.graph_objects as go

from ssdtwin.reports.figures import COLOURS, GREY, log_axis, new_row_figure
from ssdtwin.reports.published_tables import figure_words
from ssdtwin.reports.validation_figures import depth_series, new_depth_plot

if TYPE_CHECKING:
    from ssdtwin import MeasuredHost, MeasuredSweep, Measurements, PublishedCheck
    from ssdtwin.validation.results.points import Load

_FIGURES = (("Throughput", "IOPS"), ("Mean latency", "µs"))
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "cross", "star")


def _load_plots(loads: Sequence["Load"], values: Sequence[tuple[float, float | None]]) -> Iterator[go.Figure]:
    """`values` has the `_FIGURES` of each load."""
    for subject, series in depth_series(loads):
        depths = {name: [loads[at].outstanding for at in places] for name, places in series.items()}
        for column, (words, unit) in enumerate(_FIGURES):
            title = f"{words} of {subject} against depth"
            figure = new_depth_plot(title, "Requests outstanding", f"{words} ({unit})", max(map(max, depths.values())))
            for name, places in series.items():
                measured = [values[at][column] or None for at in places]
                figure.add_scatter(
                    x=depths[name], y=measured, name=name, hovertext="measured", mode="lines+markers", line_width=1.5
                )
            if shown := [value for line in figure.data for value in line.y if value]:
                yield figure.update_yaxes(log_axis(shown))


def sweep_plots(result: "MeasuredSweep") -> list[go.Figure]:
    done = [(point.load, point.outcome) for point in result.points if point.outcome]
    loads = [replace(load, state=cast(Any, got.state)) for load, got in done]
    return list(_load_plots(loads, [(got.iops, got.mean_us) for _, got in done]))


def point_plots(result: "Measurements") -> list[go.Figure]:
    values = [(point.iops, point.mean_us) for point in result.points]
    return list(_load_plots([point.load for point in result.points], values))


def host_plots(result: "MeasuredHost") -> list[go.Figure]:
    names = [case.name for case in result.cases]
    places = list(range(len(names)))
    times = new_row_figure("CPU time of each query", "CPU time (ms)", names)
    for name, key, symbol in (
        ("measured", "measured_cpu_s", "circle"),
        ("predicted", "predicted_cpu_s", "diamond-open"),
    ):
        times_ms = [1000 * getattr(case, key) for case in result.cases]
        times.add_scatter(x=times_ms, y=places, name=name, mode="markers", marker={"symbol": symbol, "size": 8})
    if shown := [value for line in times.data for value in line.x if value > 0]:
        times.update_xaxes(log_axis(shown))
    errors = new_row_figure("Error of each prediction", "Predicted against measured (%)", names)
    return [times, errors.add_bar(x=[100 * case.error for case in result.cases], y=places, orientation="h")]


def published_plots(result: "PublishedCheck") -> list[go.Figure]:
    from ssdtwin.validation.published import TOLERANCE

    devices = list(dict.fromkeys(check.device for check in result.figures))
    errors: dict[str, list[tuple[float, int]]] = defaultdict(list)
    for check in result.figures:
        errors[figure_words(check.figure)].append((100 * check.error, devices.index(check.device)))
    title, x_title = f"Error of the model, with ±{TOLERANCE:.0%} shaded", "Modelled against published (%)"
    if len(devices) == 1:
        figure = new_row_figure(title, x_title, list(errors))
        figure.add_bar(x=[each[0][0] for each in errors.values()], y=list(range(len(errors))), orientation="h")
    else:
        figure = new_row_figure(title, x_title, devices)
        for number, (name, points) in enumerate(errors.items()):
            x, y = zip(*points, strict=True)
            marker = {
                "color": COLOURS[number % len(COLOURS)],
                "symbol": _SYMBOLS[number // 2 % len(_SYMBOLS)],
                "size": 8,
            }
            figure.add_scatter(x=x, y=y, name=name, mode="markers", marker=marker)
        figure.update_layout(showlegend=True)
    reach = 110 * max([1.5 * TOLERANCE, *(abs(check.error) for check in result.figures)])
    figure.add_vrect(-100 * TOLERANCE, 100 * TOLERANCE, fillcolor=GREY, opacity=0.15, line_width=0, layer="below")
    return [figure.update_xaxes(range=[-reach, reach])] if devices else []

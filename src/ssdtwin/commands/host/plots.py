"""This machine's measured and predicted CPU times, in plots."""

import plotly.graph_objects as go

from ssdtwin import MeasuredHost
from ssdtwin.rendering.plots import log_axis, new_row_figure


def plots(result: MeasuredHost) -> list[go.Figure]:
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

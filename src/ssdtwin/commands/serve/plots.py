"""The plots of a served drive: those of any run, and how late its replies were."""

import plotly.graph_objects as go

from ssdtwin import ServeResult
from ssdtwin.rendering.plots import latency_tails
from ssdtwin.rendering.run_plots import run_plots


def plots(result: ServeResult) -> list[go.Figure]:
    late = latency_tails({"replies": result.lateness}, "How late the replies left, on the machine's clock")
    late.update_layout(xaxis_title="Lateness (µs)", yaxis_title="Replies at least this late (%)", showlegend=False)
    return [*run_plots(result), *([late] if late.data else [])] if result.requests else []

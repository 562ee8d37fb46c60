"""The plots of a served drive."""

import plotly.graph_objects as go

from ssdtwin import ServeResult
from ssdtwin.rendering.run_plots import live_plots


def plots(result: ServeResult) -> list[go.Figure]:
    return live_plots(result)

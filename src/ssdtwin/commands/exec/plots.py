"""The plots of a program's run."""

import plotly.graph_objects as go

from ssdtwin import ExecResult
from ssdtwin.rendering.run_plots import live_plots


def plots(result: ExecResult) -> list[go.Figure]:
    return live_plots(result)

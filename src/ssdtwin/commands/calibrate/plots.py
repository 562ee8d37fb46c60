"""A calibration, in plots."""

import plotly.graph_objects as go

from ssdtwin import Calibration
from ssdtwin.commands.validate.plots import point_plots, scatter_plots


def plots(result: Calibration) -> list[go.Figure]:
    unseen = scatter_plots(result.held_out)[:1]
    return point_plots(result.points) + [
        plot.update_layout(title_text="Throughput, cross-validated", meta={"name": "cross-validated"})
        for plot in unseen
    ]

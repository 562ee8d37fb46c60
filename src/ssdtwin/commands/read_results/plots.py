"""The points that were read from fio's results, in plots."""

import plotly.graph_objects as go

from ssdtwin import Measurements
from ssdtwin.commands.measure.plots import depth_plots


def plots(result: Measurements) -> list[go.Figure]:
    values = [(point.iops, point.mean_us) for point in result.points]
    return list(depth_plots([point.load for point in result.points], values))

"""The points that were read from fio's results, in plots."""

from typing import TYPE_CHECKING

import plotly.graph_objects as go

from ssdtwin.commands.measure.plots import depth_plots

if TYPE_CHECKING:
    from ssdtwin import Measurements


def plots(result: "Measurements") -> list[go.Figure]:
    values = [(point.iops, point.mean_us) for point in result.points]
    return list(depth_plots([point.load for point in result.points], values))

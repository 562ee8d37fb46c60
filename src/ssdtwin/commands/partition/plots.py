"""The plots of a partitioning."""

import plotly.graph_objects as go

from ssdtwin import PartitionResult
from ssdtwin.rendering.plots import new_figure
from ssdtwin.rendering.run_plots import run_plots

_MOST_PARTITION_BARS = 128


def plots(result: PartitionResult) -> list[go.Figure]:
    figure = new_figure("Rows in each partition", "Partition", "Rows")
    if result.partitions <= _MOST_PARTITION_BARS:
        figure.add_bar(y=result.partition_rows).update_xaxes(dtick=1 if result.partitions <= 16 else None)
    else:
        figure.add_scatter(y=result.partition_rows, mode="lines", line_width=1)
    return [figure, *run_plots(result)]

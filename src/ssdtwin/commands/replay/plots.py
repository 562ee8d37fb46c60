"""The plots of a replay: its tenants side by side, and those of any run."""

from typing import TYPE_CHECKING

import plotly.graph_objects as go

from ssdtwin.commands.replay.summary import tenant_names
from ssdtwin.rendering.run_plots import run_plots, stream_plots

if TYPE_CHECKING:
    from ssdtwin import ReplayResult


def plots(result: "ReplayResult") -> list[go.Figure]:
    return stream_plots(dict(zip(tenant_names(result), result.tenants, strict=True)), "tenant") + run_plots(result)
